/* One column of a block: a run of integers, some of which may be CW_NULL. */
#pragma once

#include "proto/varint.h"

typedef enum {
    CW_DENSE, /* For what is kept. */
    CW_QUICK, /* For what is read once: a little longer, and several times faster both ways. */
    CW_PLAIN, /* For others' programs, which then need to know only the simplest encodings. */
} cw_coding;

/* Appends the values. Overwrites `values`. */
void cw_column_encode(int64_t *values, size_t count, cw_coding coding, cw_array *bytes);

/* Whether it holds one value for any number of rows. */
bool cw_column_is_constant(cw_cursor bytes);

/* Returns false if the bytes do not hold exactly `count` values. */
bool cw_column_decode(cw_cursor bytes, int64_t *values, size_t count);
