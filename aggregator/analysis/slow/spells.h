/* Slow ranks in a job whose data is uneven.
 *
 * Uneven batches move most of a rank's gaps by more than a slow card does. But some work is the
 * same whatever the batch, such as the optimizer's, and such steady gaps show a slow card at once.
 * A spell is a run of steps in which a rank is slow in them. Its other work then only has to agree
 * on average, which takes far fewer steps than to stand out by itself. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* After cw_score_ranks(): learns which gaps are steady, and follows each rank's spell. */
void cw_follow_spells(cw_graph *graph, const cw_slow_state *state);

typedef struct {
    double level;   /* As a track's. */
    int64_t onset;  /* The count of a step. */
    bool is_proven; /* Beyond chance. */
} cw_spell_finding;

/* False if the rank's spell so far gives no reason to suspect it. */
bool cw_spell_weigh(const cw_spell *spell, cw_spell_finding *finding);
