/* Which hardware an incident counts against, and by how much. */
#pragma once

#include "aggregator/analysis/incident.h"

typedef enum {
    CW_BLAMES_NOTHING,
    CW_BLAMES_HARDWARE,
    CW_BLAMES_LINK,    /* Either end may be at fault, or anything between them. */
    CW_BLAMES_PROGRAM, /* It would have happened on any hardware. */
} cw_blame;

cw_blame cw_blame_of(int64_t kind);

/* A host, or a device. A device is known by its UUID alone, and only without one by its slot. */
typedef struct {
    cw_symbol uuid; /* However it was spelt. */
    cw_symbol host;
    int64_t index;
} cw_asset_key;

/* In these, `symbols` has the text of the place. They are false if too little is known of it. */
bool cw_host_key(const cw_culprit *place, cw_asset_key *key);
bool cw_device_key(const cw_culprit *place, const cw_symbols *symbols, cw_asset_key *key);

cw_asset_key cw_uuid_key(const char *uuid);

/* Where the rank ran. Its text is added to `symbols`. */
cw_culprit cw_place_of(const cw_catalog *catalog, int64_t rank, cw_symbols *symbols);

/* Replaces `places` (cw_culprit) with those of the culprits, or of both ends of each link. Each
 * bears an equal share of the cost. Their text is added to `symbols`. */
void cw_list_blamed(const cw_incident *incident, const cw_catalog *catalog, cw_symbols *symbols,
                    cw_array *places);
