#include "aggregator/shards/benchmarks.h"

#include "aggregator/health.h"
#include "aggregator/server/messages.h"
#include "aggregator/shards/peers.h"
#include "proto/bench_methods.h"

typedef struct {
    cw_peers peers;
    const Commwatch__V1__BenchChange *change;
} spreading;

static bool deletes(const Commwatch__V1__BenchChange *change)
{
    return change->kind_case == COMMWATCH__V1__BENCH_CHANGE__KIND_DELETE_REQUEST;
}

cw_error *cw_own_bench_change(cw_engine *engine, const Commwatch__V1__BenchChange *change,
                              cw_bench_outcome *outcome)
{
    cw_vitals vitals = cw_engine_health(engine);
    if (vitals.state == CW_STATE_DISK_FULL && !deletes(change))
        return cw_error_new(CW_FULL, "%s", vitals.reason);
    return cw_bench_change(cw_engine_store(engine), change, outcome);
}

static cw_error *take_outcome(void *context, const void *reply, size_t size)
{
    cw_bench_outcome *outcome = context;
    Commwatch__V1__BenchResponse *done = commwatch__v1__bench_response__unpack(NULL, size, reply);
    if (!done)
        return cw_error_new(CW_CORRUPT, "its answer does not decode");
    outcome->change = done->change;
    for (size_t i = 0; i < done->n_warnings; i++)
        cw_bench_outcome_warn(outcome, "%s", done->warnings[i]);
    commwatch__v1__bench_response__free_unpacked(done, NULL);
    return NULL;
}

static cw_error *change_on(spreading *self, size_t shard, cw_bench_outcome *outcome)
{
    if (shard == self->peers.self)
        return cw_own_bench_change(self->peers.engine, self->change, outcome);
    cw_peer *peer = &self->peers.shards[shard];
    cw_call *call;
    CW_TRY(cw_call_open(peer->address, CW_SHARD_BENCH_METHOD, CW_NO_DEADLINE, &call));
    cw_array bytes = {0};
    cw_message_append(&bytes, &self->change->base);
    cw_attendant attendant = cw_peer_attendant(peer);
    cw_error *error = cw_call_complete(call, &bytes, take_outcome, outcome, &attendant);
    cw_array_free(&bytes);
    return error;
}

static cw_error *change_copy(void *self, size_t shard)
{
    cw_bench_outcome outcome = {0};
    cw_error *error = change_on(self, shard, &outcome);
    cw_bench_outcome_free(&outcome);
    if (!error || error->code != CW_NOT_FOUND)
        return error;
    cw_error_free(error);
    return NULL;
}

cw_error *cw_federated_bench_change(cw_engine *engine, cw_members *members,
                                    const Commwatch__V1__BenchChange *change,
                                    cw_bench_outcome *outcome)
{
    const cw_query endless = {0};
    spreading self = {.change = change};
    cw_peers_init(&self.peers, engine, members, &endless);
    cw_error *error = cw_bench_shard_blame(change_on(&self, CW_BENCH_SHARD, outcome));
    /* A copy may have missed an earlier deletion. */
    if (!error || (error->code == CW_NOT_FOUND && deletes(change)))
        cw_peers_each(&self.peers, cw_peers_all(&self.peers) & ~cw_shard_bit(CW_BENCH_SHARD),
                      change_copy, &self);
    for (size_t i = 0; i < self.peers.count; i++) {
        if (self.peers.shards[i].trouble)
            cw_bench_outcome_warn(outcome,
                                  "the copy on shard %zu, which 'advice' reads, is unchanged (%s): "
                                  "repeat this when it is back",
                                  i, self.peers.shards[i].trouble->message);
    }
    cw_peers_free(&self.peers);
    return error;
}

cw_error *cw_bench_shard_blame(cw_error *error)
{
    if (!error || (error->code != CW_UNAVAILABLE && error->code != CW_DENIED))
        return error;
    error->code = CW_UNAVAILABLE; /* It is not our caller who was refused. */
    return cw_error_wrap(error, "benchmarks lie on shard %d", CW_BENCH_SHARD);
}
