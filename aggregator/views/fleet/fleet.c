#include "aggregator/views/fleet/fleet.h"

#include "aggregator/views/incidents/figures.h"

typedef struct {
    cw_fleet *fleet;
    const cw_selection *selection;
} counting;

cw_asset *cw_fleet_asset(cw_map *assets, const cw_asset_key *key)
{
    bool is_new;
    cw_asset *asset = cw_map_insert(assets, key, &is_new);
    if (is_new) {
        asset->place = (cw_culprit){CW_NULL, key->index, CW_NULL, CW_NULL, key->host, CW_NULL};
        asset->last_used_ns = asset->last_incident = asset->last_incident_ns = CW_NULL;
        asset->counted_job = asset->counted_blamed_job = CW_NULL;
    }
    return asset;
}

/* Returns how many of the place's host and device are known. */
static size_t note_use(cw_fleet *fleet, const cw_attempt *attempt, const cw_culprit *place,
                       cw_asset *assets[2])
{
    size_t count = 0;
    cw_asset_key key;
    if (cw_host_key(place, &key))
        assets[count++] = cw_fleet_asset(&fleet->hosts, &key);
    if (cw_device_key(place, &fleet->symbols, &key))
        assets[count++] = cw_fleet_asset(&fleet->devices, &key);
    for (size_t i = 0; i < count; i++) {
        cw_asset *asset = assets[i];
        asset->jobs += asset->counted_job != attempt->job;
        asset->counted_job = attempt->job;
        if (attempt->started_ns > asset->last_used_ns) {
            asset->last_used_ns = attempt->started_ns;
            asset->place = *place;
        }
    }
    return count;
}

static void count_against(cw_asset *asset, const cw_listed_incident *listed)
{
    const cw_incident_facts *facts = &listed->incident.facts;
    asset->incidents++;
    asset->open += listed->closure == CW_STILL_OPEN;
    asset->host_side += facts->kind == CW_SLOW_HOST || facts->side == CW_SIDE_HOST;
    asset->kinds |= INT64_C(1) << facts->kind;
    asset->jobs_blamed += asset->counted_blamed_job != listed->attempt->job;
    asset->counted_blamed_job = listed->attempt->job;
    if (facts->opened_ns >= asset->last_incident_ns) {
        asset->last_incident_ns = facts->opened_ns;
        asset->last_incident = facts->id;
    }
}

static double add_known(double sum, int64_t count, double more)
{
    return !count || isnan(sum) ? more : isnan(more) ? sum : sum + more;
}

static void charge(cw_asset *asset, const cw_listed_incident *listed, int64_t serial, double hours)
{
    bool is_first = asset->counted_incident != serial;
    asset->counted_incident = serial;
    cw_blame blame = cw_blame_of(listed->incident.facts.kind);
    if (blame == CW_BLAMES_HARDWARE) {
        asset->hours = add_known(asset->hours, asset->incidents, hours);
        if (is_first)
            count_against(asset, listed);
    } else if (blame == CW_BLAMES_LINK) {
        asset->link_hours = add_known(asset->link_hours, asset->link_incidents, hours);
        asset->link_incidents += is_first;
    } else {
        asset->program_faults += is_first;
    }
}

static void count_incident(cw_fleet *fleet, const cw_catalog *catalog,
                           const cw_listed_incident *listed)
{
    cw_array places = {0};
    cw_list_blamed(&listed->incident, catalog, &fleet->symbols, &places);
    double hours = cw_device_hours_lost(&listed->incident.facts);
    int64_t serial = ++fleet->counted_incidents;
    bool is_placed = true;
    CW_EACH (const cw_culprit, place, &places) {
        cw_asset *assets[2];
        size_t count = note_use(fleet, listed->attempt, place, assets);
        for (size_t i = 0; i < count; i++)
            charge(assets[i], listed, serial, hours / (double)places.count);
        is_placed &= count > 0;
    }
    fleet->unplaced += !is_placed;
    cw_array_free(&places);
}

/* An import's incident, or a dead rank's, can stay open for good, so its age is its last sign. */
static bool counts(const cw_selection *selection, const cw_listed_incident *listed)
{
    const cw_incident_facts *facts = &listed->incident.facts;
    return cw_blame_of(facts->kind) != CW_BLAMES_NOTHING && cw_selection_takes(selection, listed) &&
           cw_max(facts->seen_ns, facts->opened_ns) >= selection->filter.since_ns;
}

static cw_error *count_attempt(void *context, const cw_attempt *attempt, cw_dataset *data,
                               cw_array *listing)
{
    const counting *self = context;
    CW_EACH (const cw_process, process, &data->catalog.processes.items) {
        cw_culprit place = cw_place_of(&data->catalog, process->rank, &self->fleet->symbols);
        note_use(self->fleet, attempt, &place, (cw_asset *[2]){0});
    }
    CW_EACH (const cw_listed_incident, listed, listing) {
        if (counts(self->selection, listed))
            count_incident(self->fleet, &data->catalog, listed);
    }
    return NULL;
}

cw_error *cw_fleet_load(cw_request *request, const cw_selection *selection, cw_fleet *fleet)
{
    *fleet = (cw_fleet){.hosts = CW_MAP(cw_asset, 3), .devices = CW_MAP(cw_asset, 3)};
    CW_TRY(cw_attempts_load(request->reader, CW_NULL, &request->attempts));
    return cw_visit_attempts(request, count_attempt, &(counting){fleet, selection});
}

void cw_fleet_free(cw_fleet *fleet)
{
    cw_map_free(&fleet->hosts);
    cw_map_free(&fleet->devices);
    cw_symbols_free(&fleet->symbols);
}

bool cw_asset_is_device(const cw_asset *asset)
{
    return asset->key.uuid != CW_NULL || asset->key.index != CW_NULL;
}

int cw_asset_compare(const cw_asset *a, const cw_asset *b)
{
    if (a->jobs_blamed != b->jobs_blamed)
        return cw_compare(b->jobs_blamed, a->jobs_blamed);
    if (cw_known_hours(a) != cw_known_hours(b))
        return cw_known_hours(a) > cw_known_hours(b) ? -1 : 1;
    if (a->incidents != b->incidents)
        return cw_compare(b->incidents, a->incidents);
    return cw_compare(b->link_incidents, a->link_incidents);
}

cw_error *cw_visit_attempts(cw_request *request, cw_attempt_fn *visit, void *context)
{
    CW_EACH (const cw_attempt, attempt, &request->attempts.list) {
        cw_dataset data;
        cw_array listing = {0};
        cw_error *error =
            cw_dataset_open_ranks(&data, request->reader, attempt->id, request->counters);
        if (!error)
            error = cw_list_incidents(request, attempt, &listing);
        if (!error)
            error = visit(context, attempt, &data, &listing);
        cw_listing_free(&listing);
        cw_dataset_close(&data);
        CW_TRY(error);
    }
    return NULL;
}
