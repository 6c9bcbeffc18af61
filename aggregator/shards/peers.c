#include "aggregator/shards/peers.h"

#include <stdlib.h>

#include "aggregator/server/client.h"
#include "aggregator/shards/own.h"
#include "aggregator/views/paging.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"

/* For a shard that was silent and may just have come back. */
#define SILENT_PATIENCE_NS (300 * CW_MILLISECOND)

typedef struct {
    cw_peer *peer;
    cw_peer_fn *work;
    void *context;
    pthread_t thread;
} errand;

void cw_peers_init(cw_peers *peers, cw_engine *engine, cw_members *members, const cw_query *query)
{
    const cw_directory *directory = cw_members_lock(members);
    *peers = (cw_peers){.engine = engine, .self = directory->self, .count = directory->count};
    for (size_t i = 0; i < peers->count; i++)
        peers->shards[i] = (cw_peer){.members = members,
                                     .query = query,
                                     .asker = pthread_self(),
                                     .shard = i,
                                     .address = cw_strdup(directory->shards[i].address)};
    cw_members_unlock(members);
}

void cw_peers_free(cw_peers *peers)
{
    for (size_t i = 0; i < peers->count; i++) {
        free(peers->shards[i].address);
        cw_error_free(peers->shards[i].trouble);
    }
}

cw_shard_set cw_peers_all(const cw_peers *peers)
{
    return UINT64_MAX >> (CW_MAX_SHARDS - peers->count);
}

static cw_error *attend(void *context)
{
    const cw_peer *peer = context;
    if (cw_members_are_stopping(peer->members))
        return cw_error_new(CW_UNAVAILABLE, "the aggregator is stopping");
    const cw_query *query = peer->query;
    if (query->deadline_ns && cw_monotonic_ns() > query->deadline_ns)
        return cw_error_new(CW_TIMED_OUT, "shard %zu did not answer in time", peer->shard);
    if (query->has_asker_left && pthread_equal(peer->asker, pthread_self()) &&
        query->has_asker_left(query->asker))
        return cw_error_new(CW_FAILED, "the client has gone");
    if (cw_monotonic_ns() - peer->asked_ns > SILENT_PATIENCE_NS &&
        cw_members_is_silent(peer->members, peer->shard))
        return cw_error_new(CW_UNAVAILABLE, "%s does not answer", peer->address);
    return NULL;
}

cw_attendant cw_peer_attendant(cw_peer *peer)
{
    peer->asked_ns = cw_monotonic_ns();
    return (cw_attendant){attend, peer};
}

cw_error *cw_peer_blame(cw_error *error, const char *job, size_t shard)
{
    if (!error || (error->code != CW_UNAVAILABLE && error->code != CW_DENIED))
        return error;
    error->code = CW_UNAVAILABLE; /* It is not our caller who was refused. */
    return cw_error_wrap(error, "job '%s' belongs on shard %zu", job, shard);
}

cw_error *cw_peers_query(cw_peers *peers, size_t shard, const cw_query *query, cw_sink *sink)
{
    if (shard == peers->self)
        return cw_own_query(peers->engine, peers->shards[shard].members, query, sink);
    cw_attendant attendant = cw_peer_attendant(&peers->shards[shard]);
    return cw_client_query_shard(peers->shards[shard].address, query, sink, &attendant);
}

static void *run_errand(void *argument)
{
    errand *self = argument;
    cw_error_free(self->peer->trouble);
    self->peer->trouble = self->work(self->context, self->peer->shard);
    return NULL;
}

void cw_peers_each(cw_peers *peers, cw_shard_set shards, cw_peer_fn *work, void *context)
{
    errand errands[CW_MAX_SHARDS];
    cw_shard_set others = shards & ~cw_shard_bit(peers->self);
    for (size_t i = 0; i < peers->count; i++) {
        errands[i] = (errand){.peer = &peers->shards[i], .work = work, .context = context};
        if (others & cw_shard_bit(i))
            errands[i].thread = cw_thread_start("shard-query", run_errand, &errands[i]);
    }
    if (shards != others)
        run_errand(&errands[peers->self]);
    for (size_t i = 0; i < peers->count; i++) {
        if (others & cw_shard_bit(i))
            pthread_join(errands[i].thread, NULL);
    }
}

cw_error *cw_peers_note_troubles(const cw_peers *peers, cw_sink *sink)
{
    for (size_t i = 0; i < peers->count; i++) {
        const cw_error *trouble = peers->shards[i].trouble;
        if (!trouble)
            continue;
        char *note = cw_format(CW_INCOMPLETE_NOTE "shard %zu is down, so its jobs are missing (%s)",
                               i, trouble->message);
        cw_error *error = sink->note(sink, note);
        free(note);
        CW_TRY(error);
    }
    return NULL;
}

cw_error *cw_peers_end_answer(const cw_peers *peers, cw_error *outcome, cw_sink *sink)
{
    if (outcome && !cw_is_end_of_page(outcome))
        return outcome;
    cw_error *error = cw_peers_note_troubles(peers, sink);
    if (!error)
        return outcome;
    cw_error_free(outcome);
    return error;
}
