#include "aggregator/ingest/retention/cases.h"

#include "aggregator/analysis/grid.h"
#include "aggregator/data/incident_notes.h"
#include "aggregator/data/incidents.h"
#include "common/clock.h"

/* On each side of an incident's onset and of its opening. A stall's times may be on any rank's
 * clock, which may be a minute off. */
#define ROUND_SLOWNESS_NS (30 * CW_SECOND)
#define ROUND_STALL_NS (90 * CW_SECOND)
#define ROUND_AT_MOST_NS (600 * CW_SECOND)

enum {
    ROUND_STEPS = 3,
    STEP_INCIDENTS = 16,
};

typedef struct {
    int64_t id;
    cw_incident_facts facts; /* Without its text. */
    cw_incident_note note;
} noted_case;

static int oldest_first(const void *left, const void *right)
{
    const noted_case *a = left, *b = right;
    return a->note.arrived_ns != b->note.arrived_ns
               ? cw_compare(a->note.arrived_ns, b->note.arrived_ns)
               : cw_compare(a->facts.opened_ns, b->facts.opened_ns);
}

/* Makes `cases` a map of noted_case, to be freed even if this fails. */
static cw_error *load_cases(const cw_dataset *data, cw_map *cases)
{
    *cases = CW_MAP(noted_case, 1);
    cw_array incidents = {0};
    cw_error *error = cw_incidents_load(data->reader, data->attempt, &incidents);
    for (size_t i = 0; i < incidents.count && !error; i++) {
        const cw_incident_facts *facts = &CW_AT(&incidents, cw_incident, i)->facts;
        noted_case *each = cw_map_insert(cases, &facts->id, NULL);
        each->facts = *facts;
        error = cw_incident_note_load(data, facts->id, &each->note);
    }
    cw_incidents_free(&incidents);
    return error;
}

static int64_t margin_of(const cw_incident_facts *facts)
{
    if (cw_incident_kind_stops(facts->kind))
        return ROUND_STALL_NS;
    int64_t steps = cw_max(0, cw_minus(facts->opened_step, facts->onset_step));
    int64_t step_ns = cw_max(0, cw_minus(facts->opened_ns, facts->onset_ns)) / cw_sum(steps, 1);
    return cw_max(ROUND_SLOWNESS_NS, ROUND_STEPS * cw_min(step_ns, ROUND_AT_MOST_NS / ROUND_STEPS));
}

/* The earliest and the latest base by which an incident's time may have been filed. A live job's
 * ranks began together, so the lowest speaks for all; files may begin anywhere. */
static cw_range bases_of(const cw_trimming *t)
{
    cw_range bases = {CW_NULL, CW_NULL};
    const cw_rank *lowest = NULL;
    CW_EACH (const cw_rank, rank, &t->filing->data.catalog.ranks.items) {
        if (rank->op_origin == CW_NULL || rank->base_ns == CW_NULL)
            continue;
        lowest = lowest && lowest->rank < rank->rank ? lowest : rank;
        bases = (cw_range){cw_min(bases.first, rank->base_ns), cw_max(bases.end, rank->base_ns)};
    }
    return lowest && t->attempt->is_live ? (cw_range){lowest->base_ns, lowest->base_ns} : bases;
}

static void list_wanted(const cw_trimming *t, const cw_map *cases, cw_array *wanted)
{
    cw_range bases = bases_of(t);
    const cw_array *wide = &t->filing->data.catalog.wide.items;
    cw_array fresh = {0};
    CW_EACH (const noted_case, each, &cases->items) {
        int64_t moments[] = {each->facts.onset_ns, each->facts.opened_ns};
        int64_t margin = (margin_of(&each->facts) >> CW_SLICE_BITS) + 1;
        for (size_t i = 0; i < 2 && !each->note.is_stripped; i++) {
            if (moments[i] == CW_NULL || bases.first == CW_NULL)
                continue;
            int64_t first = (cw_minus(moments[i], bases.end) >> CW_SLICE_BITS) - margin;
            int64_t last = (cw_minus(moments[i], bases.first) >> CW_SLICE_BITS) + margin;
            cw_ranges_add(wanted, (cw_range){first, cw_widened(last, wide) + 1}, &fresh);
        }
    }
    cw_array_free(&fresh);
}

cw_error *cw_cases_list_wanted(const cw_trimming *trimming, cw_array *wanted)
{
    cw_map cases;
    cw_error *error = load_cases(&trimming->filing->data, &cases);
    list_wanted(trimming, &cases, wanted);
    cw_map_free(&cases);
    return error;
}

static cw_error *release_run(cw_trimming *t, cw_range slices)
{
    cw_holding *holding = &t->filing->data.holding;
    cw_array rest = {0}, released = {&slices, 1, 1};
    CW_EACH (const cw_range, kept, &holding->kept)
        cw_ranges_split(&released, *kept, NULL, &rest);
    cw_array_free(&holding->kept);
    holding->kept = rest;

    int64_t bytes;
    CW_TRY(cw_trimming_remove_chunks(t, slices, &bytes));
    /* Until the next sweep counts them, matches are taken to go in proportion. */
    double share = (double)bytes / (double)cw_max(1, holding->is.kept_chunk_bytes);
    holding->is.kept_match_bytes -= (int64_t)(share * (double)holding->is.kept_match_bytes);
    holding->is.kept_chunk_bytes -= bytes;
    slices.end = slices.end < holding->is.rollups_from ? slices.end : holding->is.rollups_from;
    if (slices.first < slices.end)
        CW_TRY(cw_trimming_remove_summaries(t, slices));
    return cw_trimming_commit(t);
}

static cw_error *release_unwanted(cw_trimming *t, const cw_map *cases)
{
    cw_array wanted = {0}, unwanted = {0};
    list_wanted(t, cases, &wanted);
    CW_EACH (const cw_range, kept, &t->filing->data.holding.kept)
        cw_ranges_split(&wanted, *kept, NULL, &unwanted);
    cw_error *error = NULL;
    for (size_t i = 0; i < unwanted.count && !error; i++)
        error = release_run(t, *CW_AT(&unwanted, cw_range, i));
    cw_array_free(&wanted);
    cw_array_free(&unwanted);
    return error;
}

typedef struct {
    const cw_map *cases;
    cw_write *write;
} note_sweep;

static cw_error *remove_orphan(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    const note_sweep *sweep = context;
    if (!cw_map_find(sweep->cases, &key->part[1]))
        cw_write_delete(sweep->write, *key);
    return NULL;
}

static cw_error *review(cw_trimming *t, cw_map *cases)
{
    cw_dataset *data = &t->filing->data;
    cw_held *held = &data->holding.is;
    held->since_ns[CW_CLASS_INCIDENTS] = CW_NULL;
    CW_EACH (noted_case, each, &cases->items) {
        cw_incident_note *note = &each->note;
        bool goes_on = each->facts.closed_ns == CW_NULL && note->arrived_ns != held->heard_ns;
        if (note->arrived_ns == CW_NULL || goes_on) {
            note->arrived_ns = held->heard_ns;
            cw_incident_note_put(data->attempt, each->id, note, t->write);
        }
        held->since_ns[CW_CLASS_INCIDENTS] =
            cw_min(held->since_ns[CW_CLASS_INCIDENTS], note->arrived_ns);
    }
    CW_TRY(cw_scan(data->reader, cw_keys_under(CW_KEY(CW_KEY_INCIDENT_NOTE, data->attempt), 1),
                   remove_orphan, &(note_sweep){cases, t->write}));
    held->incident_bytes = 0;
    CW_TRY(cw_weigh(data->reader, cw_keys_under(CW_KEY(CW_KEY_INCIDENT, data->attempt), 1), NULL,
                    &held->incident_bytes));
    CW_TRY(release_unwanted(t, cases));
    return cw_trimming_commit(t);
}

cw_error *cw_cases_review(cw_trimming *trimming)
{
    cw_map cases;
    cw_error *error = load_cases(&trimming->filing->data, &cases);
    if (!error)
        error = review(trimming, &cases);
    cw_map_free(&cases);
    return error;
}

static cw_error *remove_case(cw_trimming *t, noted_case *each)
{
    cw_dataset *data = &t->filing->data;
    cw_key key = CW_KEY(CW_KEY_INCIDENT, data->attempt, each->id);
    int64_t bytes = 0;
    CW_TRY(cw_weigh(data->reader, (cw_key_range){key, key}, t->write, &bytes));
    t->freed[CW_FAMILY_INCIDENTS] += bytes;
    data->holding.is.incident_bytes -= bytes;
    data->holding.is.expired_incidents++;
    data->holding.is.expired_stops += cw_incident_kind_stops(each->facts.kind);
    return NULL;
}

static cw_error *expire(cw_trimming *t, cw_map *cases, cw_cut_off cut_off, bool only_raw,
                        int64_t *next_ns)
{
    const cw_dataset *data = &t->filing->data;
    int64_t goal = cw_held_bytes(&data->holding.is, CW_CLASS_INCIDENTS) - cut_off.bytes;
    int left = STEP_INCIDENTS;
    cw_array_sort(&cases->items, sizeof(noted_case), oldest_first);
    *next_ns = CW_NULL;
    CW_EACH (noted_case, each, &cases->items) {
        bool goes_on = each->facts.closed_ns == CW_NULL && !t->is_over;
        if (each->note.arrived_ns == CW_NULL ||
            (only_raw ? each->note.is_stripped || !data->holding.kept.count : goes_on))
            continue;
        if (!left-- || each->note.arrived_ns > cut_off.arrived_by_ns ||
            cw_held_bytes(&data->holding.is, CW_CLASS_INCIDENTS) <= goal) {
            *next_ns = each->note.arrived_ns;
            break;
        }
        each->note.is_stripped = true;
        if (only_raw)
            cw_incident_note_put(data->attempt, each->id, &each->note, t->write);
        else
            CW_TRY(remove_case(t, each));
        CW_TRY(release_unwanted(t, cases));
    }
    return cw_trimming_commit(t);
}

cw_error *cw_cases_expire(cw_trimming *trimming, cw_cut_off cut_off, bool only_raw,
                          int64_t *next_ns)
{
    cw_map cases;
    cw_error *error = load_cases(&trimming->filing->data, &cases);
    if (!error)
        error = expire(trimming, &cases, cut_off, only_raw, next_ns);
    cw_map_free(&cases);
    return error ? error : cw_cases_review(trimming);
}
