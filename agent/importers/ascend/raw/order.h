/* What the order of a damaged file's entries shows about those that are lost.
 *
 * The formats promise no order, and versions differ: one merges all layers by time, another writes
 * layer after layer. So nothing is assumed. A kind of entry is complete up to where it had got,
 * less the furthest that it ever jumped back; or altogether, if the file had gone on to another
 * kind. In a shuffled file that leaves nothing. */
#pragma once

#include "agent/importers/ascend/raw/sweep.h"

enum {
    CW_TRAIL_LAUNCHES = CW_ENTRY_KIND_COUNT, /* The framework's flow events, which end a trace. */
    CW_TRAIL_COUNT,
};

typedef struct {
    uint64_t first, last; /* Places in the file, from 1. */
    uint64_t count;
    int64_t latest_ns, lag_ns;
} cw_trail;

/* Zeroed, it has seen nothing. */
typedef struct {
    uint64_t seen;
    cw_trail of[CW_TRAIL_COUNT], merged;
    bool is_damaged;
    int64_t complete_until_ns[CW_ENTRY_KIND_COUNT]; /* As it stood at the first damage. */
    bool has_resumed;
    int64_t resumed_ns; /* The first start after the last damage, in a later slice. */
} cw_order;

/* `kind` is a cw_entry_kind or CW_TRAIL_LAUNCHES. */
void cw_order_see(cw_order *order, int64_t kind, int64_t start_ns);
void cw_order_see_damage(cw_order *order);

/* Where entries of the kind may be missing; empty if the file is whole. */
cw_stretch cw_order_doubt(const cw_order *order, cw_entry_kind kind);

/* The same for kernels and operators together. */
cw_stretch cw_order_work_doubt(const cw_order *order);

/* Whether a damaged file lists tasks apart from their operators. It may then go plane by plane, and
 * the order shows nothing of a plane that had not begun. */
bool cw_order_may_hide_planes(const cw_order *order);
