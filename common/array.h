/* A growable array of equal-sized items. A zeroed cw_array is empty. Growing moves the items. */
#pragma once

#include <stddef.h>

typedef struct {
    void *items;
    size_t count;
    size_t capacity;
} cw_array;

/* Makes room for `extra` more items without counting them. */
void cw_array_reserve(cw_array *array, size_t item_size, size_t extra);

/* Appends `count` uninitialised items and returns the first. */
static inline void *cw_array_grow(cw_array *array, size_t item_size, size_t count)
{
    if (!array->items || array->capacity - array->count < count)
        cw_array_reserve(array, item_size, count);
    array->count += count;
    return (char *)array->items + (array->count - count) * item_size;
}

/* For arrays of bytes. */
void cw_array_append(cw_array *bytes, const void *data, size_t size);
void cw_array_append_text(cw_array *bytes, const char *text); /* Without its terminator. */

/* For an array used as a queue that stays short. */
void cw_array_drop_first(cw_array *array, size_t item_size);

void cw_array_sort(cw_array *array, size_t item_size, int (*compare)(const void *, const void *));

/* Leaves the array empty and usable. */
void cw_array_free(cw_array *array);

/* NOLINTBEGIN(bugprone-macro-parentheses): a type name cannot be put in parentheses. */
#define CW_PUSH(array, type) ((type *)cw_array_grow(array, sizeof(type), 1))
#define CW_AT(array, type, index) ((type *)(array)->items + (index))

/* Loops over pointers to the items. The body must not grow the array. */
#define CW_EACH(type, item, array)                                                                 \
    for (__typeof__(type) *item = (array)->items,                                                  \
                          *item##_end = item ? item + (array)->count : NULL;                       \
         item != item##_end; item++)
/* NOLINTEND(bugprone-macro-parentheses) */
