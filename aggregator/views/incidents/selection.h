/* Which incidents a question is about. */
#pragma once

#include "aggregator/views/incidents/listing.h"

/* A field that is CW_NULL lets everything through. */
typedef struct {
    /* Steps and times take an incident that lasted into them. A rank must be blamed or end a blamed
     * link. A group or an operation must be the incident's own, or on its chain. */
    cw_filter filter;
    /* Optional. With the attempt's catalog, it also takes an incident that keeps the rank waiting,
     * that blames a member of the group, or that blames nobody in particular. */
    const cw_catalog *catalog;
    int64_t id;
    int64_t kinds; /* A bit for each. */
    int64_t is_open;
    cw_symbol host;
} cw_selection;

extern const cw_parameter cw_kind_parameter;

/* From request->filter, and from those of the arguments id, kind, state and host that are given. */
CW_MUST_USE cw_error *cw_read_selection(const cw_request *request, cw_selection *selection);

bool cw_selection_takes(const cw_selection *selection, const cw_listed_incident *listed);

/* Frees and removes what the selection does not take. */
void cw_listing_narrow(cw_array *listing, const cw_selection *selection);
