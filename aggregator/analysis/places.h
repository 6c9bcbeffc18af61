/* Between a member's place in its group and its global rank, also for members that never reported.
 * docs/views.md says when these are inferred. */
#pragma once

#include "aggregator/analysis/catalog.h"

typedef struct {
    const cw_catalog *catalog; /* Borrowed, and must not change. */
    cw_map orders;             /* Each group's members in order, listed when first needed. */
    bool has_inferred;         /* Some answer so far was inferred. */
} cw_places;

void cw_places_init(cw_places *places, const cw_catalog *catalog);
void cw_places_free(cw_places *places);

/* Both give CW_NULL if it cannot be known, and for CW_NULL. The group must be in the catalog. */
int64_t cw_rank_at_place(cw_places *places, cw_symbol group, int64_t place);
int64_t cw_place_of_rank(cw_places *places, cw_symbol group, int64_t rank);

/* The global rank of the `peer` of a record with these `flags`. */
static inline int64_t cw_global_peer(cw_places *places, cw_symbol group, int64_t peer,
                                     int64_t flags)
{
    return cw_has_flag(flags, CW_PEER_IS_LOCAL) ? cw_rank_at_place(places, group, peer) : peer;
}
