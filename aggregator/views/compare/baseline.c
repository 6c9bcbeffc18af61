/* A view with --baseline is that view run on each side, and joined. */
#include "aggregator/views/compare/baseline.h"

#include <string.h>

#include "aggregator/data/select.h"
#include "aggregator/views/compare/join.h"
#include "aggregator/views/links/matrix_options.h"

typedef struct {
    cw_sides sides;
    cw_join join;
    const cw_view *view; /* What the query would show without a baseline. */
    cw_array columns, cells;
    cw_map runs; /* op_run, of the side that is being read. */
} joining;

/* Names and numbers change between runs, so operations pair by their place among their like. */
typedef struct {
    int64_t rank;
    cw_symbol group, type;
    int64_t count;
} op_run;

static const cw_column nth_column = {"nth", CW_VALUE_INT, "",
                                     "its place among the rank's of that group and type, from 1"};

static bool pairs_ops(const joining *j)
{
    return j->columns.count > j->view->column_count;
}

static const cw_value *cell_named(const joining *j, const char *name)
{
    size_t i = 0;
    while (strcmp(j->view->columns[i].name, name) != 0)
        i++;
    return CW_AT(&j->cells, cw_value, i);
}

static const cw_value *with_nth(joining *j)
{
    op_run key = {cell_named(j, "rank")->integer, cw_symbol_of(cell_named(j, "group")->text),
                  cw_symbol_of(cell_named(j, "op")->text)};
    op_run *run = cw_map_insert(&j->runs, &key, NULL);
    *CW_PUSH(&j->cells, cw_value) = cw_int(++run->count);
    return j->cells.items;
}

static cw_error *take_job_row(cw_sink *sink, const cw_value *cells)
{
    joining *j = ((cw_side *)sink)->context;
    if (!pairs_ops(j))
        return cw_join_add_job(&j->join, cells);
    j->cells.count = 0;
    for (size_t i = 0; i < j->view->column_count; i++)
        *CW_PUSH(&j->cells, cw_value) = cells[i];
    return cw_join_add_job(&j->join, with_nth(j));
}

/* A group goes by the id that it has in the job. */
static cw_error *take_baseline_row(cw_sink *sink, const cw_value *cells)
{
    cw_side *side = (cw_side *)sink;
    joining *j = side->context;
    j->cells.count = 0;
    for (size_t i = 0; i < j->view->column_count; i++) {
        bool is_group =
            cells[i].type == CW_VALUE_TEXT && strcmp(j->view->columns[i].name, "group") == 0;
        const char *partner =
            is_group ? cw_partner_id(&j->sides, side, cw_symbol_of(cells[i].text)) : NULL;
        *CW_PUSH(&j->cells, cw_value) = partner ? cw_text(partner) : cells[i];
    }
    return cw_join_add_baseline(&j->join, pairs_ops(j) ? with_nth(j) : j->cells.items);
}

static cw_error *run_side(joining *j, cw_side *side, cw_error *(*take)(cw_sink *, const cw_value *))
{
    side->sink.row = take;
    side->context = j;
    cw_map_clear(&j->runs);
    return side->lacks_calls ? NULL : j->view->run(&side->request);
}

/* The first and last steps that the side may have. */
static cw_error *find_steps(cw_side *side, cw_bounds *bounds)
{
    int64_t op_count;
    CW_TRY(cw_select_extent(&side->request.data, bounds, &op_count));
    const cw_filter *filter = &side->request.filter;
    bounds->first_step = cw_max(bounds->first_step, filter->first_step);
    bounds->last_step = cw_min(bounds->last_step, filter->last_step);
    return NULL;
}

/* Steps pair by number, unless they were chosen apart or have no number in common. */
static cw_error *find_step_shift(cw_sides *sides, int64_t *shift)
{
    cw_bounds job, baseline;
    CW_TRY(find_steps(&sides->job, &job));
    CW_TRY(find_steps(&sides->baseline, &baseline));
    bool are_apart = sides->job.own_steps || sides->baseline.own_steps ||
                     job.first_step > baseline.last_step || baseline.first_step > job.last_step;
    *shift = are_apart ? cw_or(cw_minus(job.first_step, baseline.first_step), 0) : 0;
    return NULL;
}

static cw_error *join_sides(joining *j, cw_request *request)
{
    /* A range applies to the difference: on one side alone it would make cells seem absent. */
    const char *const withheld[] = {cw_min_parameter.name, cw_max_parameter.name, NULL};
    CW_TRY(cw_sides_open(&j->sides, request, withheld));
    j->view = cw_view_variant(cw_view_find(request->query->view), &j->sides.job.query);
    if (j->join.rules->shifted)
        CW_TRY(find_step_shift(&j->sides, &j->join.shift));
    for (size_t i = 0; i < j->view->column_count; i++)
        *CW_PUSH(&j->columns, cw_column) = j->view->columns[i];
    if (j->join.rules->keys[CW_MOST_KEYS - 1] == nth_column.name)
        *CW_PUSH(&j->columns, cw_column) = nth_column;
    CW_TRY(cw_join_begin(&j->join, j->columns.items, j->columns.count));
    CW_TRY(run_side(j, &j->sides.baseline, take_baseline_row));
    CW_TRY(run_side(j, &j->sides.job, take_job_row));
    CW_TRY(cw_join_finish(&j->join));
    if (j->join.mixed_bases)
        CW_TRY(cw_request_note(request,
                               "the two sides have different bases in %zu of the rows, so a "
                               "difference may come from how they were recorded",
                               j->join.mixed_bases));
    return cw_sides_note_gaps(&j->sides);
}

static cw_error *answer_joined(cw_request *request, cw_join join)
{
    joining j = {.join = join, .runs = CW_MAP(op_run, 3)};
    j.join.out = request->sink;
    cw_error *error = join_sides(&j, request);
    cw_sides_close(&j.sides);
    cw_join_free(&j.join);
    cw_array_free(&j.columns);
    cw_array_free(&j.cells);
    cw_map_free(&j.runs);
    return error;
}

static bool is_visible(const void *options, double difference)
{
    return cw_is_in_visible_range(options, difference);
}

static cw_error *join_matrix(cw_request *request)
{
    static const char *const figures[] = {[CW_MATRIX_SIZE] = "size_mb",
                                          [CW_MATRIX_TIME] = "time_ms",
                                          [CW_MATRIX_BANDWIDTH] = "bandwidth_gb_s",
                                          [CW_MATRIX_TRANSPORT] = "size_mb"};
    cw_matrix_options options;
    CW_TRY(cw_read_matrix_options(request, &options));
    const char *chosen = figures[options.value];
    cw_join_rules rules = {.keys = {"src", "dst", "group", "dst_local_rank"},
                           .sorted_keys = 2,
                           .others_stand_in = true,
                           .shown = {chosen, "size_mb", "time_ms", "bandwidth_gb_s", "transport",
                                     "basis", "src_host", "dst_host", "op_name"}};
    cw_error *error = answer_joined(
        request,
        (cw_join){.rules = &rules, .keeps = is_visible, .context = &options, .judged = chosen});
    cw_matrix_options_free(&options);
    return error;
}

static cw_error *join_durations(cw_request *request)
{
    static const cw_join_rules rules = {
        .keys = {"rank"},
        .sorted_keys = 1,
        .shown = {"elapsed_ms", "transit_ms", "wait_ms", "idle_ms", "sdma_gb_s", "rdma_gb_s"}};
    return answer_joined(request, (cw_join){.rules = &rules});
}

static cw_error *join_op_stats(cw_request *request)
{
    static const cw_join_rules rules = {.keys = {"rank", "op"},
                                        .sorted_keys = 1,
                                        .shown = {"total_us", "count", "avg_us", "max_us"}};
    return answer_joined(request, (cw_join){.rules = &rules});
}

static cw_error *join_ops(cw_request *request)
{
    if (cw_query_argument(request->query, "longest"))
        return cw_error_new(CW_USAGE,
                            "longest cannot have a baseline, as operations pair by order");
    cw_join_rules rules = {.keys = {"rank", "group", "op", nth_column.name},
                           .sorted_keys = 1,
                           .shown = {"elapsed_ms", "transit_ms", "wait_ms", "name"}};
    return answer_joined(request, (cw_join){.rules = &rules});
}

static cw_error *join_overlap(cw_request *request)
{
    static const cw_join_rules rules = {
        .keys = {"rank", "step"},
        .sorted_keys = 2,
        .shown = {"computing_us", "communication_us", "not_overlapped_us", "free_us"},
        .shifted = "step"};
    return answer_joined(request, (cw_join){.rules = &rules});
}

#define JOINED(handler)                                                                            \
    .summary = "each figure X above comes as X, baseline_X and diff_X, which is X minus "          \
               "baseline_X; a label comes as X and baseline_X. --wide shows all of them",          \
    .opens_two_jobs = true, .run = (handler)

const cw_view cw_matrix_baseline_view = {JOINED(join_matrix), .layout = CW_LAYOUT_MATRIX};
const cw_view cw_durations_baseline_view = {JOINED(join_durations)};
const cw_view cw_op_stats_baseline_view = {JOINED(join_op_stats)};
const cw_view cw_ops_baseline_view = {JOINED(join_ops)};
const cw_view cw_overlap_baseline_view = {JOINED(join_overlap)};
