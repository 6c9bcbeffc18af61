#include "aggregator/shards/removal.h"

#include "aggregator/server/messages.h"
#include "aggregator/shards/peers.h"
#include "proto/admin.pb-c.h"
#include "proto/admin_methods.h"

static cw_error *take_outcome(void *deleted, const void *reply, size_t size)
{
    Commwatch__V1__DeleteResponse *done = commwatch__v1__delete_response__unpack(NULL, size, reply);
    if (!done)
        return cw_error_new(CW_CORRUPT, "its answer does not decode");
    *(cw_deleted *)deleted = (cw_deleted){done->attempts, done->attempts_left, done->running,
                                          (int64_t)done->incidents, (int64_t)done->bytes};
    commwatch__v1__delete_response__free_unpacked(done, NULL);
    return NULL;
}

static cw_error *delete_on(cw_peers *peers, size_t shard, const cw_deletion *deletion,
                           cw_deleted *deleted)
{
    if (shard == peers->self)
        return cw_engine_delete(peers->engine, deletion, deleted);
    cw_call *call;
    CW_TRY(cw_call_open(peers->shards[shard].address, CW_DELETE_METHOD, CW_NO_DEADLINE, &call));
    Commwatch__V1__DeleteRequest request = COMMWATCH__V1__DELETE_REQUEST__INIT;
    request.job = (char *)deletion->job;
    request.attempt = (uint32_t)deletion->attempt;
    request.is_for_one_store = true;
    cw_array bytes = {0};
    cw_message_append(&bytes, &request.base);
    cw_attendant attendant = cw_peer_attendant(&peers->shards[shard]);
    cw_error *error = cw_call_complete(call, &bytes, take_outcome, deleted, &attendant);
    cw_array_free(&bytes);
    return cw_peer_blame(error, deletion->job, shard);
}

/* The job is unknown only if none of them has it. */
static cw_error *delete_on_each(cw_peers *peers, cw_shard_set holders, const cw_deletion *deletion,
                                cw_deleted *total)
{
    for (size_t shard = 0; shard < peers->count; shard++) {
        if (!(holders & cw_shard_bit(shard)))
            continue;
        holders &= ~cw_shard_bit(shard);
        cw_deleted part = {0};
        cw_error *error = delete_on(peers, shard, deletion, &part);
        if (error && (error->code != CW_NOT_FOUND || (!holders && !total->attempts)))
            return error;
        cw_error_free(error);
        total->attempts += part.attempts;
        total->attempts_left += part.attempts_left;
        total->running += part.running;
        total->incidents += part.incidents;
        total->bytes += part.bytes;
    }
    return NULL;
}

cw_error *cw_federated_delete(cw_engine *engine, cw_members *members, const cw_deletion *deletion,
                              cw_deleted *deleted)
{
    cw_shard_set holders =
        cw_directory_holders(cw_members_lock(members), cw_job_symbol(deletion->job));
    cw_members_unlock(members);
    if (deletion->attempt && holders & (holders - 1))
        return cw_error_new(CW_USAGE, "job '%s' has run on several shards: delete all of it",
                            deletion->job);
    const cw_query endless = {0};
    cw_peers peers;
    cw_peers_init(&peers, engine, members, &endless);
    *deleted = (cw_deleted){0};
    cw_error *error = delete_on_each(&peers, holders, deletion, deleted);
    cw_peers_free(&peers);
    return error;
}
