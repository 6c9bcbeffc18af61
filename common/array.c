#include "common/array.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

void cw_array_reserve(cw_array *array, size_t item_size, size_t extra)
{
    size_t needed = array->count + extra;
    if (array->items && needed <= array->capacity)
        return;
    size_t doubled = array->capacity ? array->capacity * 2 : 8;
    array->capacity = needed > doubled ? needed : doubled;
    array->items = cw_resize(array->items, array->capacity, item_size);
}

void cw_array_append(cw_array *bytes, const void *data, size_t size)
{
    if (size)
        memcpy(cw_array_grow(bytes, 1, size), data, size);
}

void cw_array_append_text(cw_array *bytes, const char *text)
{
    cw_array_append(bytes, text, strlen(text));
}

void cw_array_drop_first(cw_array *array, size_t item_size)
{
    memmove(array->items, (char *)array->items + item_size, --array->count * item_size);
}

void cw_array_sort(cw_array *array, size_t item_size, int (*compare)(const void *, const void *))
{
    if (array->count > 1)
        qsort(array->items, array->count, item_size, compare);
}

void cw_array_free(cw_array *array)
{
    free(array->items);
    *array = (cw_array){0};
}
