#include "aggregator/data/select.h"

#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/lanes.h"
#include "aggregator/analysis/step_vector.h"

typedef struct {
    cw_dataset *dataset;
    const cw_filter *filter;
    uint32_t ranks;
    cw_summary *summary;
    const cw_op_visitor *visitor;  /* May be NULL. */
    cw_carry carry;                /* Between windows, when they are all analysed afresh, */
    int64_t touched[2];            /* and the first and last of those. */
    cw_step_vectors vectors;       /* Their rows are not yet in the summary. */
    const cw_array *sampled_steps; /* cw_range; NULL for all. */
} selection;

/* Analyses one window with `s->carry`, and leaves there what it carries on. */
static cw_error *analyse(selection *s, int64_t band, int64_t slice)
{
    cw_carry out = {0};
    cw_window window = {.filter = s->filter,
                        .band = band,
                        .slice = slice,
                        .carried_in = &s->carry,
                        .carried_out = &out,
                        .summary = s->summary};
    if (s->visitor) {
        window.visit = s->visitor->op;
        window.visit_record = s->visitor->record;
        window.visitor = s->visitor->context;
    }
    cw_error *error = cw_chunks_analyse(s->dataset, window, s->ranks);
    cw_carry_free(&s->carry);
    s->carry = out;
    if (!error && s->visitor && s->visitor->window_done)
        error = s->visitor->window_done(s->visitor->context);
    return error;
}

static cw_error *load_carry(selection *s, int64_t band, int64_t slice)
{
    cw_array bytes = {0};
    cw_carry_free(&s->carry);
    cw_error *error = cw_rollups_read_carry(s->dataset, band, slice, &bytes);
    if (!error)
        error = cw_carry_decode(bytes.items, bytes.count, &s->carry);
    cw_array_free(&bytes);
    return error;
}

static bool has_raw(const selection *s, int64_t slice)
{
    return cw_holding_has_raw(&s->dataset->holding, slice);
}

/* Whether nothing that it stands for has expired. */
static bool is_intact(const selection *s, const cw_rollup *rollup)
{
    return cw_rollup_slices(rollup).first >= s->dataset->holding.is.raw_from;
}

static void note_summarised(const selection *s, const cw_rollup *rollup)
{
    s->dataset->shortfall.is_summarised |= !has_raw(s, cw_rollup_slices(rollup).first);
}

static cw_error *empty_vectors(selection *s, int64_t band)
{
    cw_array rows = {0};
    cw_error *error = NULL;
    for (int64_t place = 0; place < CW_BAND_RANKS && !error; place++) {
        rows.count = 0;
        if (s->ranks >> place & 1)
            error =
                cw_step_vectors_read(&s->vectors, band * CW_BAND_RANKS + place, s->filter, &rows);
        CW_EACH (const cw_activity, row, &rows)
            cw_summary_add_activity(s->summary, row);
    }
    cw_array_free(&rows);
    cw_step_vectors_free(&s->vectors);
    return error;
}

static bool is_cut_in_time(const selection *s, const cw_rollup *window)
{
    cw_filter by_time = *s->filter;
    by_time.first_step = by_time.last_step = CW_NULL;
    return cw_filter_relate(&by_time, &window->bounds) == CW_ACROSS;
}

/* Gives what a window or a thin rollup can in place of raw events, and notes what it cannot. */
static cw_error *add_expired(selection *s, const cw_rollup *window)
{
    cw_shortfall *shortfall = &s->dataset->shortfall;
    int wanted = s->summary->wanted, given = wanted;
    if (s->filter->name != CW_NULL || s->filter->seq != CW_NULL)
        given = 0;
    else if (cw_filter_picks_calls(s->filter))
        given &= ~(CW_WANT_RANKS | CW_WANT_STEPS);
    if (!window->block_size)
        given &= CW_WANT_STEPS;
    if (!given || given != wanted) {
        shortfall->is_omitted = true;
        cw_bounds_merge(&shortfall->omitted, &window->bounds);
    }
    if (!given)
        return NULL;
    shortfall->is_summarised = true;
    if (wanted == CW_WANT_RANKS && !is_cut_in_time(s, window))
        return cw_rollups_read_steps(s->dataset, window, &s->vectors);
    if (window->relation == CW_ACROSS) {
        shortfall->is_widened = true;
        cw_bounds_merge(&shortfall->widened, &window->bounds);
    }
    if (given == CW_WANT_STEPS)
        return cw_rollups_read_steps(s->dataset, window, &s->vectors);
    s->summary->wanted = given;
    cw_error *error =
        cw_summary_add_block(s->summary, window->block, window->block_size, s->filter);
    s->summary->wanted = wanted;
    return error;
}

static cw_error *add_raw(void *context, const cw_rollup *window)
{
    if (window->level || !has_raw(context, window->index))
        return add_expired(context, window);
    CW_TRY(load_carry(context, window->band, window->index));
    return analyse(context, window->band, window->index);
}

static bool lists_number(const cw_summary *summary, const cw_filter *filter)
{
    CW_EACH (const cw_numbers, numbers, &summary->numbers.items) {
        if (numbers->first_seq <= filter->seq && filter->seq <= numbers->last_seq)
            return true;
    }
    return false;
}

static bool lists_long_op(const cw_summary *summary, uint32_t ranks, int64_t least_ns)
{
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        if (total->longest_ns >= least_ns && ranks >> total->rank % CW_BAND_RANKS & 1)
            return true;
    }
    return false;
}

/* Whether its totals rule out that it has any of the operations that are looked for. */
static cw_error *ask_if_barren(const selection *s, const cw_rollup *rollup, bool *is_barren)
{
    int64_t least_ns = s->visitor ? s->visitor->least_ns : 0;
    int wanted = (s->filter->seq != CW_NULL ? CW_WANT_NUMBERS : 0) | (least_ns ? CW_WANT_OPS : 0);
    *is_barren = false;
    if (!wanted || !is_intact(s, rollup) || (s->visitor && s->visitor->record))
        return NULL;
    cw_summary totals;
    cw_summary_init(&totals, wanted);
    cw_error *error = cw_summary_add_block(&totals, rollup->block, rollup->block_size, s->filter);
    *is_barren = (wanted & CW_WANT_NUMBERS && !lists_number(&totals, s->filter)) ||
                 (wanted & CW_WANT_OPS && !lists_long_op(&totals, s->ranks, least_ns));
    cw_summary_free(&totals);
    return error;
}

static cw_error *sift_raw(void *context, const cw_rollup *rollup)
{
    selection *s = context;
    bool is_barren;
    CW_TRY(ask_if_barren(s, rollup, &is_barren));
    if (is_barren)
        return NULL;
    return rollup->level ? cw_rollups_open(s->dataset, rollup, s->filter, sift_raw, s)
                         : add_raw(s, rollup);
}

static cw_error *add_rollup(void *context, const cw_rollup *rollup)
{
    selection *s = context;
    if (rollup->relation == CW_ACROSS)
        return add_raw(s, rollup);
    note_summarised(s, rollup);
    return cw_summary_add_block(s->summary, rollup->block, rollup->block_size, s->filter);
}

static cw_error *add_steps(void *context, const cw_rollup *window)
{
    selection *s = context;
    cw_range steps = {window->bounds.first_step, cw_sum(window->bounds.last_step, 1)};
    if (s->sampled_steps && !cw_ranges_meet(s->sampled_steps, steps))
        return NULL;
    if (window->level && s->sampled_steps)
        return cw_rollups_open_steps(s->dataset, window, s->filter, s->sampled_steps, add_steps, s);
    if (window->level && (window->relation != CW_INSIDE || !is_intact(s, window)))
        return cw_rollups_open(s->dataset, window, s->filter, add_steps, s);
    /* The vector has a row for each step, so only an edge in time needs raw events. */
    note_summarised(s, window);
    return is_cut_in_time(s, window) ? add_raw(s, window)
                                     : cw_rollups_read_steps(s->dataset, window, &s->vectors);
}

static cw_error *note_touched(void *context, const cw_rollup *window)
{
    selection *s = context;
    if (!has_raw(s, window->index))
        return add_expired(s, window);
    s->touched[0] = cw_min(s->touched[0], window->index);
    s->touched[1] = window->index;
    return NULL;
}

static bool carries_picked_op(const selection *s)
{
    CW_EACH (const cw_op, op, &s->carry.records.of[CW_OP]) {
        if (cw_filter_takes_call(s->filter, op))
            return true;
    }
    return false;
}

static bool carries_picked_run(const selection *s)
{
    CW_EACH (const cw_lanes, lanes, &s->carry.lanes) {
        if (lanes->communication_until_ns != CW_NULL && s->filter->first_step != CW_NULL &&
            cw_filter_takes_step(s->filter, lanes->communication_step))
            return true;
    }
    return false;
}

/* Any are left only where the windows in which they began have expired. */
static void cover_with_picked_ops(selection *s)
{
    CW_EACH (cw_lanes, lanes, &s->carry.lanes) {
        lanes->communication_until_ns = CW_NULL;
        CW_EACH (const cw_op, op, &s->carry.records.of[CW_OP]) {
            if (op->rank == lanes->rank && cw_op_is_placed(op) &&
                cw_filter_takes_call(s->filter, op))
                cw_lanes_add_op(lanes, op);
        }
    }
}

/* Stored unions, and the carries between them, are over all operations. Those over some are made
 * afresh, from the last cut that none of the picked ones crosses. */
static cw_error *add_picked_unions(selection *s, int64_t band)
{
    int64_t *touched = s->touched;
    touched[0] = touched[1] = CW_NULL;
    CW_TRY(cw_rollups_walk(s->dataset, band, s->filter, CW_WALK_WINDOWS, note_touched, s));
    if (touched[0] == CW_NULL)
        return NULL;
    cw_key windows = CW_KEY(CW_KEY_CARRY, s->dataset->attempt, band);
    int64_t slice = touched[0];
    CW_TRY(load_carry(s, band, slice));
    while (carries_picked_op(s)) {
        int64_t before = CW_NULL;
        CW_TRY(cw_read_last(s->dataset->reader, cw_keys_between(windows, 2, INT64_MIN, slice - 1),
                            cw_note_slice, &before));
        if (before == CW_NULL || !has_raw(s, before))
            break;
        slice = before;
        CW_TRY(load_carry(s, band, slice));
    }
    cover_with_picked_ops(s);
    while (slice != CW_NULL && (slice <= touched[1] || carries_picked_run(s))) {
        if (has_raw(s, slice))
            CW_TRY(analyse(s, band, slice));
        else
            cw_carry_free(&s->carry);
        cw_key_range later = cw_keys_between(windows, 2, slice + 1, INT64_MAX);
        slice = CW_NULL;
        CW_TRY(cw_read_first(s->dataset->reader, later, cw_note_slice, &slice));
    }
    return NULL;
}

static cw_error *select_band(selection *s, int64_t band)
{
    const cw_filter *filter = s->filter;
    if (s->summary->wanted & (CW_WANT_RANKS | CW_WANT_STEPS) && cw_filter_picks_calls(filter))
        return add_picked_unions(s, band);
    if (s->summary->wanted & CW_WANT_STEPS)
        return cw_rollups_walk(s->dataset, band, filter, CW_WALK_HIGHEST, add_steps, s);
    if (filter->name != CW_NULL || filter->seq != CW_NULL)
        return cw_rollups_walk(s->dataset, band, filter, CW_WALK_HIGHEST, sift_raw, s);
    return cw_rollups_walk(s->dataset, band, filter, CW_WALK_COARSEST, add_rollup, s);
}

static uint32_t ranks_of(const cw_filter *filter)
{
    return filter->rank == CW_NULL ? CW_ALL_RANKS : UINT32_C(1) << filter->rank % CW_BAND_RANKS;
}

cw_error *cw_select_band(cw_dataset *dataset, int64_t band, const cw_filter *filter,
                         cw_summary *summary)
{
    selection s = {dataset, filter, ranks_of(filter), summary};
    cw_error *error = select_band(&s, band);
    if (!error)
        error = empty_vectors(&s, band);
    cw_step_vectors_free(&s.vectors);
    cw_carry_free(&s.carry);
    return error;
}

static cw_error *gather_steps(cw_dataset *dataset, const cw_filter *filter, const cw_array *steps,
                              cw_band_steps *band)
{
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_STEPS);
    selection s = {dataset, filter, ranks_of(filter), &summary, .sampled_steps = steps};
    cw_error *error = select_band(&s, band->band);
    band->vectors = s.vectors;
    band->from_raw = summary.steps.items;
    summary.steps.items = (cw_array){0};
    cw_carry_free(&s.carry);
    cw_summary_free(&summary);
    return error;
}

cw_error *cw_select_some_steps(cw_dataset *dataset, const cw_array *bands, const cw_filter *filter,
                               const cw_array *steps, cw_rank_steps_fn *visit, void *context)
{
    cw_band_steps visited = {0};
    cw_error *error = NULL;
    for (size_t i = 0; i < bands->count && !error; i++) {
        cw_band_steps next = {*CW_AT(bands, int64_t, i), filter, visit, context};
        error = cw_band_steps_finish(&visited, gather_steps(dataset, filter, steps, &next));
        visited = next;
        if (!error)
            cw_band_steps_visit(&visited, i + 1 < bands->count);
    }
    return cw_band_steps_finish(&visited, error);
}

cw_error *cw_select_band_steps(cw_dataset *dataset, int64_t band, const cw_filter *filter,
                               cw_rank_steps_fn *visit, void *context)
{
    return cw_select_some_steps(dataset, &(cw_array){&band, 1}, filter, NULL, visit, context);
}

cw_error *cw_select_steps(cw_dataset *dataset, const cw_filter *filter, cw_rank_steps_fn *visit,
                          void *context)
{
    cw_array bands = {0};
    cw_dataset_list_bands(dataset, filter->rank, &bands);
    cw_error *error = cw_select_some_steps(dataset, &bands, filter, NULL, visit, context);
    cw_array_free(&bands);
    return error;
}

cw_error *cw_select(cw_dataset *dataset, const cw_filter *filter, cw_summary *summary)
{
    cw_array bands = {0};
    cw_dataset_list_bands(dataset, filter->rank, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++)
        error = cw_select_band(dataset, *CW_AT(&bands, int64_t, i), filter, summary);
    cw_array_free(&bands);
    return error;
}

cw_error *cw_select_two(cw_dataset *dataset, const cw_filter *filters[2], cw_summary *summaries[2])
{
    if (memcmp(filters[0], filters[1], sizeof(cw_filter)) != 0) {
        CW_TRY(cw_select(dataset, filters[0], summaries[0]));
        return cw_select(dataset, filters[1], summaries[1]);
    }
    summaries[1]->wanted |= summaries[0]->wanted;
    CW_TRY(cw_select(dataset, filters[1], summaries[1]));
    cw_summary_add_all(summaries[0], summaries[1]);
    return NULL;
}

static cw_error *add_extent(void *context, const cw_rollup *rollup)
{
    cw_rollup *total = context;
    cw_bounds_merge(&total->bounds, &rollup->bounds);
    total->op_count = cw_sum(total->op_count, rollup->op_count);
    return NULL;
}

cw_error *cw_select_extent(cw_dataset *dataset, cw_bounds *bounds, int64_t *op_count)
{
    cw_array bands = {0};
    cw_dataset_list_bands(dataset, CW_NULL, &bands);
    cw_rollup total = {.bounds = cw_no_bounds};
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++)
        error = cw_rollups_walk(dataset, *CW_AT(&bands, int64_t, i), &cw_everything,
                                CW_WALK_COARSEST, add_extent, &total);
    cw_array_free(&bands);
    *bounds = total.bounds;
    *op_count = total.op_count;
    return error;
}

cw_error *cw_select_band_ops(cw_dataset *dataset, int64_t band, uint32_t ranks,
                             const cw_filter *filter, const cw_op_visitor *visitor)
{
    cw_summary unused;
    cw_summary_init(&unused, 0);
    selection s = {dataset, filter, ranks & ranks_of(filter), &unused, visitor};
    cw_error *error = cw_rollups_walk(dataset, band, filter, CW_WALK_HIGHEST, sift_raw, &s);
    cw_carry_free(&s.carry);
    cw_summary_free(&unused);
    return error;
}

cw_error *cw_select_window_ops(cw_dataset *dataset, const cw_rollup *window,
                               const cw_filter *filter, const cw_op_visitor *visitor)
{
    cw_summary unused;
    cw_summary_init(&unused, 0);
    selection s = {dataset, filter, ranks_of(filter), &unused, visitor};
    cw_error *error = add_raw(&s, window);
    cw_carry_free(&s.carry);
    cw_summary_free(&unused);
    return error;
}
