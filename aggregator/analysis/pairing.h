/* Which group of one run is which of another. Ids change between runs, so they only break ties. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "aggregator/analysis/summary.h"

/* What a group is known by. */
typedef struct {
    cw_symbol group;
    cw_symbol role;
    uint64_t members, types; /* Digests of these two sets. */
    int64_t ops, bytes;
    const char *id;     /* Borrowed from the catalog. */
    cw_symbol partner;  /* In the other run; CW_NULL if it has none. */
    const char *reason; /* Why they are paired, as static text. */
} cw_group_traits;

/* Makes `traits` a map of the catalog's groups, from the op totals of all of them. */
void cw_describe_groups(const cw_catalog *catalog, const cw_summary *summary, cw_map *traits);

/* Sets the partners in two such maps. docs/views.md has the rules. */
void cw_pair_groups(cw_map *a, cw_map *b);

/* CW_NULL if it has none, or is not in the map. */
cw_symbol cw_partner_of(const cw_map *traits, cw_symbol group);
