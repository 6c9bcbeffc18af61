#include "aggregator/data/select.h"

#include "aggregator/analysis/grid.h"
#include "aggregator/data/rollups.h"

typedef struct {
    cw_dataset *dataset;
    const cw_filter *filter;
    uint32_t ranks;
    cw_summary *summary;
    const cw_op_visitor *visitor; /* May be NULL. */
    cw_carry carry;               /* Between windows, when they are all analysed afresh. */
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
        window.visitor = s->visitor->context;
    }
    cw_error *error = cw_chunks_analyse(s->dataset, window, s->ranks);
    cw_carry_free(&s->carry);
    s->carry = out;
    if (!error && s->visitor && s->visitor->window_done)
        error = s->visitor->window_done(s->visitor->context);
    return error;
}

static cw_error *add_raw(void *context, const cw_rollup *window)
{
    selection *s = context;
    cw_array bytes = {0};
    cw_error *error = cw_rollups_read_carry(s->dataset, window->band, window->index, &bytes);
    if (!error)
        error = cw_carry_decode(bytes.items, bytes.count, &s->carry);
    if (!error)
        error = analyse(s, window->band, window->index);
    cw_carry_free(&s->carry);
    cw_array_free(&bytes);
    return error;
}

static cw_error *add_rollup(void *context, const cw_rollup *rollup)
{
    selection *s = context;
    if (rollup->relation == CW_ACROSS)
        return add_raw(s, rollup);
    return cw_summary_add_block(s->summary, rollup->block, rollup->block_size, s->filter);
}

static cw_error *add_step_vector(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    selection *s = context;
    return cw_summary_add_block(s->summary, value, size, s->filter);
}

static cw_error *add_steps(void *context, const cw_rollup *window)
{
    selection *s = context;
    /* The vector has a row for each step, so only an edge in time needs raw events. */
    cw_filter by_time = *s->filter;
    by_time.first_step = by_time.last_step = CW_NULL;
    if (cw_filter_relate(&by_time, &window->bounds) == CW_ACROSS)
        return add_raw(s, window);
    cw_key key = CW_KEY(CW_KEY_STEPS, s->dataset->attempt, window->band, window->index);
    return cw_read(s->dataset->reader, key, add_step_vector, s);
}

static cw_error *add_in_chain(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    return analyse(context, key->part[1], key->part[2]);
}

static uint32_t ranks_of(const cw_filter *filter)
{
    return filter->rank == CW_NULL ? CW_ALL_RANKS : UINT32_C(1) << filter->rank % CW_BAND_RANKS;
}

cw_error *cw_select_band(cw_dataset *dataset, int64_t band, const cw_filter *filter,
                         cw_summary *summary)
{
    selection s = {dataset, filter, ranks_of(filter), summary};
    if (summary->wanted & (CW_WANT_RANKS | CW_WANT_STEPS) && cw_filter_picks_calls(filter)) {
        /* Stored unions, and the carries between them, are over all operations. */
        cw_key_range windows = cw_keys_under(CW_KEY(CW_KEY_CARRY, dataset->attempt, band), 2);
        cw_error *error = cw_scan(dataset->reader, windows, add_in_chain, &s);
        cw_carry_free(&s.carry);
        return error;
    }
    if (summary->wanted & CW_WANT_STEPS)
        return cw_rollups_walk(dataset, band, filter, CW_WALK_WINDOWS, add_steps, &s);
    if (filter->name != CW_NULL || filter->seq != CW_NULL ||
        (summary->wanted & CW_WANT_LEADS && filter->type != CW_NULL))
        return cw_rollups_walk(dataset, band, filter, CW_WALK_WINDOWS, add_raw, &s);
    return cw_rollups_walk(dataset, band, filter, CW_WALK_COARSEST, add_rollup, &s);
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
    cw_error *error = cw_rollups_walk(dataset, band, filter, CW_WALK_WINDOWS, add_raw, &s);
    cw_summary_free(&unused);
    return error;
}
