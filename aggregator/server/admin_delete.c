#include "aggregator/server/admin_delete.h"

#include "aggregator/engine.h"
#include "aggregator/server/messages.h"
#include "aggregator/shards/shards.h"
#include "common/log.h"
#include "proto/admin.pb-c.h"

static cw_error *reply(cw_rpc_call *call, const cw_deleted *deleted)
{
    Commwatch__V1__DeleteResponse response = COMMWATCH__V1__DELETE_RESPONSE__INIT;
    response.attempts = (uint32_t)deleted->attempts;
    response.attempts_left = (uint32_t)deleted->attempts_left;
    response.running = (uint32_t)deleted->running;
    response.incidents = (uint64_t)deleted->incidents;
    response.bytes = (uint64_t)deleted->bytes;
    cw_array bytes = {0};
    cw_message_append(&bytes, &response.base);
    cw_error *error = cw_rpc_reply(call, bytes.items, bytes.count);
    cw_array_free(&bytes);
    return error;
}

cw_error *cw_serve_delete(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    Commwatch__V1__DeleteRequest *message =
        commwatch__v1__delete_request__unpack(NULL, size, request);
    if (!message)
        return cw_error_new(CW_USAGE, "the request is not a DeleteRequest");
    cw_deletion deletion = {message->job, message->attempt};
    cw_deleted deleted = {0};
    __auto_type carry_out = message->is_for_one_store ? cw_engine_delete : cw_shards_delete;
    cw_error *error = *message->job ? carry_out(engine, &deletion, &deleted)
                                    : cw_error_new(CW_USAGE, "name the job to delete");
    if (!error) {
        cw_log_about(CW_LOG_INFO, &(cw_log_subject){.job = message->job},
                     "deleted %ld of the attempts of job %s on request", (long)deleted.attempts,
                     message->job);
        error = reply(call, &deleted);
    }
    commwatch__v1__delete_request__free_unpacked(message, NULL);
    return error;
}
