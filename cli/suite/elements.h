/* The numbers that the suite sends. MPI has no 16-bit floats, so their arithmetic is here. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    size_t size;
    void (*store)(void *elements, size_t index, float value); /* Rounds to nearest, ties to even. */
    float (*load)(const void *elements, size_t index);
    void (*add)(const void *terms, void *sums, size_t count); /* Rounds as `store` does. */
} cw_element;

/* half, bfloat16 or float; NULL for any other name. */
const cw_element *cw_element_find(const char *name);
