/* What `compare` knows of one side, from its rollups and its vectors of steps. */
#pragma once

#include "aggregator/analysis/pace.h"
#include "aggregator/views/compare/sides.h"

/* Operations of one type, per step and summed over `ranks`. What is not known is NaN. */
typedef struct {
    cw_symbol owner; /* A group or a role; CW_NULL if there is none. */
    cw_symbol type;
    double ranks;
    double count, bytes, elapsed_ns, transit_ns, wait_ns;
} cw_call_figures;

/* The timed transfers on one kind of link. */
typedef struct {
    cw_symbol link;
    double bytes, time_ns;
} cw_link_figures;

typedef struct {
    cw_side *side;
    cw_filter filter; /* The side's, as whole steps if the comparison goes by steps. */
    cw_pace pace;
    double scale;        /* What its figures were multiplied by. */
    cw_map calls;        /* cw_call_figures, by group. */
    int64_t callers;     /* Ranks that have any. */
    int64_t split_basis; /* Of their transit and wait. */
    cw_map links;        /* cw_link_figures */
    cw_symbols symbols;
} cw_run;

typedef struct {
    cw_run job, baseline;
    /* Otherwise figures are totals, and the job's are scaled to the baseline's number of
     * operations. */
    bool by_step;
} cw_runs;

/* CW_NOT_FOUND if a side's selection is empty. Free them even then. */
CW_MUST_USE cw_error *cw_runs_measure(cw_runs *runs, cw_sides *sides);
void cw_runs_free(cw_runs *runs);

/* Adds `more` to the figures of its owner and type in a map of cw_call_figures. */
void cw_add_calls(cw_map *calls, const cw_call_figures *more);
