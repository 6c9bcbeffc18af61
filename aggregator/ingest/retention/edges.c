#include "aggregator/ingest/retention/edges.h"

#include "aggregator/analysis/grid.h"
#include "aggregator/data/counter_pages.h"
#include "aggregator/data/rollups.h"
#include "aggregator/ingest/retention/cases.h"
#include "common/clock.h"

enum {
    TAIL_SLICES = 9, /* What the analysis of stalls mostly reads before the newest. */
    STEP_SLICES = 256,
    STEP_BYTES = 16 << 20,
};

/* The first slice whose raw events the analysis still needs. */
static cw_error *find_bound(const cw_trimming *t, int64_t *bound)
{
    *bound = INT64_MAX;
    if (t->is_over)
        return NULL;
    const cw_filing *filing = t->filing;
    cw_range current = cw_slices_of_window(filing->data.holding.is.current_slice,
                                           &filing->data.catalog.wide.items);
    int64_t tail = cw_minus(current.first, TAIL_SLICES);
    CW_TRY(cw_diagnosis_first_needed(&filing->data, tail, bound));
    *bound = tail < *bound ? tail : *bound;
    CW_EACH (const cw_dirty_node, node, &filing->dirty.nodes.items) {
        if (node->level == 0 && !node->is_clean && node->index < *bound)
            *bound = node->index;
    }
    return NULL;
}

/* Where an edge goes when the slice passes it. After the last records it passes everything. */
static cw_error *step_over(const cw_trimming *t, cw_arrival *arrival, int64_t *edge)
{
    const cw_dataset *data = &t->filing->data;
    *edge = arrival->slice + 1;
    CW_TRY(cw_arrival_next(data->reader, data->attempt, *edge, arrival));
    if (arrival->slice == CW_NULL && t->is_over)
        *edge = data->holding.is.last_slice + 1;
    return NULL;
}

static cw_error *pass_raw(cw_trimming *t, const cw_array *wanted, cw_range slices, int64_t *bytes)
{
    cw_holding *holding = &t->filing->data.holding;
    cw_array inside = {0}, outside = {0}, fresh = {0};
    cw_ranges_split(wanted, slices, &inside, &outside);
    cw_error *error = NULL;
    for (size_t i = 0; i < inside.count + outside.count && !error; i++) {
        int64_t more = 0;
        if (i < inside.count) {
            cw_range kept = *CW_AT(&inside, cw_range, i);
            cw_ranges_add(&holding->kept, kept, &fresh);
            error = cw_trimming_weigh_chunks(t, kept, &more);
            holding->is.kept_chunk_bytes += more;
        } else {
            error =
                cw_trimming_remove_chunks(t, *CW_AT(&outside, cw_range, i - inside.count), &more);
        }
        *bytes += more;
    }
    cw_array_free(&inside);
    cw_array_free(&outside);
    cw_array_free(&fresh);
    holding->is.raw_from = slices.end;
    holding->is.needs_sweep = 1;
    return error;
}

static cw_error *move_raw_edge(cw_trimming *t, cw_cut_off cut_off, const cw_array *wanted,
                               cw_arrival *next, bool *is_held_up)
{
    cw_held *held = &t->filing->data.holding.is;
    int64_t bound, bytes = 0;
    CW_TRY(find_bound(t, &bound));
    *is_held_up = next->slice >= bound;
    for (int count = 0; next->slice != CW_NULL && next->slice < bound &&
                        next->arrived_ns <= cut_off.arrived_by_ns && count < STEP_SLICES &&
                        bytes < cw_min(cut_off.bytes, STEP_BYTES);
         count++) {
        int64_t edge;
        CW_TRY(step_over(t, next, &edge));
        CW_TRY(pass_raw(t, wanted, (cw_range){held->raw_from, edge}, &bytes));
    }
    return *is_held_up ? NULL
                       : cw_diagnosis_trim(&t->filing->diagnosis, &t->filing->data, t->write);
}

cw_error *cw_expire_raw(cw_trimming *trimming, cw_cut_off cut_off, bool *is_held_up)
{
    cw_dataset *data = &trimming->filing->data;
    cw_arrival next;
    *is_held_up = false;
    CW_TRY(cw_arrival_next(data->reader, data->attempt, data->holding.is.raw_from, &next));
    if (next.slice != CW_NULL && next.arrived_ns <= cut_off.arrived_by_ns) {
        cw_array wanted = {0};
        cw_error *error = cw_cases_list_wanted(trimming, &wanted);
        if (!error)
            error = move_raw_edge(trimming, cut_off, &wanted, &next, is_held_up);
        cw_array_free(&wanted);
        CW_TRY(error);
    }
    data->holding.is.since_ns[CW_CLASS_RAW] = next.arrived_ns;
    return cw_trimming_commit(trimming);
}

/* In a commit for each run of slices that are not kept. */
static cw_error *move_rollup_edge(cw_trimming *t, int64_t edge)
{
    cw_dataset *data = &t->filing->data;
    cw_held *held = &data->holding.is;
    cw_range slices = {held->rollups_from, edge};
    cw_array runs = {0};
    cw_ranges_split(&data->holding.kept, slices, NULL, &runs);
    cw_error *error = NULL;
    for (size_t i = 0; i < runs.count && !error; i++) {
        cw_range run = *CW_AT(&runs, cw_range, i);
        held->rollups_from = run.end;
        error = cw_trimming_remove_summaries(t, run);
        if (!error)
            error = cw_trimming_commit(t);
    }
    cw_array_free(&runs);
    CW_TRY(error);
    held->rollups_from = edge;
    cw_key arrivals = CW_KEY(CW_KEY_ARRIVAL, data->attempt);
    return cw_weigh(data->reader, cw_keys_between(arrivals, 1, slices.first, edge - 1), t->write,
                    &t->freed[CW_FAMILY_ROLLUPS]);
}

static int64_t stretch_start(int64_t slice)
{
    return slice & ~(int64_t)(CW_THIN_SLICES - 1);
}

/* As many slices as hold `bytes` of summaries, going by their mean. */
static int64_t slices_for(const cw_held *held, int64_t first, int64_t bytes)
{
    int64_t mean = cw_max(1, held->summary_bytes / (held->last_slice - first + 1));
    return cw_min(cw_min(bytes, STEP_BYTES) / mean + 1, STEP_SLICES);
}

/* The history of counters goes with the rollups, by its own times of arrival. */
static cw_error *expire_counters(cw_trimming *t, cw_cut_off cut_off)
{
    cw_dataset *data = &t->filing->data;
    cw_held *held = &data->holding.is;
    int64_t before = held->summary_bytes, oldest_ns;
    CW_TRY(cw_counters_expire(data, cut_off.arrived_by_ns, cw_min(cut_off.bytes, STEP_BYTES),
                              t->write, &oldest_ns));
    t->freed[CW_FAMILY_ROLLUPS] += before - held->summary_bytes;
    held->since_ns[CW_CLASS_ROLLUPS] = cw_min(held->since_ns[CW_CLASS_ROLLUPS], oldest_ns);
    return NULL;
}

cw_error *cw_expire_rollups(cw_trimming *trimming, cw_cut_off cut_off, bool *is_held_up)
{
    cw_dataset *data = &trimming->filing->data;
    cw_held *held = &data->holding.is;
    cw_arrival next;
    *is_held_up = false;
    CW_TRY(cw_arrival_next(data->reader, data->attempt, held->rollups_from, &next));
    if (next.slice != CW_NULL && next.slice >= held->raw_from)
        CW_TRY(
            cw_expire_raw(trimming, (cw_cut_off){cut_off.arrived_by_ns, STEP_BYTES}, is_held_up));
    int64_t edge = held->rollups_from;
    for (int64_t left = next.slice == CW_NULL ? 0 : slices_for(held, next.slice, cut_off.bytes);
         left && next.slice != CW_NULL && next.slice < held->raw_from &&
         next.arrived_ns <= cut_off.arrived_by_ns;
         left--)
        CW_TRY(step_over(trimming, &next, &edge));
    /* A thin rollup goes whole or not at all. */
    if (edge > held->rollups_from && edge < held->thinned_to) {
        edge = stretch_start(edge + CW_THIN_SLICES - 1);
        CW_TRY(cw_arrival_next(data->reader, data->attempt, edge, &next));
    }
    if (edge > held->rollups_from)
        CW_TRY(move_rollup_edge(trimming, cw_min(edge, held->raw_from)));
    /* Without records, it is as old as its last sign of life. */
    bool is_due = held->heard_ns <= cut_off.arrived_by_ns;
    *is_held_up |= next.slice == CW_NULL && is_due && !trimming->is_over;
    held->since_ns[CW_CLASS_ROLLUPS] = next.slice != CW_NULL         ? next.arrived_ns
                                       : is_due && trimming->is_over ? CW_NULL
                                                                     : held->heard_ns;
    CW_TRY(expire_counters(trimming, cut_off));
    return cw_trimming_commit(trimming);
}

bool cw_can_thin_rollups(const cw_held *held)
{
    return stretch_start(held->raw_from) > cw_max(held->thinned_to, held->rollups_from);
}

static bool awaits_merging(const cw_filing *filing, int64_t end)
{
    CW_EACH (const cw_dirty_node, node, &filing->dirty.nodes.items) {
        if (!node->is_clean && node->level <= CW_THIN_LEVEL &&
            node->index < end >> node->level * CW_LEVEL_BITS)
            return true;
    }
    return false;
}

static cw_error *thin_stretch(cw_trimming *t, int64_t slice)
{
    cw_dataset *data = &t->filing->data;
    int64_t before = data->holding.is.summary_bytes;
    cw_array bands = {0};
    cw_dataset_list_bands(data, CW_NULL, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++)
        error = cw_rollups_thin(data, *CW_AT(&bands, int64_t, i), slice, t->write);
    cw_array_free(&bands);
    t->freed[CW_FAMILY_ROLLUPS] += before - data->holding.is.summary_bytes;
    return error;
}

cw_error *cw_thin_rollups(cw_trimming *trimming, cw_cut_off cut_off, int64_t *next_ns)
{
    cw_dataset *data = &trimming->filing->data;
    cw_held *held = &data->holding.is;
    cw_arrival next;
    *next_ns = CW_NULL;
    CW_TRY(cw_arrival_next(data->reader, data->attempt,
                           cw_max(held->thinned_to, held->rollups_from), &next));
    cw_range slices = {stretch_start(next.slice), stretch_start(next.slice) + CW_THIN_SLICES};
    if (next.slice == CW_NULL || slices.end > held->raw_from) {
        held->thinned_to = stretch_start(held->raw_from);
        return cw_trimming_commit(trimming);
    }
    if (awaits_merging(trimming->filing, slices.end))
        return NULL;
    *next_ns = next.arrived_ns;
    if (next.arrived_ns > cut_off.arrived_by_ns)
        return NULL;
    if (slices.first >= held->rollups_from && !cw_ranges_meet(&data->holding.kept, slices))
        CW_TRY(thin_stretch(trimming, slices.first));
    held->thinned_to = slices.end;
    return cw_trimming_commit(trimming);
}

/* Numbers rise with time, so a space's first page that is still needed ends the work on it. */
static void sweep_page(cw_trimming *t, cw_sweep *sweep, const cw_stored_page *page)
{
    cw_dataset *data = &t->filing->data;
    cw_held *held = &data->holding.is;
    sweep->next = page->key;
    if (page->last_slice == CW_NULL || page->last_slice >= held->raw_from) {
        sweep->next.page = INT64_MAX;
    } else if (cw_ranges_meet(&data->holding.kept,
                              (cw_range){page->first_slice, page->last_slice + 1})) {
        sweep->kept_bytes += page->bytes;
        sweep->next.page++;
    } else {
        cw_match_cache_delete(&data->matches, page, t->write);
        held->match_bytes -= page->bytes;
        t->freed[CW_FAMILY_MATCHES] += page->bytes;
        sweep->next.page++;
    }
}

cw_error *cw_sweep_matches(cw_trimming *trimming, cw_sweep *sweep, int64_t deadline_ns)
{
    cw_dataset *data = &trimming->filing->data;
    if (!sweep->has_begun)
        *sweep = (cw_sweep){true, {INT64_MIN, INT64_MIN, INT64_MIN}};
    cw_stored_page page;
    do {
        CW_TRY(cw_match_cache_next_stored(&data->matches, sweep->next, &page));
        if (page.leaf_count)
            sweep_page(trimming, sweep, &page);
    } while (page.leaf_count && cw_monotonic_ns() < deadline_ns);
    if (!page.leaf_count) {
        data->holding.is.kept_match_bytes = sweep->kept_bytes;
        data->holding.is.needs_sweep = 0;
        *sweep = (cw_sweep){0};
    }
    cw_match_cache_free(&data->matches);
    return cw_trimming_commit(trimming);
}
