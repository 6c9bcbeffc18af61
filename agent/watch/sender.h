/* The watcher's way to the aggregator. It waits for as long as that is away, in bounded memory.
 * Only with several shards does it use its spool, to finish the file at hand for one that is away.
 */
#pragma once

#include <stdatomic.h>

#include "agent/importers/importer.h"
#include "agent/outbox.h"

typedef struct {
    cw_outbox *outbox;
    _Atomic int64_t give_up_ns; /* Any thread may set it. 0 means never. */
    bool has_given_up;          /* Some batch was not taken. */
    const char *job;            /* These two are of the batches to come, and borrowed. */
    const char *host;           /* May be NULL. */
} cw_sender;

/* For cw_import_options.batch. It fails only when it gives up. */
CW_MUST_USE cw_error *cw_sender_add(void *sender, const cw_import_batch *batch);

/* Returns whether all that was ever added is on the aggregator's disk or in the spool. */
bool cw_sender_drain(cw_sender *sender);

/* Whether the job's files should wait where they are, since its shard is not taking them. */
bool cw_sender_defers(cw_sender *sender, const char *job);

/* Keeps the connection going until then. */
void cw_sender_wait(cw_sender *sender, int64_t until_ns);
