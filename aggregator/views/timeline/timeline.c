#include <stdlib.h>

#include "aggregator/views/filters.h"
#include "aggregator/views/op_name.h"
#include "aggregator/views/timeline/timeline_axis.h"
#include "aggregator/views/timeline/timeline_plan.h"
#include "aggregator/views/values.h"

extern const cw_view cw_trace_view;

static const cw_parameter format_parameter = {"format", "chrome",
                                              "the events of a Chrome trace, which Perfetto opens"};

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "global rank"},
    {"group", CW_VALUE_TEXT, "", "its communicator"},
    {"name", CW_VALUE_TEXT, "", "the source's name for it, or type#seq"},
    {"op", CW_VALUE_TEXT, "", "its type"},
    {"step", CW_VALUE_INT, "", "the step in which it started"},
    {"start_ms", CW_VALUE_REAL, "ms", "after the first operation shown, on the common axis"},
    {"elapsed_ms", CW_VALUE_REAL, "ms", "from start to end; null if it is pending or untimed"},
    {"seq", CW_VALUE_INT, "", "its number, the same on every member", true},
    {"bytes", CW_VALUE_INT, "B", "its size", true},
    {"started_at", CW_VALUE_INT, "time", "its start on its rank's own clock", true},
    {"shift_ms", CW_VALUE_REAL, "ms", "what alignment has added to that", true},
    {"anchor", CW_VALUE_INT, "", "1 for the operation that --align names", true},
    {"untimed", CW_VALUE_INT, "", "1 if it has finished and its source does not say when", true},
};

typedef struct {
    cw_timeline timeline;
    cw_array held; /* A band's operations, which come window by window and go out rank by rank. */
    cw_symbols symbols;
} lister;

enum {
    MOST_HELD = 1 << 18 /* Past the default limit, order is given up before memory is. */
};

static int by_rank_and_start(const void *a, const void *b)
{
    return cw_row_compare(cw_kind_schema(CW_OP), a, b, offsetof(cw_op, rank) / sizeof(int64_t));
}

static cw_error *write_op(lister *l, const cw_op *op)
{
    cw_timeline *timeline = &l->timeline;
    const cw_timeline_rank *rank = cw_map_find(&timeline->ranks, &op->rank);
    bool is_anchor = cw_timeline_is_anchor(timeline, rank, op);
    char *name = cw_op_name(&l->symbols, op->name, op->type, op->seq);
    cw_error *error = CW_ROW(
        timeline->request, columns, cw_int(op->rank), cw_request_text(timeline->request, op->group),
        cw_text(name), cw_word(&l->symbols, op->type), cw_int(op->step),
        cw_ms(cw_timeline_at(timeline, rank, op->start_ns)), cw_ms(cw_op_elapsed_ns(op)),
        cw_int(op->seq), cw_int(op->bytes), cw_int(op->start_ns),
        cw_ms(cw_minus(cw_clock_line_at(&rank->line, op->start_ns), op->start_ns)),
        cw_int(is_anchor ? 1 : CW_NULL), cw_int(cw_has_flag(op->flags, CW_UNTIMED) ? 1 : CW_NULL));
    free(name);
    return error;
}

static cw_error *write_held(void *context)
{
    lister *l = context;
    cw_array_sort(&l->held, sizeof(cw_op), by_rank_and_start);
    CW_EACH (const cw_op, op, &l->held)
        CW_TRY(write_op(l, op));
    l->held.count = 0;
    cw_symbols_free(&l->symbols);
    return NULL;
}

static cw_error *hold_op(void *context, cw_timeline_rank *rank, const cw_resolved_op *resolved)
{
    (void)rank;
    lister *l = context;
    *CW_PUSH(&l->held, cw_op) = *resolved->op;
    cw_symbols_copy_row(&l->symbols, resolved->symbols, cw_kind_schema(CW_OP), resolved->op);
    return l->held.count < MOST_HELD ? NULL : write_held(l);
}

static cw_error *list_timeline(cw_request *request)
{
    const char *format = cw_query_argument(request->query, format_parameter.name);
    if (format)
        return cw_error_new(CW_USAGE, "format must be chrome or left out, not '%s'", format);
    lister l = {0};
    cw_error *error = cw_timeline_plan(&l.timeline, request, false);
    if (!error)
        error =
            cw_timeline_visit(&l.timeline, &(cw_timeline_visitor){hold_op, NULL, write_held, &l});
    if (!error && l.timeline.origin_ns == CW_NULL)
        error = cw_request_note(request, "found no operations with times of their own");
    cw_timeline_free(&l.timeline);
    cw_array_free(&l.held);
    cw_symbols_free(&l.symbols);
    return error;
}

const cw_view cw_timeline_view = {
    .name = "timeline",
    .summary = "each rank's operations over time, or as a trace for Perfetto",
    .example = "commwatch timeline llama --step 40 --group dp-1 --align all_reduce#41\n"
               "commwatch timeline llama --step 40:42 --format chrome --output llama.json.gz",
    .layout = CW_LAYOUT_TIMELINE,
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &cw_align_parameter, &cw_align_peer_parameter, &cw_clocks_parameter,
                  &cw_limit_parameter, &format_parameter),
    CW_COLUMNS(columns),
    .run = list_timeline,
    CW_VARIANTS({&format_parameter, "chrome", &cw_trace_view}),
};
