/* Asks a question again and again, for hours.
 *
 * Unlike other commands, a poller keeps no local store: stopped by Ctrl-Z it would hold up every
 * guest, and it would bar an aggregator that restarts on the same folder. Where nobody owns the
 * store, it opens it for one answer, and only if somebody has had it open since the last. */
#pragma once

#include <time.h>

#include "cli/connection.h"
#include "cli/render/answer.h"
#include "common/rpc/client.h"

typedef struct {
    cw_connection *connection; /* Borrowed. */
    cw_attendant attendant;
    cw_answer answer; /* The last whole one. */
    /* Private: when we last let go of the store, and its folder's time of change then. */
    int64_t released_ns;
    struct timespec folder_changed;
} cw_poller;

cw_poller cw_poller_new(cw_connection *connection, cw_attendant attendant);

/* Brings `answer` up to date; after an error it is as it was. A local store that does not exist
 * yet is CW_NOT_FOUND. */
CW_MUST_USE cw_error *cw_poll(cw_poller *poller, const cw_query *query);

/* Forgets the answer, as is needed before another question, and leaves the poller usable. */
void cw_poller_clear(cw_poller *poller);
