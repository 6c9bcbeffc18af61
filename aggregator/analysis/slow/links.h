/* Each pair of ranks' transfers against those of the same kind of link and size. A message without
 * transfer records counts as one. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* One pair's transfers for one meeting. */
typedef struct {
    int64_t meeting, src, dst;
    double time_ns, trial_ns;
} cw_link_use;

/* Its memory serves one step after another. */
typedef struct {
    cw_map uses; /* cw_link_use. Only for going through: those of messages have no index. */
    cw_map flows, pairs;
} cw_link_survey;

void cw_link_survey_init(cw_link_survey *links);
void cw_link_survey_free(cw_link_survey *links);

/* Replaces the survey, and appends signals. */
void cw_signal_links(cw_graph *graph, const cw_slow_state *state, cw_link_survey *links,
                     cw_array *signals);

/* Shortens each meeting's time in `trials_ns` by as much as its slowest link's. */
void cw_apply_link_trials(const cw_graph *graph, const cw_map *uses, double *trials_ns);

/* Without hosts: equal for sorted ranks that span as many hosts of any usual size. */
int64_t cw_span_class(const int64_t *ranks, size_t count);

/* Equal for sizes within a tenth or so of each other. */
int64_t cw_size_class(double bytes);
