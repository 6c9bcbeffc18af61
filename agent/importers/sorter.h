/* Sorts any number of rows in bounded memory: past its budget it keeps sorted runs in a temporary
 * file. Rows are first all added and then all taken. */
#pragma once

#include "agent/importers/input.h"

typedef struct cw_sorter cw_sorter;

/* Rows with equal keys keep their order. */
typedef struct {
    int64_t major, minor;
} cw_sort_key;

cw_sorter *cw_sorter_new(size_t budget_size);

/* Copies the row. */
void cw_sorter_add(cw_sorter *sorter, cw_sort_key key, const void *row, size_t size);

/* False at the end, and after a failure. `row` is not aligned, and valid until the next call. */
bool cw_sorter_next(cw_sorter *sorter, cw_sort_key *key, cw_bytes *row);

/* Frees the sorter. Returns `earlier`, or else an error if the temporary file failed, so that rows
 * were lost. */
CW_MUST_USE cw_error *cw_sorter_close(cw_sorter *sorter, cw_error *earlier);
