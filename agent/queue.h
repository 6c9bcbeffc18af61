/* A cw_array as a queue that stays short. */
#pragma once

#include <string.h>

#include "common/array.h"

static inline void cw_array_drop_first(cw_array *array, size_t item_size)
{
    memmove(array->items, (char *)array->items + item_size, --array->count * item_size);
}
