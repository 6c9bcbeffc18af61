#include "aggregator/data/rollups.h"

#include "aggregator/analysis/grid.h"
#include "proto/varint.h"

enum {
    FAN_OUT = 1 << CW_LEVEL_BITS
};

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

static cw_error *visit_node(void *context, const cw_key *key, const void *value, size_t size)
{
    walker *w = context;
    cw_rollup node = {key->part[1], key->part[2], key->part[3]};
    if (!size)
        return walk_children(w, node.band, node.level, node.index);
    cw_cursor cursor = cw_cursor_over(value, size);
    int64_t *bounds = (int64_t *)&node.bounds;
    for (size_t i = 0; i < sizeof node.bounds / sizeof *bounds; i++)
        bounds[i] = cw_get_signed(&cursor);
    node.op_count = cw_get_signed(&cursor);
    node.block = cursor.at;
    node.block_size = cw_cursor_left(&cursor);
    node.relation = cw_filter_relate(w->filter, &node.bounds);
    if (node.relation == CW_OUTSIDE)
        return NULL;
    if (node.level > 0 && (w->walk == CW_WALK_WINDOWS || node.relation == CW_ACROSS))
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

static void put_node(cw_key key, cw_summary *summary, cw_write *write)
{
    cw_array value = {0};
    const int64_t *bounds = (const int64_t *)&summary->bounds;
    for (size_t i = 0; i < sizeof summary->bounds / sizeof *bounds; i++)
        cw_put_signed(&value, bounds[i]);
    int64_t op_count = 0;
    CW_EACH (const cw_op_total, total, &summary->ops.items)
        op_count = cw_sum(op_count, total->count);
    cw_put_signed(&value, op_count);
    cw_summary_encode(summary, CW_WANT_ROLLUP, &value);
    cw_write_put(write, key, &value);
    cw_array_free(&value);
}

void cw_rollups_put_window(const cw_dataset *dataset, int64_t band, int64_t slice,
                           cw_summary *summary, cw_write *write)
{
    put_node(CW_KEY(CW_KEY_ROLLUP, dataset->attempt, band, 0, slice), summary, write);
    cw_array steps = {0};
    cw_summary_encode(summary, CW_WANT_STEPS, &steps);
    cw_write_put(write, CW_KEY(CW_KEY_STEPS, dataset->attempt, band, slice), &steps);
    cw_array_free(&steps);
}

void cw_rollups_put_empty(const cw_dataset *dataset, int64_t band, int64_t level, int64_t index,
                          cw_write *write)
{
    cw_write_put(write, CW_KEY(CW_KEY_ROLLUP, dataset->attempt, band, level, index), NULL);
}

typedef struct {
    cw_summary summary;
    size_t children;
} merger;

static cw_error *count_child(void *context, const cw_rollup *child)
{
    (void)child;
    ((merger *)context)->children++;
    return NULL;
}

static cw_error *merge_child(void *context, const cw_rollup *child)
{
    cw_summary *summary = &((merger *)context)->summary;
    cw_bounds_merge(&summary->bounds, &child->bounds);
    return cw_summary_add_block(summary, child->block, child->block_size, &cw_everything);
}

cw_error *cw_rollups_put_merged(cw_dataset *dataset, int64_t band, int64_t level, int64_t index,
                                cw_write *write)
{
    merger merged = {0};
    walker w = {dataset, &cw_everything, CW_WALK_COARSEST, count_child, &merged};
    CW_TRY(walk_children(&w, band, level, index));
    if (merged.children < 2) /* A copy of an only child would save no reader anything. */
        return NULL;
    cw_summary_init(&merged.summary, CW_WANT_ROLLUP);
    w.visit = merge_child;
    cw_error *error = walk_children(&w, band, level, index);
    if (!error)
        put_node(CW_KEY(CW_KEY_ROLLUP, dataset->attempt, band, level, index), &merged.summary,
                 write);
    cw_summary_free(&merged.summary);
    return error;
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
