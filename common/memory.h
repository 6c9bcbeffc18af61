/* Allocation for the daemons and the CLI. These abort when memory runs out, so they never return
 * NULL, and no collector may use them. Results are released with free(). */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "common/error.h"

#define CW_COUNT(array) (sizeof(array) / sizeof(array)[0])
#define CW_NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed memory. */
CW_NEVER_NULL void *cw_alloc(size_t size);

/* Room for `count` items of `size` bytes. New bytes are not zeroed. */
CW_NEVER_NULL void *cw_resize(void *memory, size_t count, size_t size);

CW_NEVER_NULL char *cw_strdup(const char *text);
CW_NEVER_NULL char *cw_format(const char *format, ...) CW_PRINTF(1);
CW_NEVER_NULL char *cw_vformat(const char *format, va_list args)
    __attribute__((format(printf, 1, 0)));
