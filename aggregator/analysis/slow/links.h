/* Each pair of ranks' transfers against those of the same kind of link and size. A message without
 * transfer records counts as one. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* One pair's transfers for one meeting. */
typedef struct {
    int64_t meeting, src, dst;
    double time_ns, trial_ns;
} cw_link_use;

/* Replaces `uses`, a map of cw_link_use, and appends signals. */
void cw_signal_links(cw_graph *graph, const cw_slow_state *state, cw_map *uses, cw_array *signals);

/* Shortens each meeting's trial by as much as its slowest link's. */
void cw_apply_link_trials(cw_graph *graph, const cw_map *uses);

/* Without hosts: equal for sorted ranks that span as many hosts of any usual size. */
int64_t cw_span_class(const int64_t *ranks, size_t count);

/* Equal for sizes within a tenth or so of each other. */
int64_t cw_size_class(double bytes);
