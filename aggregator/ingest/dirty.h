/* The summaries of one attempt that no longer follow from its stored events. The set is kept in the
 * store as well, in the same commits as its causes, so a restart goes on where the analysis was. */
#pragma once

#include "common/map.h"
#include "storage/store.h"

/* As a time for cw_dirty_mark(): overdue at once. */
#define CW_LONG_AGO (INT64_MIN / 2)

typedef struct {
    int64_t level, band, index; /* As in aggregator/data/rollups.h. */
    int64_t since_ns;           /* When it became dirty, and */
    int64_t touched_ns;         /* when it last had a new cause; on the monotonic clock. */
    bool is_clean;              /* Redone, and waiting to be swept away. */
} cw_dirty_node;

typedef struct {
    int64_t attempt;
    cw_map nodes;
    bool is_swept; /* No node was added or cleaned since the last sweep. */
    size_t sorted; /* How many nodes that sweep left. */
    size_t next;   /* Where the pass over the nodes goes on. */
} cw_dirty;

/* Free it even if this fails. What is loaded counts as long overdue. */
CW_MUST_USE cw_error *cw_dirty_load(cw_dirty *dirty, cw_reader *reader, int64_t attempt);
void cw_dirty_free(cw_dirty *dirty);

/* Returns whether it was clean. Nodes may move, but keep their indexes. */
bool cw_dirty_mark(cw_dirty *dirty, int64_t level, int64_t band, int64_t index, int64_t now_ns,
                   cw_write *write);

void cw_dirty_unmark(cw_dirty *dirty, cw_dirty_node *node, cw_write *write);

/* Drops the clean nodes, orders the others by level, band and index, and starts a new pass. */
void cw_dirty_sweep(cw_dirty *dirty);
