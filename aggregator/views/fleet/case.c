#include "aggregator/views/fleet/case.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/views/filters.h"
#include "aggregator/views/incidents/figures.h"

typedef struct {
    cw_request *request;
    cw_case *found;
    int64_t incident_id;
    cw_map own_ranks; /* The subject's, in the attempt at hand. */
} gathering;

static const cw_asset *find_in_slot(const cw_fleet *fleet, const char *subject)
{
    const char *colon = strrchr(subject, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return NULL;
    char *name = cw_format("%.*s", (int)(colon - subject), subject);
    cw_symbol host = cw_symbol_of(name);
    free(name);
    int64_t index = strtoll(colon + 1, NULL, 10);
    const cw_asset *latest = NULL;
    CW_EACH (const cw_asset, device, &fleet->devices.items) {
        if (device->place.host == host && device->place.device == index &&
            (!latest || device->last_used_ns > latest->last_used_ns))
            latest = device;
    }
    return latest;
}

static void find_asset(cw_case *found, const char *subject)
{
    const cw_fleet *fleet = &found->fleet;
    cw_asset_key uuid = cw_uuid_key(subject), host = {CW_NULL, cw_symbol_of(subject), CW_NULL};
    found->asset = cw_map_find(&fleet->hosts, &host);
    found->is_of_host = found->asset;
    if (!found->asset)
        found->asset = cw_map_find(&fleet->devices, &uuid);
    if (!found->asset)
        found->asset = find_in_slot(fleet, subject);
}

static bool is_at(const cw_case *found, const cw_culprit *place)
{
    cw_asset_key key;
    bool is_known = found->is_of_host ? cw_host_key(place, &key)
                                      : cw_device_key(place, &found->fleet.symbols, &key);
    return is_known && memcmp(&key, &found->asset->key, sizeof key) == 0;
}

/* Returns whether the attempt is a part of the case. */
static bool find_own_ranks(gathering *self, const cw_catalog *catalog, const cw_array *listing)
{
    cw_case *found = self->found;
    cw_map_clear(&self->own_ranks);
    if (found->asset) {
        CW_EACH (const cw_process, process, &catalog->processes.items) {
            cw_culprit place = cw_place_of(catalog, process->rank, &found->fleet.symbols);
            if (is_at(found, &place))
                cw_map_insert(&self->own_ranks, &place.rank, NULL);
        }
        return self->own_ranks.items.count;
    }
    CW_EACH (const cw_listed_incident, listed, listing) {
        if (listed->incident.facts.id != self->incident_id || found->runs.count)
            continue;
        cw_list_blamed(&listed->incident, catalog, &found->fleet.symbols, &found->places);
        CW_EACH (const cw_culprit, place, &found->places)
            cw_map_insert(&self->own_ranks, &place->rank, NULL);
        return true;
    }
    return false;
}

/* Moves the case's incidents out of the listing. */
static void take_exhibits(gathering *self, const cw_catalog *catalog, cw_array *listing,
                          cw_run *run)
{
    cw_array places = {0};
    cw_map others = CW_MAP(int64_t, 1);
    size_t left = 0;
    CW_EACH (cw_listed_incident, listed, listing) {
        cw_blame blame = cw_blame_of(listed->incident.facts.kind);
        cw_list_blamed(&listed->incident, catalog, &self->found->fleet.symbols, &places);
        size_t own = 0;
        CW_EACH (const cw_culprit, place, &places) {
            if (cw_map_find(&self->own_ranks, &place->rank))
                own++;
            else if (blame == CW_BLAMES_HARDWARE)
                cw_map_insert(&others, &place->rank, NULL);
        }
        bool belongs = self->found->asset ? own && blame != CW_BLAMES_PROGRAM
                                          : listed->incident.facts.id == self->incident_id;
        if (belongs)
            *CW_PUSH(&self->found->exhibits, cw_exhibit) = (cw_exhibit){
                *listed, own ? (double)own / (double)places.count : 1, (int64_t)places.count};
        else
            *CW_AT(listing, cw_listed_incident, left++) = *listed;
    }
    run->incidents = (int64_t)(listing->count - left);
    run->others_blamed = (int64_t)others.items.count;
    listing->count = left;
    cw_map_free(&others);
    cw_array_free(&places);
}

static cw_error *gather(void *context, const cw_attempt *attempt, cw_dataset *data,
                        cw_array *listing)
{
    gathering *self = context;
    const cw_catalog *catalog = &data->catalog;
    if (!find_own_ranks(self, catalog, listing))
        return NULL;
    int64_t lowest = CW_NULL;
    CW_EACH (const int64_t, rank, &self->own_ranks.items)
        lowest = cw_min(lowest, *rank);
    cw_symbols *symbols = &self->found->fleet.symbols;
    cw_process process = cw_catalog_process(catalog, lowest);
    cw_symbols_copy(symbols, &catalog->symbols, process.versions);
    cw_run *run = CW_PUSH(&self->found->runs, cw_run);
    *run = (cw_run){.attempt = attempt,
                    .job = cw_symbols_text(&self->request->attempts.symbols, attempt->job),
                    .number = cw_attempt_number(&self->request->attempts, attempt),
                    .place = cw_place_of(catalog, lowest, symbols),
                    .versions = process.versions,
                    .ranks = (int64_t)catalog->ranks.items.count,
                    .own_ranks = (int64_t)self->own_ranks.items.count,
                    .dropped = cw_catalog_dropped(catalog, CW_NULL)};
    take_exhibits(self, catalog, listing, run);
    return cw_steps_judged(data, &run->steps);
}

static int by_start(const void *left, const void *right)
{
    const cw_attempt *a = ((const cw_run *)left)->attempt, *b = ((const cw_run *)right)->attempt;
    return a->started_ns != b->started_ns ? cw_compare(a->started_ns, b->started_ns)
                                          : cw_compare(a->id, b->id);
}

static int by_opening(const void *left, const void *right)
{
    const cw_listed_incident *a = left, *b = right;
    const int orders[] = {cw_compare(a->attempt->started_ns, b->attempt->started_ns),
                          cw_compare(a->incident.facts.opened_ns, b->incident.facts.opened_ns),
                          cw_compare(a->incident.facts.id, b->incident.facts.id)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static cw_error *unknown_subject(const cw_fleet *fleet, const char *subject)
{
    cw_array names = {0};
    CW_EACH (const cw_asset, host, &fleet->hosts.items)
        *CW_PUSH(&names, const char *) = cw_symbols_text(&fleet->symbols, host->key.host);
    CW_EACH (const cw_asset, device, &fleet->devices.items) {
        if (device->key.uuid != CW_NULL)
            *CW_PUSH(&names, const char *) =
                cw_symbols_text(&fleet->symbols, device->place.device_uuid);
    }
    cw_error *error = cw_error_unknown(CW_NOT_FOUND, "incident, device or host", subject, &names);
    cw_array_free(&names);
    return error;
}

cw_error *cw_case_load(cw_request *request, const char *subject, cw_case *found)
{
    *found = (cw_case){0};
    cw_selection everything;
    CW_TRY(cw_read_selection(request, &everything));
    CW_TRY(cw_fleet_load(request, &everything, &found->fleet));
    find_asset(found, subject);
    gathering self = {request, found, CW_NULL, CW_MAP(int64_t, 1)};
    if (!found->asset && !cw_parse_incident_id(subject, &self.incident_id))
        return unknown_subject(&found->fleet, subject);
    cw_error *error = cw_visit_attempts(request, gather, &self);
    cw_map_free(&self.own_ranks);
    cw_array_sort(&found->runs, sizeof(cw_run), by_start);
    cw_array_sort(&found->exhibits, sizeof(cw_exhibit), by_opening);
    if (!error && !found->asset && !found->exhibits.count)
        return cw_error_new(CW_NOT_FOUND,
                            "no incident has the id %s; the view 'incidents' lists them", subject);
    return error;
}

void cw_case_free(cw_case *found)
{
    CW_EACH (cw_exhibit, exhibit, &found->exhibits)
        cw_incident_free(&exhibit->listed.incident);
    cw_array_free(&found->exhibits);
    cw_array_free(&found->runs);
    cw_array_free(&found->places);
    cw_fleet_free(&found->fleet);
}
