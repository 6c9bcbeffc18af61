/* Bounded queues of requests on disk that outlive the agent. For one thread.
 *
 * The spool has numbered lanes, so that one job's backlog is not in another's way. In each:
 *
 *   released | read, awaiting release | unread | appended here
 *
 * Space comes back a segment at a time, so after a restart some released entries are read again.
 * The aggregator trims them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"
#include "common/error.h"

enum {
    CW_SPOOL_LANES = 1024
};

typedef struct cw_spool cw_spool;
typedef struct cw_spool_lane cw_spool_lane;

/* Creates the folder if need be. One that another agent has, or that holds a newer format, is
 * refused untouched. The files never take more than `limit` bytes in all. */
CW_MUST_USE cw_error *cw_spool_open(const char *folder, uint64_t limit, cw_spool **spool);

/* Accepts NULL. */
void cw_spool_close(cw_spool *spool);

/* It belongs to the spool. */
cw_spool_lane *cw_spool_lane_at(cw_spool *spool, size_t number);

/* On success the entry, which is not empty, is synced. CW_UNAVAILABLE means that the lane is full:
 * it has seven eighths of the room that the others leave. `as_read` is for an entry that is on its
 * way already, and needs all before it to be read. */
CW_MUST_USE cw_error *cw_spool_append(cw_spool_lane *lane, const cw_array *entry, bool as_read);

/* Replaces `entry` with the next unread one; false if none can be had now. Damage is logged and
 * passed over. */
bool cw_spool_read(cw_spool_lane *lane, cw_array *entry);
bool cw_spool_has_unread(const cw_spool_lane *lane);

/* Drops the oldest entry that was read; false if there is none. */
bool cw_spool_release(cw_spool_lane *lane);

/* Makes everything that is not released unread again. */
void cw_spool_rewind(cw_spool_lane *lane);

/* Bytes that are not released. */
uint64_t cw_spool_backlog(const cw_spool_lane *lane);
