#include "aggregator/ingest/settle.h"

#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/data/chunks.h"
#include "aggregator/data/rollups.h"
#include "common/clock.h"

/* A window closes once every rank has moved past it, which their fronts show, or a pause in what
 * arrives for it. A deadline closes it provisionally if that never happens. None of this affects a
 * final answer. */
#define WINDOW_DEADLINE_NS (20 * CW_SECOND)
/* Longer than a slice, so that a rollup is built once, after the job has left it. */
#define ROLLUP_QUIET_NS (10 * CW_SECOND)
/* Files come in any order, so what was analysed in mid-import would mostly be redone. */
#define IMPORT_QUIET_NS (3 * CW_SECOND)
/* The detectors get this much of each turn, however far behind the summaries are. */
#define DETECTORS_TURN_NS (50 * CW_MILLISECOND)

enum {
    USUAL_ROWS = 15 * CW_BAND_RANKS /* In a table of a window's summary. */
};

typedef struct {
    cw_filing *filing;
    cw_write *write;
    int64_t band, slice;
    cw_array carried_in, carried_out; /* Encoded, */
    cw_array passed_on;               /* as is the last that was stored for it or before it. */
    bool is_new;                      /* It was never analysed. */
} redo;

static cw_error *analyse(redo *r)
{
    cw_dataset *data = &r->filing->data;
    cw_carry in = {0}, out = {0};
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_ROLLUP | CW_WANT_STEPS);
    cw_summary_expect(&summary, USUAL_ROWS);
    cw_window window = {.filter = &cw_everything,
                        .band = r->band,
                        .slice = r->slice,
                        .carried_in = &in,
                        .carried_out = &out,
                        .summary = &summary};
    cw_error *error = cw_carry_decode(r->carried_in.items, r->carried_in.count, &in);
    if (!error)
        error = cw_chunks_analyse(data, window, CW_ALL_RANKS);
    if (!error) {
        cw_carry_encode(&out, &r->carried_out);
        error = cw_rollups_put_window(data, r->band, r->slice, &summary, &r->carried_out, r->is_new,
                                      r->write);
    }
    cw_summary_free(&summary);
    cw_carry_free(&in);
    cw_carry_free(&out);
    return error;
}

static cw_error *take_passed_on(void *context, const cw_key *key, const void *value, size_t size)
{
    redo *r = context;
    r->is_new = key->part[2] != r->slice;
    cw_array_append(&r->passed_on, value, size);
    return NULL;
}

/* Every analysed window has a carry, if only an empty one. */
static cw_error *read_carries(redo *r)
{
    cw_dataset *data = &r->filing->data;
    cw_key row = CW_KEY(CW_KEY_CARRY, data->attempt, r->band);
    r->is_new = true;
    CW_TRY(cw_read_last(data->reader, cw_keys_between(row, 2, INT64_MIN, r->slice), take_passed_on,
                        r));
    if (!r->is_new)
        return cw_rollups_read_carry(data, r->band, r->slice, &r->carried_in);
    cw_array_append(&r->carried_in, r->passed_on.items, r->passed_on.count);
    return NULL;
}

static cw_error *mark_next(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    redo *r = context;
    cw_dirty_mark(&r->filing->dirty, 0, r->band, key->part[2], CW_LONG_AGO, r->write);
    return NULL;
}

/* The next window was analysed with the last carry stored before it, and is redone if that differs.
 */
static cw_error *pass_carry_on(redo *r)
{
    cw_dataset *data = &r->filing->data;
    cw_key key = CW_KEY(CW_KEY_CARRY, data->attempt, r->band, r->slice);
    size_t size = r->carried_out.count;
    if (size == r->passed_on.count &&
        (!size || !memcmp(r->passed_on.items, r->carried_out.items, size)))
        return NULL;
    return cw_read_first(data->reader, cw_keys_between(key, 2, r->slice + 1, INT64_MAX), mark_next,
                         r);
}

static cw_error *redo_window(cw_filing *filing, int64_t band, int64_t slice, int64_t now_ns,
                             cw_write *write)
{
    redo r = {filing, write, band, slice};
    cw_error *error = read_carries(&r);
    if (!error)
        error = cw_chunks_merge_small(&filing->data, band, slice, write);
    if (!error)
        error = analyse(&r);
    if (!error)
        error = pass_carry_on(&r);
    for (int64_t level = 1; level <= CW_TOP_LEVEL && !error; level++) {
        int64_t index = slice >> level * CW_LEVEL_BITS;
        if (cw_dirty_mark(&filing->dirty, level, band, index, now_ns, write))
            error = cw_rollups_put_empty(&filing->data, band, level, index, write);
    }
    cw_array_free(&r.carried_in);
    cw_array_free(&r.carried_out);
    cw_array_free(&r.passed_on);
    return error;
}

static bool is_wanted(const cw_filing *filing, const cw_dirty_node *node,
                      const cw_settle_goal *goal, int64_t now_ns)
{
    if (node->is_clean)
        return false;
    if (goal->windows_by_ns != CW_NULL)
        return node->level == 0 ? node->since_ns <= goal->windows_by_ns
                                : goal->imported_rollups && filing->imported_ns != CW_NULL;
    if (node->level > 0)
        return now_ns - node->touched_ns >= ROLLUP_QUIET_NS;
    return node->index < filing->fronts.passed ||
           goal->filed_ns - node->touched_ns >= CW_WINDOW_QUIET_NS ||
           now_ns - node->since_ns >= WINDOW_DEADLINE_NS;
}

static cw_error *redo_node(cw_filing *filing, cw_dirty_node *dirty, int64_t now_ns, cw_write *write)
{
    cw_dirty_node node = *dirty;
    cw_dirty_unmark(&filing->dirty, dirty, write);
    CW_TRY(node.level == 0
               ? redo_window(filing, node.band, node.index, now_ns, write)
               : cw_rollups_put_merged(&filing->data, node.band, node.level, node.index, write));
    cw_holding_put(&filing->data.holding, filing->data.attempt, write);
    return cw_write_commit(write, false);
}

/* Passes over the nodes until a whole one finds nothing to do. Windows come first and in order of
 * time, so that what one changes is mostly still ahead. A pass lasts over calls, because sorting a
 * large set again for each would leave no time to work. */
static cw_error *redo_nodes(cw_filing *filing, const cw_settle_goal *goal, cw_write *write,
                            cw_counters *counters, bool *finished)
{
    cw_dirty *dirty = &filing->dirty;
    int64_t now_ns = cw_monotonic_ns();
    for (bool found_nothing = false; !found_nothing;) {
        if (dirty->next == 0 || dirty->next >= dirty->nodes.items.count) {
            cw_dirty_sweep(dirty);
            found_nothing = true;
        }
        while (dirty->next < dirty->nodes.items.count) {
            cw_dirty_node *node = CW_AT(&dirty->nodes.items, cw_dirty_node, dirty->next++);
            /* A rollup that this pass has added must wait for its children, and so for the sort. */
            if (!is_wanted(filing, node, goal, now_ns) ||
                (node->level > 0 && dirty->next > dirty->sorted))
                continue;
            counters->windows_analysed += node->level == 0;
            CW_TRY(redo_node(filing, node, now_ns, write));
            found_nothing = false;
            now_ns = cw_monotonic_ns();
            if (now_ns >= goal->deadline_ns) {
                *finished = false;
                return NULL;
            }
        }
    }
    return NULL;
}

cw_error *cw_settle(cw_filing *filing, int64_t attempt_key, const cw_settle_goal *goal,
                    cw_write *write, cw_counters *counters, bool *finished)
{
    if (goal->windows_by_ns == CW_NULL && filing->imported_ns > cw_monotonic_ns() - IMPORT_QUIET_NS)
        return NULL;
    CW_TRY(redo_nodes(filing, goal, write, counters, finished));
    if (!goal->incidents)
        return NULL;
    cw_diagnosis_goal incidents = {
        attempt_key, goal->windows_by_ns,
        cw_max(goal->deadline_ns, cw_monotonic_ns() + DETECTORS_TURN_NS)};
    return cw_diagnose(&filing->diagnosis, &filing->data, &incidents, write, finished);
}
