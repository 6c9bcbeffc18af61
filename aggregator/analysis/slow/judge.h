/* The search for slowness: a fold over a job's steps, whose result depends on its records alone.
 * docs/incidents.md explains the method. */
#pragma once

#include "aggregator/analysis/slow/cases.h"

typedef struct {
    int64_t attempt_key;
    const cw_catalog *catalog; /* Borrowed. See cw_judge_note_catalog(). */
    cw_queues queues;          /* The caller sets `load` and `source`. */
    cw_slow_state state;
    cw_array closed; /* cw_incident: closed since the caller last emptied it. */
    cw_cut cut;
    cw_graph graph;
    cw_link_survey links;
    cw_replay replay;
    cw_array signals;
} cw_judge;

/* Starts before the job's first step. */
void cw_judge_init(cw_judge *judge, int64_t attempt_key, const cw_catalog *catalog);
void cw_judge_free(cw_judge *judge);

/* Before any step: takes over `earlier` and goes on from there, if it fits the catalog and the
 * job's rhythm. Otherwise it leaves it to the caller and returns false. */
bool cw_judge_resume(cw_judge *judge, cw_slow_state *earlier);

/* Makes a checkpoint fit to go on from although the records before it are gone: ranks that had run
 * out are read again, and the rhythm is final. */
void cw_judge_unbind(cw_slow_state *earlier);

/* The first slice that a run from this checkpoint reads, leaving out ranks that have fallen behind.
 * CW_NULL if it reads none. */
int64_t cw_judge_first_slice(const cw_slow_state *earlier, const cw_catalog *catalog);

/* Call this before the next step if the catalog has changed. */
void cw_judge_note_catalog(cw_judge *judge);

/* Finds the next step; false if there is none. Look at queues.error afterwards. The state is fit
 * for a checkpoint until cw_judge_step() takes that step in. Unless cut.has_discarded, it may be
 * called again instead, once the queues have more. */
bool cw_judge_find_step(cw_judge *judge);
void cw_judge_step(cw_judge *judge);

/* Whether some rank's records end within `margin_ns` of those that the step found depends on. */
bool cw_judge_is_near_end(const cw_judge *judge, int64_t margin_ns);

/* The open incidents (cw_incident) as they stand. They belong to the judge. */
const cw_array *cw_judge_open_incidents(cw_judge *judge);

/* Adds to `ids`, a map of int64_t, those of all incidents since the job's first step. */
void cw_judge_list_ids(const cw_judge *judge, cw_map *ids);
