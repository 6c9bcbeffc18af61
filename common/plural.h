#pragma once

#include <stdint.h>

/* The ending of a regular noun that follows this number. */
static inline const char *cw_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
