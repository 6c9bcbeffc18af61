#include <stdlib.h>

#include "aggregator/analysis/links.h"
#include "aggregator/views/caveats.h"
#include "aggregator/views/compare/baseline.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/op_name.h"
#include "aggregator/views/op_rows.h"
#include "aggregator/views/time_split.h"

enum {
    HELD_ROWS = 1 << 17
};

static const cw_parameter longest_parameter = {"longest", "N",
                                               "only the N that took longest, the longest first"};

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "global rank"},
    {"group", CW_VALUE_TEXT, "", "its communicator"},
    {"name", CW_VALUE_TEXT, "", "the source's name for it, or type#seq"},
    {"op", CW_VALUE_TEXT, "", "its type"},
    {"seq", CW_VALUE_INT, "", "its number, the same on every member"},
    {"step", CW_VALUE_INT, "", "the step in which it started"},
    {"bytes", CW_VALUE_INT, "B", "its size"},
    {"peer", CW_VALUE_INT, "", "the other end of a message, or the root"},
    {"waited_for", CW_VALUE_INT, "", "the rank for which it waited longest"},
    CW_TIME_SPLIT_COLUMNS,
    {"waited_for_ms", CW_VALUE_REAL, "ms", "that wait, on whatever plane it was", true},
    {"members_seen", CW_VALUE_INT, "", "how many ranks have reported completing it", true},
    {"count", CW_VALUE_INT, "", "elements, as the library counts them", true},
    {"dtype", CW_VALUE_TEXT, "", "their type", true},
    {"algorithm", CW_VALUE_TEXT, "", "such as MESH-RING", true},
    {"relay", CW_VALUE_TEXT, "", "yes if it went round a failed link, or no", true},
    {"retry", CW_VALUE_TEXT, "", "yes if it was run again, or no", true},
    {"stream", CW_VALUE_INT, "", "the device's stream", true},
    {"connection_id", CW_VALUE_INT, "", "ties the host's call to the device's work", true},
    {"model_id", CW_VALUE_INT, "", "the compiled graph that it is a part of", true},
    {"tasks", CW_VALUE_INT, "", "how many rows the view 'tasks' has for it", true},
    {"caller", CW_VALUE_TEXT, "", "where the job issued it, if it is pending in a dump", true},
};

typedef struct {
    cw_op op; /* With a global peer. */
    cw_time_split split;
    int64_t waited_for, waited_for_ns, members_seen, tasks;
} op_row;

typedef struct {
    cw_request *request;
    int64_t longest; /* CW_NULL to list all. */
    cw_array rows;
    cw_symbols symbols;
    cw_places places;
    cw_caveats caveats;
} lister;

static void add_link(void *split, const cw_link_total *total)
{
    cw_time_split_add_link(split, total);
}

static int by_elapsed(const void *left, const void *right)
{
    const op_row *a = left, *b = right;
    int order = cw_compare(b->split.elapsed_ns, a->split.elapsed_ns);
    return order ? order : cw_compare_listed_ops(a, b);
}

static void keep_longest(lister *l)
{
    cw_array_sort(&l->rows, sizeof(op_row), by_elapsed);
    l->rows.count = (size_t)cw_min((int64_t)l->rows.count, l->longest);
    cw_symbols kept = {0};
    CW_EACH (const op_row, row, &l->rows)
        cw_symbols_copy_row(&kept, &l->symbols, cw_kind_schema(CW_OP), &row->op);
    cw_symbols_free(&l->symbols);
    l->symbols = kept;
}

static cw_error *hold_op(void *context, const cw_resolved_op *resolved)
{
    lister *l = context;
    const cw_op *op = resolved->op;
    const cw_split *split = &resolved->split;
    op_row *row = CW_PUSH(&l->rows, op_row);
    *row = (op_row){
        *op,
        {cw_op_elapsed_ns(op), split->transit_ns, split->sync_ns, split->wait_ns, split->basis},
        cw_global_peer(&l->places, op->group, split->waited_for, split->waited_for_flags),
        split->waited_for_ns,
        resolved->match ? cw_match_members_seen(resolved->match, op) : CW_NULL,
        (int64_t)resolved->task_count};
    row->op.peer = cw_global_peer(&l->places, op->group, op->peer, op->flags);
    cw_op_links(resolved, add_link, &row->split);
    cw_symbols_copy_row(&l->symbols, resolved->symbols, cw_kind_schema(CW_OP), op);
    cw_caveats_add_split(&l->caveats, resolved->group, split->basis);
    l->caveats.has_unplaced_peers |= split->waited_for != CW_NULL && row->waited_for == CW_NULL;
    if (l->longest != CW_NULL && (int64_t)l->rows.count > l->longest + HELD_ROWS)
        keep_longest(l);
    return NULL;
}

static cw_value yes_or_no(int64_t flags, int64_t flag)
{
    if (cw_has_flag(flags, flag))
        return cw_text("yes");
    return cw_text(cw_has_flag(flags, CW_STATES_RETRIES) ? "no" : NULL);
}

static cw_error *write_row(lister *l, const op_row *row)
{
    const cw_op *op = &row->op;
    char *name = cw_op_name(&l->symbols, op->name, op->type, op->seq);
    cw_error *error =
        CW_ROW(l->request, columns, cw_int(op->rank), cw_request_text(l->request, op->group),
               cw_text(name), cw_word(&l->symbols, op->type), cw_int(op->seq), cw_int(op->step),
               cw_int(op->bytes), cw_int(op->peer), cw_int(row->waited_for),
               CW_TIME_SPLIT_CELLS(&row->split), cw_ms(row->waited_for_ns),
               cw_int(row->members_seen), cw_int(op->count), cw_word(&l->symbols, op->dtype),
               cw_word(&l->symbols, op->algorithm), yes_or_no(op->flags, CW_RELAYED),
               yes_or_no(op->flags, CW_RETRIED), cw_int(op->stream), cw_int(op->connection),
               cw_int(op->model), cw_int(row->tasks), cw_word(&l->symbols, op->caller));
    free(name);
    return error;
}

static cw_error *write_rows(lister *l)
{
    CW_EACH (const op_row, row, &l->rows)
        CW_TRY(write_row(l, row));
    l->rows.count = 0;
    cw_symbols_free(&l->symbols);
    return NULL;
}

static cw_error *write_held(void *context)
{
    lister *l = context;
    if (l->longest != CW_NULL)
        return NULL;
    cw_array_sort(&l->rows, sizeof(op_row), cw_compare_listed_ops);
    return write_rows(l);
}

static cw_error *gather_longest(cw_request *request, cw_summary *summary, void *lengths)
{
    (void)request;
    CW_EACH (const cw_op_total, total, &summary->ops.items)
        *CW_PUSH(lengths, int64_t) = cw_or(total->longest_ns, 0);
    return NULL;
}

static int longest_first(const void *left, const void *right)
{
    return cw_compare(*(const int64_t *)right, *(const int64_t *)left);
}

/* Rollups keep the longest operation of each rank, group and type. The Nth longest of all is at
 * least the Nth of those, which spares reading most ranks. */
static cw_error *find_least(const lister *l, int64_t *least_ns)
{
    cw_array lengths = {0};
    cw_error *error = cw_request_each_band(l->request, &l->request->filter, CW_WANT_OPS,
                                           gather_longest, &lengths);
    cw_array_sort(&lengths, sizeof(int64_t), longest_first);
    if ((int64_t)lengths.count >= l->longest)
        *least_ns = *CW_AT(&lengths, int64_t, l->longest - 1);
    cw_array_free(&lengths);
    return error;
}

static cw_error *write_ops(lister *l)
{
    CW_TRY(cw_integer_argument(l->request->query, "longest", &l->longest));
    if (l->longest != CW_NULL && (l->longest < 1 || l->longest > HELD_ROWS))
        return cw_error_new(CW_USAGE, "longest must be from 1 to %d", HELD_ROWS);
    cw_op_lister reader = {hold_op, write_held, l, HELD_ROWS};
    if (l->longest != CW_NULL)
        CW_TRY(find_least(l, &reader.least_ns));
    CW_TRY(cw_list_ops(l->request, &reader));
    if (l->longest != CW_NULL) {
        keep_longest(l);
        CW_TRY(write_rows(l));
    }
    l->caveats.has_inferred_ranks = l->places.has_inferred;
    return cw_caveats_note(&l->caveats, l->request);
}

static cw_error *list_ops(cw_request *request)
{
    lister l = {request, CW_NULL};
    cw_places_init(&l.places, &request->data.catalog);
    cw_error *error = write_ops(&l);
    cw_places_free(&l.places);
    cw_array_free(&l.rows);
    cw_symbols_free(&l.symbols);
    return error;
}

const cw_view cw_ops_view = {
    .name = "ops",
    .summary = "every operation on every rank, with whom it waited for",
    .example = "commwatch ops llama --step 40 --rank 4\ncommwatch ops llama --longest 10",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &longest_parameter, CW_BASELINE_PARAMETERS),
    CW_COLUMNS(columns),
    .run = list_ops,
    CW_VARIANTS(CW_BASELINE_VARIANTS(&cw_ops_baseline_view)),
};
