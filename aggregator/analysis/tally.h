/* Adds one rank's share of a window to a summary. It gathers in small tables of its own first, so
 * that most operations cost no look-up. */
#pragma once

#include "aggregator/analysis/lanes.h"
#include "aggregator/analysis/links.h"

typedef struct {
    cw_summary *summary;
    const cw_filter *filter;
    const cw_symbols *symbols; /* Of the records. */
    int64_t rank;
    cw_map calls;
    cw_map activities;
    cw_activity *last_activity; /* Or NULL. */
    bool takes_all;             /* The filter leaves no record of the rank out. */
} cw_tally;

void cw_tally_init(cw_tally *tally, cw_summary *summary, const cw_filter *filter,
                   const cw_symbols *symbols);
void cw_tally_free(cw_tally *tally);

/* Each leaves out what the filter's steps and times do not take. */
void cw_tally_mark(cw_tally *tally, const cw_step *mark);
void cw_tally_communication(cw_tally *tally, const cw_op *op, const cw_lane_gain *gain);
void cw_tally_compute(cw_tally *tally, const cw_compute *compute, const cw_lane_gain *gain);
void cw_tally_sample(cw_tally *tally, const cw_compute *sample, const cw_lane_gain *gain);
void cw_tally_watched(cw_tally *tally, const cw_compute *window);
void cw_tally_figure(cw_tally *tally, const cw_reported *figure);

/* `*place` is SIZE_MAX, or what the call for an operation of the same rank, group, type and peer
 * has left there. */
void cw_tally_op(cw_tally *tally, const cw_resolved_op *resolved, size_t *place);

/* A transfer whose operation is not known. */
void cw_tally_stray_transfer(cw_tally *tally, const cw_task *task, int64_t step);

/* Moves what was gathered for `tally->rank` into the summary. */
void cw_tally_flush(cw_tally *tally);
