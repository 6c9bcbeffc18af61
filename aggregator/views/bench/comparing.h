/* What the parts of the view bench-compare share. */
#pragma once

#include "aggregator/analysis/bench/pairs.h"
#include "aggregator/views/request.h"

typedef struct {
    cw_request *request;
    const cw_bench_system *system;
    const cw_bench_system *baseline; /* NULL to compare masks, or pairs among themselves. */
    cw_bench_selection selection;
    double tolerance_percent; /* NAN if none was given. */
    /* Clauses for the verdict, as bytes without a terminator. */
    cw_array faults, merits;
} cw_comparing;

/* Appends a clause to `faults` or `merits`. */
void cw_comparing_add(cw_array *clauses, const char *format, ...) CW_PRINTF(2);

extern const cw_view cw_compare_cells_view, cw_compare_hosts_view, cw_compare_pairs_view;

/* Each writes the rows of its view, and notes. */
CW_MUST_USE cw_error *cw_compare_cells(cw_comparing *comparing);
CW_MUST_USE cw_error *cw_compare_hosts(cw_comparing *comparing);
CW_MUST_USE cw_error *cw_compare_pairs(cw_comparing *comparing);

/* The notes of those two alone. */
CW_MUST_USE cw_error *cw_note_pairs(cw_comparing *comparing);

/* The handler of them all. */
CW_MUST_USE cw_error *cw_show_bench_comparison(cw_request *request);
