/* Keeps one query from costing the others. It is stopped at its deadline or when its asker has
 * left. Once it has turned out to be long it needs one of a few places to go on, so that long
 * queries queue among themselves and short ones pass. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "common/table.h"
#include "proto/query.h"

enum {
    CW_LONG_QUERIES_RUNNING = 8,
    CW_LONG_QUERIES_WAITING = 24,
    /* What a server must be able to run at once, for short queries to find a thread. */
    CW_QUERY_THREADS = 64,
};

/* Shared by the queries of one engine. */
typedef struct {
    sem_t places;
    atomic_int running, waiting;
} cw_long_queries;

void cw_long_queries_init(cw_long_queries *queries);
void cw_long_queries_free(cw_long_queries *queries);

/* One query, on the thread that runs it. */
typedef struct {
    cw_sink sink; /* Passes everything on to `out`, and checks the pace at each row. */
    cw_sink *out;
    const cw_query *query;
    cw_long_queries *long_queries;
    int64_t first_cpu_ns, check_at_ns, rows;
    bool is_long;
} cw_pace;

/* The arguments are borrowed. `out` may be NULL if the sink is not used. */
cw_pace cw_pace_begin(cw_long_queries *queries, const cw_query *query, cw_sink *out);
void cw_pace_end(cw_pace *pace);

/* A cw_check_fn for a cw_pace, cheap enough for every read. It may wait for a place. */
CW_MUST_USE cw_error *cw_pace_check(void *pace);
