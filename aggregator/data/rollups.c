#include "aggregator/data/rollups.h"

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/step_vector.h"
#include "aggregator/data/chunks.h"
#include "common/memory.h"

enum {
    FAN_OUT = 1 << CW_LEVEL_BITS
};

_Static_assert(CW_THIN_SLICES == 1 << CW_THIN_LEVEL * CW_LEVEL_BITS, "they name the same rollups");

typedef struct {
    cw_dataset *dataset;
    const cw_filter *filter;
    cw_walk walk;
    cw_rollup_fn *visit;
    void *context;
} walker;

static cw_error *visit_node(void *context, const cw_key *key, const void *value, size_t size);

static cw_error *walk_children(walker *w, int64_t band, int64_t level, int64_t index)
{
    cw_key row = CW_KEY(CW_KEY_ROLLUP, w->dataset->attempt, band, level - 1);
    return cw_scan(w->dataset->reader,
                   cw_keys_between(row, 3, index * FAN_OUT, index * FAN_OUT + FAN_OUT - 1),
                   visit_node, w);
}

static cw_rollup decode_node(const cw_key *key, const void *value, size_t size)
{
    cw_rollup node = {key->part[1], key->part[2], key->part[3]};
    cw_cursor cursor = cw_cursor_over(value, size);
    int64_t *bounds = (int64_t *)&node.bounds;
    for (size_t i = 0; i < sizeof node.bounds / sizeof *bounds; i++)
        bounds[i] = cw_get_signed(&cursor);
    node.op_count = cw_get_signed(&cursor);
    if (node.level)
        node.child_steps = cw_get_bytes(&cursor);
    node.block = cursor.at;
    node.block_size = cw_cursor_left(&cursor);
    return node;
}

static cw_error *note_if_bare(void *is_thin, const cw_rollup *window)
{
    *(bool *)is_thin = !window->block_size;
    return NULL;
}

static cw_error *ask_if_thin(cw_dataset *dataset, const cw_rollup *node, bool *is_thin)
{
    int64_t slice = node->index * CW_THIN_SLICES;
    *is_thin = false;
    return node->level == CW_THIN_LEVEL && slice < dataset->holding.is.thinned_to
               ? cw_rollups_first_window(dataset, node->band, slice, note_if_bare, is_thin)
               : NULL;
}

static cw_error *visit_node(void *context, const cw_key *key, const void *value, size_t size)
{
    walker *w = context;
    if (!size)
        return walk_children(w, key->part[1], key->part[2], key->part[3]);
    cw_rollup node = decode_node(key, value, size);
    node.relation = cw_filter_relate(w->filter, &node.bounds);
    if (node.relation == CW_OUTSIDE)
        return NULL;
    bool is_whole =
        w->walk == CW_WALK_HIGHEST || (w->walk == CW_WALK_COARSEST && node.relation == CW_INSIDE);
    if (w->walk == CW_WALK_COARSEST && !is_whole)
        CW_TRY(ask_if_thin(w->dataset, &node, &is_whole));
    if (node.level > 0 && !is_whole)
        return walk_children(w, node.band, node.level, node.index);
    if (w->dataset->counters)
        w->dataset->counters->rollups_read_by_queries++;
    return w->visit(w->context, &node);
}

cw_error *cw_rollups_walk(cw_dataset *dataset, int64_t band, const cw_filter *filter, cw_walk walk,
                          cw_rollup_fn *visit, void *context)
{
    cw_key top = CW_KEY(CW_KEY_ROLLUP, dataset->attempt, band, CW_TOP_LEVEL);
    return cw_scan(dataset->reader, cw_keys_under(top, 3), visit_node,
                   &(walker){dataset, filter, walk, visit, context});
}

cw_error *cw_rollups_open(cw_dataset *dataset, const cw_rollup *rollup, const cw_filter *filter,
                          cw_rollup_fn *visit, void *context)
{
    return walk_children(&(walker){dataset, filter, CW_WALK_HIGHEST, visit, context}, rollup->band,
                         rollup->level, rollup->index);
}

cw_error *cw_rollups_open_steps(cw_dataset *dataset, const cw_rollup *rollup,
                                const cw_filter *filter, const cw_array *steps, cw_rollup_fn *visit,
                                void *context)
{
    walker w = {dataset, filter, CW_WALK_HIGHEST, visit, context};
    for (cw_cursor children = rollup->child_steps; cw_cursor_left(&children) && !children.failed;) {
        cw_rollup child = {rollup->band, rollup->level - 1,
                           rollup->index * FAN_OUT + cw_get_signed(&children), rollup->bounds,
                           CW_INSIDE};
        int64_t first = child.bounds.first_step = cw_get_signed(&children);
        int64_t last = child.bounds.last_step = cw_get_signed(&children);
        if (!cw_ranges_meet(steps, (cw_range){first, cw_sum(last, 1)}))
            continue;
        cw_key key = CW_KEY(CW_KEY_ROLLUP, dataset->attempt, child.band, child.level, child.index);
        CW_TRY(!child.level && rollup->relation == CW_INSIDE
                   ? visit(context, &child)
                   : cw_read(dataset->reader, key, visit_node, &w));
    }
    return NULL;
}

cw_range cw_rollup_slices(const cw_rollup *rollup)
{
    int64_t width = INT64_C(1) << rollup->level * CW_LEVEL_BITS;
    return (cw_range){rollup->index * width, (rollup->index + 1) * width};
}

static cw_error *visit_window(void *context, const cw_key *key, const void *value, size_t size)
{
    const walker *w = context;
    cw_rollup window = decode_node(key, value, size);
    return w->visit(w->context, &window);
}

cw_error *cw_rollups_first_window(cw_dataset *dataset, int64_t band, int64_t slice,
                                  cw_rollup_fn *visit, void *context)
{
    cw_key row = CW_KEY(CW_KEY_ROLLUP, dataset->attempt, band, 0);
    return cw_read_first(dataset->reader, cw_keys_between(row, 3, slice, INT64_MAX), visit_window,
                         &(walker){.visit = visit, .context = context});
}

static cw_error *deduct(void *held, const cw_key *key, const void *value, size_t size)
{
    (void)key, (void)value;
    ((cw_held *)held)->summary_bytes -= cw_entry_bytes(size);
    return NULL;
}

static void put(cw_dataset *dataset, cw_key key, const cw_array *value, cw_write *write)
{
    dataset->holding.is.summary_bytes += cw_entry_bytes(value ? value->count : 0);
    cw_write_put(write, key, value);
}

/* For an entry that is being replaced, if it exists. */
static cw_error *deduct_old(cw_dataset *dataset, cw_key key)
{
    return cw_read(dataset->reader, key, deduct, &dataset->holding.is);
}

static void put_child_steps(const cw_bounds children[FAN_OUT], cw_array *value)
{
    cw_array steps = {0};
    for (int64_t i = 0; i < FAN_OUT; i++) {
        if (children[i].first_step == CW_NULL)
            continue;
        cw_put_signed(&steps, i);
        cw_put_signed(&steps, children[i].first_step);
        cw_put_signed(&steps, children[i].last_step);
    }
    cw_put_bytes(value, steps.items, steps.count);
    cw_array_free(&steps);
}

/* `children` is NULL for a window. */
static void put_node(cw_dataset *dataset, cw_key key, cw_summary *summary,
                     const cw_bounds *children, cw_write *write)
{
    cw_array value = {0};
    const int64_t *bounds = (const int64_t *)&summary->bounds;
    for (size_t i = 0; i < sizeof summary->bounds / sizeof *bounds; i++)
        cw_put_signed(&value, bounds[i]);
    int64_t op_count = 0;
    CW_EACH (const cw_op_total, total, &summary->ops.items)
        op_count = cw_sum(op_count, total->count);
    cw_put_signed(&value, op_count);
    if (children)
        put_child_steps(children, &value);
    cw_summary_encode(summary, CW_WANT_ROLLUP, &value);
    put(dataset, key, &value, write);
    cw_array_free(&value);
}

cw_error *cw_rollups_put_window(cw_dataset *dataset, int64_t band, int64_t slice,
                                cw_summary *summary, const cw_array *carry, bool is_new,
                                cw_write *write)
{
    const cw_key keys[] = {CW_KEY(CW_KEY_ROLLUP, dataset->attempt, band, 0, slice),
                           CW_KEY(CW_KEY_CARRY, dataset->attempt, band, slice),
                           CW_KEY(CW_KEY_STEPS, dataset->attempt, band, slice)};
    for (size_t i = 0; i < CW_COUNT(keys) && !is_new; i++)
        CW_TRY(deduct_old(dataset, keys[i]));
    cw_array steps = {0};
    cw_step_vector_encode(&summary->steps.items, &steps);
    put_node(dataset, keys[0], summary, NULL, write);
    put(dataset, keys[1], carry, write);
    put(dataset, keys[2], &steps, write);
    cw_array_free(&steps);
    return NULL;
}

cw_error *cw_rollups_put_empty(cw_dataset *dataset, int64_t band, int64_t level, int64_t index,
                               cw_write *write)
{
    cw_key key = CW_KEY(CW_KEY_ROLLUP, dataset->attempt, band, level, index);
    put(dataset, key, NULL, write);
    return deduct_old(dataset, key);
}

typedef struct {
    cw_summary summary;
    size_t children;
    int64_t level;
    cw_bounds of_child[FAN_OUT];
} merger;

static cw_error *count_child(void *context, const cw_rollup *child)
{
    (void)child;
    ((merger *)context)->children++;
    return NULL;
}

static cw_error *merge_child(void *context, const cw_rollup *child)
{
    merger *merged = context;
    cw_summary *summary = &merged->summary;
    /* It is from further down if those between are empty. */
    int64_t index = child->index >> (merged->level - 1 - child->level) * CW_LEVEL_BITS;
    cw_bounds_merge(&merged->of_child[index & (FAN_OUT - 1)], &child->bounds);
    cw_bounds_merge(&summary->bounds, &child->bounds);
    return cw_summary_add_block(summary, child->block, child->block_size, &cw_everything);
}

cw_error *cw_rollups_put_merged(cw_dataset *dataset, int64_t band, int64_t level, int64_t index,
                                cw_write *write)
{
    merger merged = {.level = level};
    for (size_t i = 0; i < FAN_OUT; i++)
        merged.of_child[i] = cw_no_bounds;
    walker w = {dataset, &cw_everything, CW_WALK_COARSEST, count_child, &merged};
    CW_TRY(walk_children(&w, band, level, index));
    if (merged.children < 2) /* A copy of an only child would save no reader anything. */
        return NULL;
    cw_summary_init(&merged.summary, CW_WANT_ROLLUP);
    w.visit = merge_child;
    cw_error *error = walk_children(&w, band, level, index);
    cw_key key = CW_KEY(CW_KEY_ROLLUP, dataset->attempt, band, level, index);
    if (!error)
        error = deduct_old(dataset, key);
    if (!error)
        put_node(dataset, key, &merged.summary, merged.of_child, write);
    cw_summary_free(&merged.summary);
    return error;
}

typedef struct {
    cw_dataset *dataset;
    cw_range gap;
    cw_write *write;
} removal;

static cw_error *remove_node(void *context, const cw_key *key, const void *value, size_t size)
{
    removal *r = context;
    cw_held *held = &r->dataset->holding.is;
    int64_t width = INT64_C(1) << key->part[2] * CW_LEVEL_BITS, first = key->part[3] * width;
    if (first < r->gap.first || first + width > r->gap.end) {
        if (!size)
            return NULL;
        put(r->dataset, *key, NULL, r->write);
    } else {
        if (width == 1)
            held->expired_ops = cw_sum(held->expired_ops, decode_node(key, value, size).op_count);
        cw_write_delete(r->write, *key);
    }
    return deduct(held, key, value, size);
}

/* The window after them still starts from the last. */
static cw_error *remove_carries(cw_dataset *dataset, int64_t band, cw_range slices, cw_write *write)
{
    int64_t bytes = 0, last = slices.first;
    cw_key row = CW_KEY(CW_KEY_CARRY, dataset->attempt, band);
    CW_TRY(cw_read_last(dataset->reader, cw_keys_between(row, 2, slices.first, slices.end - 1),
                        cw_note_slice, &last));
    if (last > slices.first)
        CW_TRY(cw_weigh(dataset->reader, cw_keys_between(row, 2, slices.first, last - 1), write,
                        &bytes));
    dataset->holding.is.summary_bytes -= bytes;
    return NULL;
}

static cw_error *drop_block(void *context, const cw_key *key, const void *value, size_t size)
{
    const removal *r = context;
    size_t kept = size ? size - decode_node(key, value, size).block_size : 0;
    r->dataset->holding.is.summary_bytes -= (int64_t)(size - kept);
    cw_write_put(r->write, *key, &(cw_array){(void *)value, kept, kept});
    return NULL;
}

static cw_error *thin_unless_empty(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)value;
    removal *r = context;
    for (int64_t level = 0; level < CW_THIN_LEVEL && size; level++) {
        cw_key row = CW_KEY(CW_KEY_ROLLUP, key->part[0], key->part[1], level);
        int64_t shift = level * CW_LEVEL_BITS;
        CW_TRY(cw_scan(r->dataset->reader,
                       cw_keys_between(row, 3, r->gap.first >> shift, (r->gap.end - 1) >> shift),
                       drop_block, r));
    }
    return size ? remove_carries(r->dataset, key->part[1], r->gap, r->write) : NULL;
}

cw_error *cw_rollups_thin(cw_dataset *dataset, int64_t band, int64_t slice, cw_write *write)
{
    cw_key key =
        CW_KEY(CW_KEY_ROLLUP, dataset->attempt, band, CW_THIN_LEVEL, slice / CW_THIN_SLICES);
    return cw_read(dataset->reader, key, thin_unless_empty,
                   &(removal){dataset, {slice, slice + CW_THIN_SLICES}, write});
}

cw_error *cw_rollups_remove(cw_dataset *dataset, int64_t band, cw_range slices, cw_range gap,
                            cw_write *write)
{
    for (int64_t level = 0; level <= CW_TOP_LEVEL; level++) {
        cw_key row = CW_KEY(CW_KEY_ROLLUP, dataset->attempt, band, level);
        int64_t shift = level * CW_LEVEL_BITS;
        CW_TRY(cw_scan(dataset->reader,
                       cw_keys_between(row, 3, slices.first >> shift, (slices.end - 1) >> shift),
                       remove_node, &(removal){dataset, gap, write}));
    }
    int64_t bytes = 0;
    cw_key steps = CW_KEY(CW_KEY_STEPS, dataset->attempt, band);
    CW_TRY(cw_weigh(dataset->reader, cw_keys_between(steps, 2, slices.first, slices.end - 1), write,
                    &bytes));
    dataset->holding.is.summary_bytes -= bytes;
    return remove_carries(dataset, band, gap, write);
}

static cw_error *add_vector(void *vectors, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    return cw_step_vectors_add(vectors, value, size);
}

cw_error *cw_rollups_read_steps(cw_dataset *dataset, const cw_rollup *rollup,
                                cw_step_vectors *vectors)
{
    cw_key key = CW_KEY(CW_KEY_STEPS, dataset->attempt, rollup->band, rollup->index);
    if (!rollup->level)
        return cw_read(dataset->reader, key, add_vector, vectors);
    cw_range slices = cw_rollup_slices(rollup);
    return cw_scan(dataset->reader, cw_keys_between(key, 2, slices.first, slices.end - 1),
                   add_vector, vectors);
}

static cw_error *append_value(void *bytes, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    cw_array_append(bytes, value, size);
    return NULL;
}

cw_error *cw_rollups_read_carry(cw_dataset *dataset, int64_t band, int64_t slice, cw_array *bytes)
{
    cw_key row = CW_KEY(CW_KEY_CARRY, dataset->attempt, band);
    return cw_read_last(dataset->reader, cw_keys_between(row, 2, INT64_MIN, slice - 1),
                        append_value, bytes);
}
