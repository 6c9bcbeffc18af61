#include "aggregator/server/upload.h"

#include <stdlib.h>

#include "aggregator/server/messages.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/rpc/client.h"
#include "common/rpc/health_client.h"
#include "proto/admin.pb-c.h"
#include "proto/admin_methods.h"

#define RESTART_PATIENCE_NS (60 * CW_SECOND)
#define RETRY_NS (50 * CW_MILLISECOND)

enum {
    MOST_IN_FLIGHT = 4
};

typedef struct {
    cw_call *call;
    bool replaces;
    size_t in_flight;
    char *replaced; /* From the outcome, once that has come. */
    cw_array message;
} upload;

static cw_error *take_reply(upload *self)
{
    cw_call_event event;
    while ((event = cw_call_next(self->call, CW_NO_DEADLINE, &self->message)) != CW_CALL_MESSAGE) {
        if (event != CW_CALL_ENDED)
            continue;
        CW_TRY(cw_call_status(self->call));
        return cw_error_new(CW_FAILED, "the aggregator ended the restore without an outcome");
    }
    Commwatch__V1__RestoreProgress *progress =
        commwatch__v1__restore_progress__unpack(NULL, self->message.count, self->message.items);
    if (!progress)
        return cw_error_new(CW_CORRUPT, "the aggregator's answer does not decode");
    if (progress->outcome)
        self->replaced = cw_strdup(progress->outcome->replaced);
    else
        self->in_flight--;
    commwatch__v1__restore_progress__free_unpacked(progress, NULL);
    return NULL;
}

static cw_error *send_piece(void *context, const void *bytes, size_t size)
{
    upload *self = context;
    Commwatch__V1__RestorePiece piece = COMMWATCH__V1__RESTORE_PIECE__INIT;
    piece.data = (ProtobufCBinaryData){size, (uint8_t *)bytes};
    piece.replace = self->replaces;
    self->message.count = 0;
    cw_message_append(&self->message, &piece.base);
    cw_call_send(self->call, self->message.items, self->message.count);
    return ++self->in_flight < MOST_IN_FLIGHT ? NULL : take_reply(self);
}

/* The pieces move only while we wait, and the source may be a slow pipe. So an empty first piece
 * gets the aggregator's consent before anything is read. */
static cw_error *converse(upload *self, cw_backup_source_fn *read, void *source)
{
    CW_TRY(send_piece(self, NULL, 0));
    CW_TRY(take_reply(self));
    CW_TRY(read(source, send_piece, self));
    cw_call_end_sending(self->call);
    while (!self->replaced)
        CW_TRY(take_reply(self));
    return NULL;
}

cw_error *cw_upload_backup(const char *address, bool replaces, cw_backup_source_fn *read,
                           void *source, char **replaced)
{
    upload self = {.replaces = replaces};
    CW_TRY(cw_call_open(address, CW_RESTORE_METHOD, CW_NO_DEADLINE, &self.call));
    cw_error *error = converse(&self, read, source);
    cw_call_close(self.call);
    cw_array_free(&self.message);
    *replaced = self.replaced;
    return error;
}

cw_error *cw_upload_await_restart(const char *address)
{
    for (int64_t until_ns = cw_monotonic_ns() + RESTART_PATIENCE_NS;; cw_sleep_ns(RETRY_NS)) {
        cw_error *error = cw_check_health(address, "", until_ns);
        if (!error || cw_monotonic_ns() >= until_ns)
            return error;
        cw_error_free(error);
    }
}
