#include <stdlib.h>

#include "aggregator/views/caveats.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/op_name.h"
#include "aggregator/views/op_rows.h"
#include "aggregator/views/values.h"

enum {
    HELD_OPS = 1024 /* Each may have hundreds of tasks. */
};

static const cw_parameter plane_parameter = {"plane", "N", "one plane"};

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "global rank"},
    {"group", CW_VALUE_TEXT, "", "its communicator", true},
    {"name", CW_VALUE_TEXT, "", "its operation, as in the view 'ops'"},
    {"seq", CW_VALUE_INT, "", "the operation's number", true},
    {"step", CW_VALUE_INT, "", "the operation's step", true},
    {"plane", CW_VALUE_INT, "", "tasks on one plane follow each other, and planes run at once"},
    {"main_plane", CW_VALUE_TEXT, "", "yes if that plane splits the operation's time, or no"},
    {"task", CW_VALUE_TEXT, "", "the source's name for it, such as Notify_Wait"},
    {"kind", CW_VALUE_TEXT, "", "transfer, wait or other"},
    {"offset_us", CW_VALUE_REAL, "us", "from its operation's start to its own"},
    {"duration_us", CW_VALUE_REAL, "us", "from its start to its end"},
    {"peer", CW_VALUE_INT, "", "the global rank that it moves data with, or waits for"},
    {"link", CW_VALUE_TEXT, "", "hccs, rdma, local and so on"},
    {"bytes", CW_VALUE_INT, "B", "its size"},
    {"bandwidth_gb_s", CW_VALUE_REAL, "GB/s", "its size over its duration"},
    {"count", CW_VALUE_INT, "", "in a vendor's summary: how many equal transfers the row sums"},
    {"basis", CW_VALUE_TEXT, "", "measured, or reported for such a sum", true},
    {"start_ns", CW_VALUE_INT, "", "on the rank's own clock", true},
    {"estimated_us", CW_VALUE_REAL, "us", "the duration that the library expected", true},
    {"local_rank", CW_VALUE_INT, "", "the rank's place in the group", true},
    {"local_peer", CW_VALUE_INT, "", "the peer's", true},
    {"transport", CW_VALUE_TEXT, "", "in the source's words, such as SDMA", true},
    {"link_type", CW_VALUE_TEXT, "", "in the source's words, such as HCCS_SW", true},
    {"dtype", CW_VALUE_TEXT, "", "the type of its elements", true},
    {"notify_id", CW_VALUE_TEXT, "", "the signal that it records or waits for", true},
    {"stream", CW_VALUE_INT, "", "the device's stream", true},
    {"task_id", CW_VALUE_INT, "", "its id there", true},
    {"context_id", CW_VALUE_INT, "", "its id among the tasks that share that one", true},
    {"model_id", CW_VALUE_INT, "", "the compiled graph that it is a part of", true},
};

typedef struct {
    cw_op op;
    size_t first_task, task_count;
    int64_t main_plane;
} held_op;

typedef struct {
    cw_request *request;
    int64_t plane;
    cw_array ops, tasks;
    cw_symbols symbols;
    cw_places places;
    bool has_ops, has_tasks;
} lister;

static cw_error *hold_op(void *context, const cw_resolved_op *resolved)
{
    lister *l = context;
    held_op held = {*resolved->op, l->tasks.count, 0, cw_main_plane(resolved)};
    l->has_ops = true;
    l->has_tasks |= resolved->task_count > 0;
    for (size_t i = 0; i < resolved->task_count; i++) {
        const cw_task *task = resolved->tasks[i];
        if (!cw_passes(l->plane, cw_or(task->plane, 0)))
            continue;
        *CW_PUSH(&l->tasks, cw_task) = *task;
        cw_symbols_copy_row(&l->symbols, resolved->symbols, cw_kind_schema(CW_TASK), task);
        held.task_count++;
    }
    if (held.task_count) {
        *CW_PUSH(&l->ops, held_op) = held;
        cw_symbols_copy_row(&l->symbols, resolved->symbols, cw_kind_schema(CW_OP), resolved->op);
    }
    return NULL;
}

static const char *kind_of(const cw_task *task)
{
    return cw_task_is_transfer(task) ? "transfer" : task->kind == CW_TASK_WAIT ? "wait" : "other";
}

static cw_error *write_task(lister *l, const held_op *held, const char *name, const cw_task *task)
{
    const cw_op *op = &held->op;
    const cw_symbols *symbols = &l->symbols;
    bool summed = cw_has_flag(task->flags, CW_SUMMED);
    int64_t start_ns = summed || cw_has_flag(task->flags, CW_TOTAL) ? CW_NULL : task->start_ns;
    int64_t duration_ns = cw_minus(task->end_ns, task->start_ns);
    int64_t local_peer = cw_has_flag(task->flags, CW_PEER_IS_LOCAL)
                             ? task->peer
                             : cw_place_of_rank(&l->places, op->group, task->peer);
    const char *is_main = cw_or(task->plane, 0) == held->main_plane ? "yes" : "no";
    return CW_ROW(
        l->request, columns, cw_int(op->rank), cw_word(symbols, op->group), cw_text(name),
        cw_int(op->seq), cw_int(op->step), cw_int(task->plane),
        cw_text(held->main_plane == CW_NULL ? NULL : is_main), cw_word(symbols, task->name),
        cw_text(kind_of(task)), cw_us(cw_minus(start_ns, op->start_ns)), cw_us(duration_ns),
        cw_int(cw_global_peer(&l->places, op->group, task->peer, task->flags)),
        cw_word(symbols, task->link), cw_int(task->bytes),
        cw_real(task->bytes > 0 ? cw_double(task->bytes) / cw_double(duration_ns) : NAN),
        cw_int(task->count), cw_basis(summed ? CW_REPORTED_BASIS : CW_MEASURED), cw_int(start_ns),
        cw_us(task->estimated_ns),
        cw_int(cw_or(task->local_rank, cw_place_of_rank(&l->places, op->group, op->rank))),
        cw_int(local_peer), cw_word(symbols, task->transport), cw_word(symbols, task->link_type),
        cw_word(symbols, task->dtype), cw_word(symbols, task->notify_id), cw_int(task->stream),
        cw_int(task->task_id), cw_int(task->context), cw_int(task->model));
}

static int by_plane_and_start(const void *left, const void *right)
{
    const cw_task *a = left, *b = right;
    return a->plane != b->plane ? cw_compare(a->plane, b->plane)
                                : cw_row_compare(cw_kind_schema(CW_TASK), a, b,
                                                 offsetof(cw_task, start_ns) / sizeof(int64_t));
}

static cw_error *write_op(lister *l, const held_op *held)
{
    cw_task *tasks = CW_AT(&l->tasks, cw_task, held->first_task);
    qsort(tasks, held->task_count, sizeof *tasks, by_plane_and_start);
    char *name = cw_op_name(&l->symbols, held->op.name, held->op.type, held->op.seq);
    cw_error *error = NULL;
    for (size_t i = 0; i < held->task_count && !error; i++)
        error = write_task(l, held, name, &tasks[i]);
    free(name);
    return error;
}

static cw_error *write_held(void *context)
{
    lister *l = context;
    cw_array_sort(&l->ops, sizeof(held_op), cw_compare_listed_ops);
    CW_EACH (const held_op, held, &l->ops)
        CW_TRY(write_op(l, held));
    l->ops.count = l->tasks.count = 0;
    cw_symbols_free(&l->symbols);
    return NULL;
}

static cw_error *write_tasks(lister *l)
{
    CW_TRY(cw_integer_argument(l->request->query, "plane", &l->plane));
    CW_TRY(cw_list_ops(l->request, &(cw_op_lister){hold_op, write_held, l, HELD_OPS}));
    if (l->has_ops && !l->has_tasks)
        CW_TRY(cw_request_note(l->request,
                               "the source gives no tasks for these operations; Ascend's profiler "
                               "records them from Level1 on, and an events file can state them"));
    return cw_caveats_note(&(cw_caveats){.has_inferred_ranks = l->places.has_inferred}, l->request);
}

static cw_error *list_tasks(cw_request *request)
{
    lister l = {request, CW_NULL};
    cw_places_init(&l.places, &request->data.catalog);
    cw_error *error = write_tasks(&l);
    cw_places_free(&l.places);
    cw_array_free(&l.ops);
    cw_array_free(&l.tasks);
    cw_symbols_free(&l.symbols);
    return error;
}

const cw_view cw_tasks_view = {
    .name = "tasks",
    .summary = "the transfers, waits and other parts of operations, plane by plane",
    .example = "commwatch tasks llama --rank 1 --op hcom_allReduce__586_0_1",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &plane_parameter),
    CW_COLUMNS(columns),
    .run = list_tasks,
};
