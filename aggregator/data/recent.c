#include "aggregator/data/recent.h"

#include <math.h>

#include "aggregator/analysis/bandwidth.h"
#include "aggregator/analysis/pace.h"
#include "aggregator/data/rollups.h"
#include "aggregator/data/select.h"
#include "aggregator/data/status.h"
#include "common/clock.h"

#define RECENT_NS (60 * CW_SECOND) /* Where no steps are marked. */

enum {
    RECENT_STEPS = 10,
    SAMPLED_BANDS = 8,
    SAMPLED_PROCESSES = 16,
};

static cw_error *add_bounds(void *bounds, const cw_rollup *rollup)
{
    cw_bounds_merge(bounds, &rollup->bounds);
    return NULL;
}

typedef struct {
    cw_pace *pace;
    cw_filter filter;
    const cw_catalog *catalog;
} pacer;

static cw_error *add_rank(void *context, cw_array *rows)
{
    pacer *p = context;
    cw_pace_add_steps(p->pace, rows, &p->filter, p->catalog);
    return NULL;
}

static cw_error *add_steps(cw_dataset *dataset, int64_t band, int64_t last_step, cw_pace *pace)
{
    pacer p = {pace, cw_everything, &dataset->catalog};
    p.filter.first_step = cw_minus(last_step, RECENT_STEPS);
    p.filter.last_step = last_step;
    return cw_select_band_steps(dataset, band, &p.filter, add_rank, &p);
}

/* All of it, so that no raw events are read. */
static cw_error *add_window(void *summary, const cw_rollup *window)
{
    if (!window->block_size)
        return NULL;
    return cw_summary_add_block(summary, window->block, window->block_size, &cw_everything);
}

static cw_error *add_seconds(cw_dataset *dataset, int64_t band, int64_t last_ns, bool exact,
                             cw_pace *pace)
{
    cw_filter filter = cw_everything;
    filter.since_ns = cw_minus(last_ns, RECENT_NS);
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_RANKS);
    cw_error *error =
        exact ? cw_select_band(dataset, band, &filter, &summary)
              : cw_rollups_walk(dataset, band, &filter, CW_WALK_WINDOWS, add_window, &summary);
    CW_EACH (const cw_activity, activity, &summary.ranks.items)
        cw_pace_add_whole(pace, activity, &dataset->catalog);
    cw_summary_free(&summary);
    return error;
}

static cw_error *add_band(cw_dataset *dataset, int64_t band, bool exact, cw_pace *pace,
                          int64_t *step)
{
    cw_bounds bounds = cw_no_bounds;
    CW_TRY(cw_rollups_walk(dataset, band, &cw_everything, CW_WALK_COARSEST, add_bounds, &bounds));
    *step = cw_max(*step, bounds.last_step);
    return bounds.last_step == CW_NULL ? add_seconds(dataset, band, bounds.last_ns, exact, pace)
                                       : add_steps(dataset, band, bounds.last_step, pace);
}

/* Waits are summed over operations, which may overlap each other and the rank's computing. */
static double waiting_share(const cw_pace *pace)
{
    double sum = 0, count = 0;
    CW_EACH (const cw_rank_pace, rank, &pace->ranks.items) {
        const double *of = rank->of;
        if (isnan(of[CW_PACE_WAIT]) || !(of[CW_PACE_TIME] > 0))
            continue;
        double held_up_ns = fmin(of[CW_PACE_EXPOSED], of[CW_PACE_COMMUNICATION]);
        sum += fmin(1, fmin(of[CW_PACE_WAIT], held_up_ns) / of[CW_PACE_TIME]);
        count++;
    }
    return count ? sum / count : NAN;
}

static double share_of(const cw_pace *pace, cw_pace_figure figure)
{
    double sum = 0, count = 0;
    CW_EACH (const cw_rank_pace, rank, &pace->ranks.items) {
        if (isnan(rank->of[figure]) || !(rank->of[CW_PACE_TIME] > 0))
            continue;
        sum += fmin(1, rank->of[figure] / rank->of[CW_PACE_TIME]);
        count++;
    }
    return count ? sum / count : NAN;
}

static void sample_bands(const cw_dataset *dataset, cw_array *bands)
{
    cw_dataset_list_bands(dataset, CW_NULL, bands);
    size_t sampled = bands->count < SAMPLED_BANDS ? bands->count : SAMPLED_BANDS;
    for (size_t i = 0; i < sampled; i++)
        *CW_AT(bands, int64_t, i) = *CW_AT(bands, int64_t, i * bands->count / sampled);
    bands->count = sampled;
}

cw_error *cw_recent_read(cw_dataset *dataset, bool exact, cw_recent *recent)
{
    cw_array bands = {0};
    sample_bands(dataset, &bands);
    cw_pace pace;
    cw_pace_init(&pace);
    cw_error *error = NULL;
    recent->step = CW_NULL;
    for (size_t i = 0; i < bands.count && !error; i++)
        error = add_band(dataset, *CW_AT(&bands, int64_t, i), exact, &pace, &recent->step);
    cw_map_sort(&pace.ranks); /* A sum of reals depends on its order. */
    recent->step_ns = cw_pace_spread(&pace).median_ns;
    recent->waiting_share = waiting_share(&pace);
    recent->communication_share = share_of(&pace, CW_PACE_COMMUNICATION);
    recent->exposed_share = share_of(&pace, CW_PACE_EXPOSED);
    cw_pace_free(&pace);
    cw_array_free(&bands);
    return error;
}

typedef struct {
    cw_map *types, *links;
} flows;

static void add_flow(cw_map *map, cw_symbol kind, int64_t bytes, int64_t time_ns)
{
    if (bytes <= 0 || time_ns <= 0)
        return;
    cw_flow *flow = cw_map_insert(map, &kind, NULL);
    flow->bytes += (double)bytes;
    flow->time_ns += (double)time_ns;
}

/* Window by window, since a total counts only if each of its operations has a transit time, and
 * in the latest window some member has often not reported yet. */
static cw_error *add_window_flows(void *context, const cw_rollup *window)
{
    const flows *f = context;
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_OPS | CW_WANT_LINKS);
    cw_error *error = add_window(&summary, window);
    CW_EACH (const cw_op_total, total, &summary.ops.items) {
        if (total->unsplit_ns <= 0 && total->untimed <= 0)
            add_flow(f->types, total->type, total->bytes, total->transit_ns);
    }
    cw_map loads = CW_MAP(cw_link_load, 2);
    cw_add_link_loads(&summary.links.items, &(cw_references){0}, false, &loads);
    CW_EACH (const cw_link_load, load, &loads.items)
        add_flow(f->links, load->link, load->timed_bytes, load->time_ns);
    cw_map_free(&loads);
    cw_summary_free(&summary);
    return error;
}

static cw_error *add_band_flows(cw_dataset *dataset, int64_t band, flows *f)
{
    cw_bounds bounds = cw_no_bounds;
    CW_TRY(cw_rollups_walk(dataset, band, &cw_everything, CW_WALK_COARSEST, add_bounds, &bounds));
    cw_filter filter = cw_everything;
    filter.since_ns = cw_minus(bounds.last_ns, RECENT_NS);
    return cw_rollups_walk(dataset, band, &filter, CW_WALK_WINDOWS, add_window_flows, f);
}

cw_error *cw_recent_flows(cw_dataset *dataset, cw_map *types, cw_map *links)
{
    cw_array bands = {0};
    sample_bands(dataset, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++)
        error = add_band_flows(dataset, *CW_AT(&bands, int64_t, i), &(flows){types, links});
    cw_array_free(&bands);
    return error;
}

typedef struct {
    int64_t arrived_ns;
    int seen;
} hearing;

/* Snapshots lie in the order of their sources' random ids, so the first are a fair sample. */
static cw_error *hear(void *context, const cw_snapshot *snapshot)
{
    hearing *heard = context;
    heard->arrived_ns = cw_max(heard->arrived_ns, snapshot->arrived_ns);
    return ++heard->seen < SAMPLED_PROCESSES ? NULL : cw_error_new(CW_FAILED, "that is enough");
}

cw_error *cw_recent_heard(cw_reader *reader, int64_t attempt, int64_t *arrived_ns)
{
    hearing heard = {CW_NULL, 0};
    cw_error *error =
        cw_status_scan(&(cw_dataset){.reader = reader, .attempt = attempt}, hear, &heard);
    *arrived_ns = heard.arrived_ns;
    if (heard.seen < SAMPLED_PROCESSES)
        return error;
    cw_error_free(error);
    return NULL;
}
