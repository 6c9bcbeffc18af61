/* A job's steps in bins, at a cost that does not grow with its length: of a long job it reads
 * stretches, spread evenly over the range, and says so in a note. */
#pragma once

#include "aggregator/analysis/lateness.h"
#include "aggregator/views/request.h"

typedef struct {
    cw_map steps;  /* cw_step_figures, in order. */
    cw_array bins; /* cw_step_bin, in order. */
} cw_history;

typedef enum {
    CW_EVERY_RANK,
    CW_ANY_RANKS, /* Ranks may be left out before steps are. */
} cw_rank_need;

/* Reads what `filter` takes into at most `most_bins`. Free the history also after an error. */
CW_MUST_USE cw_error *cw_history_read(cw_request *request, const cw_filter *filter,
                                      cw_rank_need need, int64_t most_bins, cw_history *history);
void cw_history_free(cw_history *history);

/* Leaves `*bins` alone if the argument is not given. */
CW_MUST_USE cw_error *cw_bins_argument(const cw_query *query, const char *name, int64_t *bins);

/* `steps --bins`. */
extern const cw_view cw_binned_steps_view;
