/* What repairing each suspect would save, by replay. */
#pragma once

#include "aggregator/analysis/slow/links.h"
#include "aggregator/analysis/slow/replay.h"

typedef struct {
    cw_graph *graph;
    cw_replay *replay;
    cw_map *uses;      /* From cw_signal_links(). */
    cw_array suspects; /* cw_track *: those that are high in this step, and have been before. */
    double as_is_ns;   /* The replay without repairs; NaN if there was none. */
} cw_trial;

/* Sets the gains of the step `now` on as many suspects as it can afford, those first that have gone
 * longest without one. Culprits mask each other, so each is tried with the others repaired. */
void cw_try_suspects(cw_trial *trial, int64_t now);

/* Adds the victims of those suspects that are part of the incident, and the chain to them. */
void cw_trace_suspects(cw_trial *trial, const cw_catalog *catalog, cw_incident *incident);
