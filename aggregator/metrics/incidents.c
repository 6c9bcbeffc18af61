#include "aggregator/data/lately.h"
#include "aggregator/metrics/scrape.h"
#include "aggregator/views/incidents/figures.h"
#include "aggregator/views/values.h"
#include "common/clock.h"

enum {
    MOST_INCIDENTS = 200,
    MOST_CULPRITS = 16, /* Of one incident. */
};

/* Alerts are told apart by their labels. So those of the first family stay the same while an
 * incident lasts, and what may be revised is in the others. */
static const cw_metric_family
    culprit = {"commwatch_incident_open",
               "1 for each culprit of an open incident, or for an incident that has none."},
    about = {"commwatch_incident_info", "1, with the labels of an open incident that may change."},
    onset = {"commwatch_incident_onset_timestamp_seconds", "When the trouble began, since 1970."},
    share = {"commwatch_incident_recoverable_ratio",
             "The share of the affected steps' time that removing the cause would save."},
    lost = {"commwatch_incident_lost_device_seconds",
            "The time that it has cost so far, summed over the job's devices."};

typedef struct {
    int64_t rank;
    cw_symbol host;
} place;

static double cost_of(const cw_listed_incident *listed)
{
    return fmax(0, cw_device_hours_lost(&listed->incident.facts));
}

/* What stops a job comes first, since its cost may not be known yet. */
static int by_cost(const void *left, const void *right)
{
    const cw_listed_incident *a = left, *b = right;
    const cw_incident_facts *x = &a->incident.facts, *y = &b->incident.facts;
    const int orders[] = {
        cw_incident_kind_stops(y->kind) - cw_incident_kind_stops(x->kind),
        (cost_of(a) < cost_of(b)) - (cost_of(a) > cost_of(b)),
        cw_compare(x->id, y->id),
    };
    return cw_first_order(orders, CW_COUNT(orders));
}

static void add_place(cw_map *places, int64_t rank, cw_symbol host)
{
    cw_map_insert(places, &(place){rank, host}, NULL);
}

/* The rank and host of each culprit, and of both ends of each link. A slow host is one culprit. */
static void list_places(const cw_incident *incident, cw_map *places)
{
    CW_EACH (const cw_culprit, each, &incident->culprits)
        add_place(places, incident->facts.kind == CW_SLOW_HOST ? CW_NULL : each->rank, each->host);
    CW_EACH (const cw_blamed_link, link, &incident->links) {
        add_place(places, link->src, link->src_host);
        add_place(places, link->dst, link->dst_host);
    }
    if (!places->items.count)
        add_place(places, CW_NULL, CW_NULL);
}

static cw_culprit details_of(const cw_incident *incident, int64_t rank)
{
    CW_EACH (const cw_culprit, each, &incident->culprits) {
        if (each->rank == rank)
            return *each;
    }
    return (cw_culprit){rank, CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL};
}

/* Returns how many it left out. */
static size_t expose_culprits(const cw_incident *incident, cw_value job, cw_value id, cw_value kind,
                              cw_exposition *exposition)
{
    const cw_symbols *symbols = &incident->symbols;
    cw_map places = CW_MAP(place, 2);
    list_places(incident, &places);
    size_t count = places.items.count, shown = count < MOST_CULPRITS ? count : MOST_CULPRITS;
    for (size_t i = 0; i < shown; i++) {
        const place *at = CW_AT(&places.items, place, i);
        cw_culprit details = details_of(incident, at->rank);
        CW_EXPOSE(exposition, &culprit, cw_int(1), job, id, kind,
                  cw_keyed("host", cw_word(symbols, at->host)), cw_keyed("rank", cw_int(at->rank)),
                  cw_keyed("device", cw_int(details.device)),
                  cw_keyed("device_uuid", cw_word(symbols, details.device_uuid)),
                  cw_keyed("training_pod", cw_word(symbols, details.pod)));
    }
    cw_map_free(&places);
    return count - shown;
}

/* Files may be a running job's, which an agent follows, or a capture from last month. */
static bool is_current(const cw_listed_incident *listed, int64_t now_ns)
{
    return listed->attempt->is_live || listed->incident.facts.seen_ns > now_ns - CW_LATELY_NS;
}

static size_t expose_incident(const cw_listed_incident *listed, int64_t now_ns,
                              cw_exposition *exposition)
{
    const cw_incident_facts *facts = &listed->incident.facts;
    cw_phrase digits = cw_incident_id_phrase(facts->id);
    cw_value job = cw_job_label(listed->job), id = cw_keyed("incident", cw_text(digits.text));
    cw_value kind = cw_keyed("kind", cw_text(cw_incident_kind_name(facts->kind)));
    CW_EXPOSE(exposition, &about, cw_int(1), job, id, kind,
              cw_keyed("confidence", cw_text(cw_confidence_word(facts->confidence))),
              cw_keyed("current", cw_text(is_current(listed, now_ns) ? "true" : "false")),
              cw_keyed("side", cw_text(cw_side_word(facts->side))));
    CW_EXPOSE(exposition, &onset, cw_real(cw_double(facts->onset_ns) / CW_SECOND), job, id, kind);
    CW_EXPOSE(exposition, &share, cw_real(cw_recoverable_percent(facts) / 100), job, id, kind);
    CW_EXPOSE(exposition, &lost, cw_real(cw_device_hours_lost(facts) * 3600), job, id, kind);
    return expose_culprits(&listed->incident, job, id, kind, exposition);
}

void cw_expose_incidents(cw_array *open, int64_t now_ns, cw_exposition *exposition)
{
    cw_array_sort(open, sizeof(cw_listed_incident), by_cost);
    size_t shown = open->count < MOST_INCIDENTS ? open->count : MOST_INCIDENTS, culprits = 0;
    for (size_t i = 0; i < shown; i++)
        culprits += expose_incident(CW_AT(open, cw_listed_incident, i), now_ns, exposition);
    cw_expose_omitted(exposition, "incidents", open->count - shown);
    cw_expose_omitted(exposition, "culprits", culprits);
}
