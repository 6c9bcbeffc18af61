/* An engine on a scratch folder, to which a replay is delivered. Any error fails the test. */
#pragma once

#include <semaphore.h>

#include "aggregator/engine.h"
#include "aggregator/views/view.h"
#include "tests/simulator/replay.h"

typedef struct {
    char *folder;
    cw_engine_options options; /* For its next restart. */
    cw_engine *engine;
    sem_t committed;
    size_t in_flight;
    _Atomic size_t failures;
} cw_sim_store;

/* All but the aggregator's own counters and sizes, which do tell how the data came, and `evidence`,
 * which tells when it was written. */
bool cw_sim_is_about_jobs(const cw_view *view);

void cw_sim_store_open(cw_sim_store *at);

/* Without waiting for the analysis, so that some of it is left for the next start. */
void cw_sim_store_restart(cw_sim_store *at);

void cw_sim_store_deliver(cw_sim_store *at, const cw_sim_replay *replay, const cw_sim_piece *pieces,
                          size_t count);

/* Opens both stores. `clean` gets each source once and whole. `messy` gets small requests that are
 * late by up to `lateness` times the job's length, with restarts between them, and queries of
 * `view` or, if that is NULL, of any. */
void cw_sim_store_fill(cw_sim_store *clean, cw_sim_store *messy, const cw_sim_replay *replay,
                       double lateness, const cw_view *view, uint64_t *seed);
void cw_sim_store_close(cw_sim_store *at);

/* The rows as JSON, or "not found". The caller frees it. */
char *cw_sim_store_ask(cw_sim_store *at, const cw_view *view, const cw_argument *filter,
                       size_t filter_count);

/* Whether both give the same rows. If not, it prints the first that differs. */
bool cw_sim_stores_agree(cw_sim_store *clean, cw_sim_store *messy, const cw_view *view,
                         const cw_argument *filter, size_t filter_count);
