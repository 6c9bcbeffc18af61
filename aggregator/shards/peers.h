/* The shards as one query sees them: a copy of their addresses, and why some have not answered. */
#pragma once

#include <pthread.h>

#include "aggregator/shards/members.h"
#include "common/rpc/client.h"

typedef struct {
    cw_members *members;
    const cw_query *query;
    pthread_t asker; /* The query's own thread. */
    size_t shard;
    char *address;
    int64_t asked_ns;
    cw_error *trouble; /* Why it is left out of the answer. */
} cw_peer;

typedef struct {
    cw_engine *engine;
    size_t self, count;
    cw_peer shards[CW_MAX_SHARDS];
} cw_peers;

void cw_peers_init(cw_peers *peers, cw_engine *engine, cw_members *members, const cw_query *query);
void cw_peers_free(cw_peers *peers);

cw_shard_set cw_peers_all(const cw_peers *peers);

/* Ends a wait when the query is over, or when greetings have found the shard silent. */
cw_attendant cw_peer_attendant(cw_peer *peer);

/* Returns the error of a call about that job, naming the shard if that could not be asked. */
CW_MUST_USE cw_error *cw_peer_blame(cw_error *error, const char *job, size_t shard);

/* Runs the view on that shard's store alone. Several threads may ask different shards. */
CW_MUST_USE cw_error *cw_peers_query(cw_peers *peers, size_t shard, const cw_query *query,
                                     cw_sink *sink);

/* Runs `work` for each of the shards at once, and waits for all. Errors become their trouble. */
typedef cw_error *cw_peer_fn(void *context, size_t shard);
void cw_peers_each(cw_peers *peers, cw_shard_set shards, cw_peer_fn *work, void *context);

/* Gives the sink a note, which begins with CW_INCOMPLETE_NOTE, for each shard that has trouble. */
CW_MUST_USE cw_error *cw_peers_note_troubles(const cw_peers *peers, cw_sink *sink);

/* The same after the rows, which ended with `outcome`. It is taken over, and is the result unless
 * it is NULL. The end of a page is followed by the notes all the same. */
CW_MUST_USE cw_error *cw_peers_end_answer(const cw_peers *peers, cw_error *outcome, cw_sink *sink);
