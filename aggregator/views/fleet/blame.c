#include "aggregator/views/fleet/blame.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"

cw_blame cw_blame_of(int64_t kind)
{
    switch (kind) {
    case CW_SLOW_RANK:
    case CW_SLOW_HOST:
    case CW_HANG:
    case CW_DEAD_RANK:
        return CW_BLAMES_HARDWARE;
    case CW_SLOW_LINK:
        return CW_BLAMES_LINK;
    case CW_MISMATCH:
    case CW_DEADLOCK:
        return CW_BLAMES_PROGRAM;
    default:
        return CW_BLAMES_NOTHING;
    }
}

bool cw_host_key(const cw_culprit *place, cw_asset_key *key)
{
    *key = (cw_asset_key){CW_NULL, place->host, CW_NULL};
    return place->host != CW_NULL;
}

bool cw_device_key(const cw_culprit *place, const cw_symbols *symbols, cw_asset_key *key)
{
    const char *uuid = cw_symbols_text(symbols, place->device_uuid);
    *key = uuid && *uuid ? cw_uuid_key(uuid) : (cw_asset_key){CW_NULL, place->host, place->device};
    return key->uuid != CW_NULL || key->host != CW_NULL;
}

/* A driver writes GPU-6b3f..., where a framework writes the bare digits. */
cw_asset_key cw_uuid_key(const char *uuid)
{
    static const char prefix[] = "GPU-";
    char *bare = cw_strdup(uuid + (strncasecmp(uuid, prefix, strlen(prefix)) ? 0 : strlen(prefix)));
    for (char *c = bare; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    cw_asset_key key = {cw_symbol_of(bare), CW_NULL, CW_NULL};
    free(bare);
    return key;
}

static cw_culprit with_text(cw_culprit place, const cw_symbols *from, cw_symbols *to)
{
    const cw_symbol texts[] = {place.device_uuid, place.device_pci, place.host, place.pod};
    for (size_t i = 0; i < CW_COUNT(texts); i++)
        cw_symbols_copy(to, from, texts[i]);
    return place;
}

cw_culprit cw_place_of(const cw_catalog *catalog, int64_t rank, cw_symbols *symbols)
{
    cw_process p = cw_catalog_process(catalog, rank);
    return with_text((cw_culprit){rank, p.device, p.device_uuid, p.device_pci, p.host, p.pod},
                     &catalog->symbols, symbols);
}

void cw_list_blamed(const cw_incident *incident, const cw_catalog *catalog, cw_symbols *symbols,
                    cw_array *places)
{
    places->count = 0;
    /* The catalog may have learnt more of a rank since the incident was written. */
    CW_EACH (const cw_culprit, culprit, &incident->culprits) {
        cw_culprit place = cw_place_of(catalog, culprit->rank, symbols);
        *CW_PUSH(places, cw_culprit) = place.host != CW_NULL || place.device_uuid != CW_NULL
                                           ? place
                                           : with_text(*culprit, &incident->symbols, symbols);
    }
    CW_EACH (const cw_blamed_link, link, &incident->links) {
        *CW_PUSH(places, cw_culprit) = cw_place_of(catalog, link->src, symbols);
        *CW_PUSH(places, cw_culprit) = cw_place_of(catalog, link->dst, symbols);
    }
}
