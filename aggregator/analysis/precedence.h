/* Which records count where several sources describe the same thing. The rest are ignored, never
 * added. docs/architecture.md has the rules. */
#pragma once

#include "aggregator/analysis/catalog.h"

typedef struct {
    const cw_catalog *catalog; /* Borrowed, and must not change. */
    cw_kind kind;
    cw_map ranks;             /* The extents of each that give way, worked out when first needed. */
    const cw_rank *last_rank; /* Records come in runs of one rank, */
    int64_t sure_rank, sure_origin; /* and those of a live job all count. */
} cw_precedence;

/* For records of one kind. */
void cw_precedence_init(cw_precedence *precedence, const cw_catalog *catalog, cw_kind kind);
void cw_precedence_free(cw_precedence *precedence);

bool cw_precedence_decide(cw_precedence *precedence, const cw_record *record); /* Private. */

static inline bool cw_takes_precedence(cw_precedence *precedence, const cw_record *record)
{
    return (record->rank == precedence->sure_rank && record->origin == precedence->sure_origin) ||
           cw_precedence_decide(precedence, record);
}

/* What one record adds to the extents of its source. False if it is of no extent. */
bool cw_extent_of(cw_kind kind, const cw_record *record, int64_t source, cw_extent *extent);

/* What a damaged file lacked is not lost once a whole form of it has come. */
void cw_void_replaced_losses(cw_catalog *catalog);

/* Whether a better form of the rank's capture has called the group by another id. */
bool cw_is_renamed(const cw_catalog *catalog, const cw_membership *member);
