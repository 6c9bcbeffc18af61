/* Everything between the rings and the aggregator: a lane (agent/lane.h) for each job, and a
 * stream to each shard, on which its jobs take turns.
 *
 * While the aggregator keeps up, nothing touches the disk. Live state goes round the lanes, and so
 * does the agent's own status, which the outbox sends whenever it is due. For one thread. */
#pragma once

#include "agent/agent.h"
#include "agent/health.h"
#include "agent/packer.h"

typedef struct cw_outbox cw_outbox;

CW_MUST_USE cw_error *cw_outbox_open(const cw_agent_options *options, cw_outbox **outbox);

/* Tells the aggregator, if it is there. What is only in memory is dropped. Accepts NULL. */
void cw_outbox_close(cw_outbox *outbox);

/* For the caller to keep the figures of its rings up to date. */
cw_health *cw_outbox_health(cw_outbox *outbox);

/* Whether to add more of that job now. Nothing may be added without asking. */
bool cw_outbox_has_room(cw_outbox *outbox, const char *job);

/* Returns a receipt for cw_outbox_is_safe(). Batches share a request until the next flush. */
uint64_t cw_outbox_add(cw_outbox *outbox, const cw_uplink_batch *batch);
void cw_outbox_flush(cw_outbox *outbox);

/* Whether that batch and all of its job before it are acknowledged or synced in the spool. */
bool cw_outbox_is_safe(const cw_outbox *outbox, uint64_t receipt);

/* Live state is sent at once or not at all: the third sends what the second was given, for
 * jobs of which the first said yes. Where a job has no backlog, its state shares a request with
 * what has been added and not yet flushed. */
bool cw_outbox_takes_live(cw_outbox *outbox, const char *job);
void cw_outbox_add_live(cw_outbox *outbox, const cw_uplink_batch *batch);
void cw_outbox_send_live(cw_outbox *outbox);

/* Sends what it can and waits until something happens, or until `until_ns`. True if that was the
 * acknowledgement of anything but live state. */
bool cw_outbox_run(cw_outbox *outbox, int64_t until_ns);

/* Moves to the spool what has waited for longer than `age_ns`, or all whose shard is away. */
void cw_outbox_spill(cw_outbox *outbox, int64_t age_ns);

/* Whether the aggregator may have lost the source's definitions since the last call for it.
 * `*contact` is the caller's memory of that call, and starts as 0. */
bool cw_outbox_lacks_definitions(cw_outbox *outbox, const cw_uplink_source *source,
                                 uint64_t *contact);

/* Cuts short the wait before the next connection. */
void cw_outbox_hurry(cw_outbox *outbox);

/* Whether there are several aggregators, so that waiting for one would hold up the others. */
bool cw_outbox_is_sharded(const cw_outbox *outbox);

/* Whether that job's shard may be away, or has yet to take a backlog. */
bool cw_outbox_is_held_up(cw_outbox *outbox, const char *job);

/* Of what has been flushed, and is neither acknowledged nor in the spool. */
size_t cw_outbox_unsafe_bytes(const cw_outbox *outbox);

bool cw_outbox_is_empty(const cw_outbox *outbox);
uint64_t cw_outbox_spooled_bytes(const cw_outbox *outbox);
