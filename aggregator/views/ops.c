#include <stdlib.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/links.h"
#include "aggregator/data/select.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/op_name.h"
#include "aggregator/views/time_split.h"

/* Rows go out rank by rank and are stored window by window, so this many are held for sorting. */
enum {
    HELD_ROWS = 1 << 18
};

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "global rank"},
    {"group", CW_VALUE_TEXT, "", "its communicator"},
    {"name", CW_VALUE_TEXT, "", "the source's name for it, or type#seq"},
    {"op", CW_VALUE_TEXT, "", "its type"},
    {"seq", CW_VALUE_INT, "", "its number, the same on every member"},
    {"step", CW_VALUE_INT, "", "the step in which it started"},
    {"bytes", CW_VALUE_INT, "B", "its size"},
    {"peer", CW_VALUE_INT, "", "the other end of a message, or the root"},
    {"waited_for", CW_VALUE_INT, "", "the rank that came last, if this one waited"},
    CW_TIME_SPLIT_COLUMNS,
    {"members_seen", CW_VALUE_INT, "", "how many ranks have reported completing it", true},
};

typedef struct {
    cw_op op;
    cw_time_split split;
    int64_t waited_for, members_seen;
} op_row;

typedef struct {
    cw_request *request;
    cw_array rows;
    cw_symbols symbols;
} lister;

static void add_link(void *split, const cw_link_total *total)
{
    cw_time_split_add_link(split, total);
}

static cw_error *hold_op(void *context, const cw_resolved_op *resolved)
{
    lister *l = context;
    const cw_op *op = resolved->op;
    const cw_split *split = &resolved->split;
    op_row *row = CW_PUSH(&l->rows, op_row);
    *row = (op_row){*op,
                    {cw_minus(op->end_ns, op->start_ns), split->transit_ns, split->sync_ns,
                     split->wait_ns, split->basis},
                    split->waited_for,
                    resolved->match ? cw_match_members_seen(resolved->match, op) : CW_NULL};
    cw_op_links(resolved, add_link, &row->split);
    cw_symbols_copy_row(&l->symbols, resolved->symbols, cw_kind_schema(CW_OP), op);
    return NULL;
}

static int by_rank_and_end(const void *left, const void *right)
{
    const cw_op *a = left, *b = right;
    if (a->rank != b->rank)
        return cw_compare(a->rank, b->rank);
    int order = cw_compare(cw_or(a->end_ns, a->start_ns), cw_or(b->end_ns, b->start_ns));
    return order ? order
                 : cw_row_compare(cw_kind_schema(CW_OP), a, b,
                                  offsetof(cw_op, start_ns) / sizeof(int64_t));
}

static cw_error *write_held(void *context)
{
    lister *l = context;
    cw_array_sort(&l->rows, sizeof(op_row), by_rank_and_end);
    cw_error *error = NULL;
    for (size_t i = 0; i < l->rows.count && !error; i++) {
        const op_row *row = CW_AT(&l->rows, op_row, i);
        const cw_op *op = &row->op;
        char *name = cw_op_name(&l->symbols, op->name, op->type, op->seq);
        bool peer_is_global = !(cw_or(op->flags, 0) & CW_PEER_IS_LOCAL);
        error = CW_ROW(
            l->request, columns, cw_int(op->rank), cw_request_text(l->request, op->group),
            cw_text(name), cw_text(cw_symbols_text(&l->symbols, op->type)), cw_int(op->seq),
            cw_int(op->step), cw_int(op->bytes), cw_int(peer_is_global ? op->peer : CW_NULL),
            cw_int(row->waited_for), CW_TIME_SPLIT_CELLS(&row->split), cw_int(row->members_seen));
        free(name);
    }
    l->rows.count = 0;
    cw_symbols_free(&l->symbols);
    return error;
}

static cw_error *write_ranks(lister *l, int64_t band, uint32_t ranks)
{
    /* One rank's rows are in order window by window, however many it has. */
    bool one_rank = (ranks & (ranks - 1)) == 0;
    cw_op_visitor visitor = {hold_op, one_rank ? write_held : NULL, l};
    CW_TRY(cw_select_band_ops(&l->request->data, band, ranks, &l->request->filter, &visitor));
    return write_held(l);
}

static cw_error *write_band(cw_request *request, cw_summary *summary, void *context)
{
    (void)request;
    int64_t counts[CW_BAND_RANKS] = {0}, band = 0, held = 0;
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        counts[total->rank % CW_BAND_RANKS] += cw_sum(total->count, total->pending);
        band = cw_band_of(total->rank);
    }
    uint32_t ranks = 0;
    for (int i = 0; i < CW_BAND_RANKS; i++) {
        if (!counts[i])
            continue;
        if (ranks && held + counts[i] > HELD_ROWS) {
            CW_TRY(write_ranks(context, band, ranks));
            ranks = 0;
            held = 0;
        }
        ranks |= UINT32_C(1) << i;
        held += counts[i];
    }
    return ranks ? write_ranks(context, band, ranks) : NULL;
}

static cw_error *list_ops(cw_request *request)
{
    lister l = {request};
    cw_error *error = cw_request_each_band(request, &request->filter, CW_WANT_OPS, write_band, &l);
    cw_array_free(&l.rows);
    cw_symbols_free(&l.symbols);
    return error;
}

const cw_view cw_ops_view = {
    .name = "ops",
    .summary = "every operation on every rank, with whom it waited for",
    .example = "commwatch ops llama --step 40 --rank 4",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS),
    CW_COLUMNS(columns),
    .run = list_ops,
};
