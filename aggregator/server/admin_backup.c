#include "aggregator/server/admin_backup.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "aggregator/engine.h"
#include "aggregator/server/messages.h"
#include "aggregator/shards/shards.h"
#include "common/clock.h"
#include "common/daemon.h"
#include "common/log.h"
#include "proto/admin.pb-c.h"
#include "storage/backup.h"
#include "storage/swap.h"

#define RESTART_PATIENCE_NS (10 * CW_SECOND)

/* A process has one store, and a store's folder one draft. */
static atomic_flag is_restoring = ATOMIC_FLAG_INIT;

typedef struct {
    cw_store *store;
    cw_rpc_call *call;
    cw_restore *restore;
    bool has_begun, replaces;
    Commwatch__V1__RestoreProgress progress;
} upload;

static cw_error *reply_with(cw_rpc_call *call, const ProtobufCMessage *message)
{
    cw_array bytes = {0};
    cw_message_append(&bytes, message);
    cw_error *error = cw_rpc_reply(call, bytes.items, bytes.count);
    cw_array_free(&bytes);
    return error;
}

static cw_error *send_piece(void *call, const void *bytes, size_t size)
{
    Commwatch__V1__BackupPiece piece = COMMWATCH__V1__BACKUP_PIECE__INIT;
    piece.data = (ProtobufCBinaryData){size, (uint8_t *)bytes};
    return reply_with(call, &piece.base);
}

cw_error *cw_serve_backup(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    (void)request, (void)size;
    cw_archive_origin origin = {cw_wall_ns(), (uint32_t)cw_shards_own_number(engine),
                                (uint32_t)cw_shards_count(engine)};
    cw_error *error = cw_backup_write(cw_engine_store(engine), origin, send_piece, call);
    if (error)
        cw_log(CW_LOG_WARNING, "a backup has failed: %s", error->message);
    else
        cw_log(CW_LOG_INFO, "sent a backup");
    return error;
}

static cw_error *refuse_to_replace(void *store, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    return cw_error_new(CW_FAILED, "the store in %s holds %s: --replace sets it aside",
                        cw_store_folder(store),
                        key->table == CW_KEY_ATTEMPT ? "jobs" : "benchmarks");
}

static cw_error *check_consent(const upload *self)
{
    if (self->replaces)
        return NULL;
    cw_reader *reader = cw_reader_live(self->store);
    cw_error *error = cw_read_first(reader, cw_keys_under(CW_KEY(CW_KEY_ATTEMPT, 0), 0),
                                    refuse_to_replace, self->store);
    if (!error)
        error = cw_read_first(reader, cw_keys_under(CW_KEY(CW_KEY_BENCH_SYSTEM, 0), 0),
                              refuse_to_replace, self->store);
    cw_reader_free(reader);
    return error;
}

static cw_error *take_piece(void *context, const void *request, size_t size)
{
    upload *self = context;
    Commwatch__V1__RestorePiece *piece = commwatch__v1__restore_piece__unpack(NULL, size, request);
    if (!piece)
        return cw_error_new(CW_USAGE, "the request is not a RestorePiece");
    if (!self->has_begun)
        self->replaces = piece->replace;
    self->has_begun = true;
    self->progress.size += piece->data.len;
    cw_error *error = check_consent(self);
    if (!error)
        error = cw_restore_feed(self->restore, piece->data.data, piece->data.len);
    commwatch__v1__restore_piece__free_unpacked(piece, NULL);
    return error ? error : reply_with(self->call, &self->progress.base);
}

/* The restart happens whether or not the client hears of it. The call lasts until it has begun, so
 * that the client's next one cannot reach the old store. */
static cw_error *announce_and_restart(upload *self, const cw_archive_facts *facts)
{
    Commwatch__V1__RestoreOutcome outcome = COMMWATCH__V1__RESTORE_OUTCOME__INIT;
    outcome.replaced = cw_swap_destination(cw_store_folder(self->store));
    self->progress.outcome = &outcome;
    cw_log_about(CW_LOG_WARNING, &(cw_log_subject){.path = outcome.replaced},
                 "restoring a backup of %" PRIu64 " bytes; the present store will be kept in %s",
                 facts->size, outcome.replaced);
    cw_daemon_ask_for_restart();
    cw_rpc_wait_for_drain(self->call, cw_monotonic_ns() + RESTART_PATIENCE_NS);
    cw_error *error = reply_with(self->call, &self->progress.base);
    self->progress.outcome = NULL;
    free(outcome.replaced);
    return error;
}

static cw_error *restore(upload *self, const void *request, size_t size)
{
    cw_archive_facts facts;
    CW_TRY(take_piece(self, request, size));
    CW_TRY(cw_rpc_take_rest(self->call, take_piece, self));
    CW_TRY(check_consent(self));
    CW_TRY(cw_restore_commit(self->restore, &facts));
    return announce_and_restart(self, &facts);
}

cw_error *cw_serve_restore(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    upload self = {.store = cw_engine_store(engine),
                   .call = call,
                   .progress = COMMWATCH__V1__RESTORE_PROGRESS__INIT};
    const char *folder = cw_store_folder(self.store);
    if (!cw_daemon_can_restart())
        return cw_error_new(CW_FAILED, "another command has the store in %s open: let it end first",
                            folder);
    if (cw_swap_is_due(folder) || atomic_flag_test_and_set(&is_restoring))
        return cw_error_new(CW_FAILED, "another restore into %s is under way", folder);
    bool is_alone = cw_shards_count(engine) == 1;
    self.restore =
        cw_restore_new(folder, is_alone ? CW_ANY_SHARD : (uint32_t)cw_shards_own_number(engine));
    cw_log(CW_LOG_INFO, "a restore has begun");
    cw_error *error = restore(&self, request, size);
    cw_restore_free(self.restore);
    atomic_flag_clear(&is_restoring);
    if (error && !cw_swap_is_due(folder))
        cw_log(CW_LOG_WARNING, "a restore has failed, and changed nothing: %s", error->message);
    return error;
}
