/* One side of a matrix, folded into no more lines than a screen can show. */
#pragma once

#include "aggregator/analysis/ranges.h"
#include "proto/symbols.h"

typedef struct {
    int64_t rank;
    cw_symbol host; /* CW_NULL if it is not known. */
} cw_hosted_rank;

/* A row or a column. */
typedef struct {
    cw_array ranks;                  /* cw_range */
    cw_symbol first_host, last_host; /* Both CW_NULL unless all its ranks' hosts are known. */
} cw_line;

typedef struct {
    cw_array lines;   /* cw_line, by lowest rank. */
    cw_array line_of; /* int32_t for each rank up to the highest: its line, or -1. */
} cw_axis;

/* A line for each of `ranks` (cw_hosted_rank, ascending) or for each host, and for equal runs of
 * those if they are more than `most`. A rank without a host counts as a host. */
void cw_axis_init(cw_axis *axis, const cw_array *ranks, bool by_host, int64_t most);
void cw_axis_free(cw_axis *axis);

/* -1 if the rank is on no line. */
static inline int64_t cw_axis_line_of(const cw_axis *axis, int64_t rank)
{
    return rank >= 0 && rank < (int64_t)axis->line_of.count ? *CW_AT(&axis->line_of, int32_t, rank)
                                                            : -1;
}

/* The lowest rank on the same line; one that is on no line stands for itself. */
static inline int64_t cw_axis_leader(const cw_axis *axis, int64_t rank)
{
    int64_t line = cw_axis_line_of(axis, rank);
    return line < 0 ? rank : CW_AT(&CW_AT(&axis->lines, cw_line, line)->ranks, cw_range, 0)->first;
}
