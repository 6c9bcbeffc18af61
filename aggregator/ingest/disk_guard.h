/* Stops ingest before the disk is full, and mends the store after a failed write.
 *
 * Ingest stops while there is still room to analyse, compact and delete. In case something else
 * takes that room, a nearly full disk also holds a reserve (storage/room.h), which the guard's
 * thread gives up to open the store again. */
#pragma once

#include "aggregator/data/vitals.h"
#include "storage/store.h"

typedef struct cw_disk_guard cw_disk_guard;

/* The store is borrowed. */
cw_disk_guard *cw_disk_guard_start(cw_store *store);
void cw_disk_guard_stop(cw_disk_guard *guard);

/* Why no data can be taken now, or NULL. CW_FULL if it is for lack of room. From any thread. */
CW_MUST_USE cw_error *cw_disk_guard_check(cw_disk_guard *guard);

/* For one who is about to delete. On a full disk it gives up the reserve, and opens the store again
 * if a write has failed. From any thread. */
void cw_disk_guard_make_room(cw_disk_guard *guard);

/* Fills in the sizes. */
void cw_disk_guard_measure(cw_disk_guard *guard, cw_vitals *vitals);
