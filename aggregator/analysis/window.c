#include "aggregator/analysis/window.h"

#include <stdlib.h>

#include "aggregator/analysis/order.h"
#include "aggregator/analysis/tally.h"
#include "proto/op_types.h"

enum {
    CARRIED_TABLES = 4
};

static void list_carried(cw_carry *carry, cw_block_table tables[CARRIED_TABLES])
{
    static const cw_kind kinds[] = {CW_STEP, CW_OP, CW_TASK};
    for (size_t i = 0; i < CARRIED_TABLES - 1; i++)
        tables[i] = (cw_block_table){cw_kind_schema(kinds[i]), &carry->records.of[kinds[i]]};
    tables[CARRIED_TABLES - 1] = (cw_block_table){&cw_lanes_schema, &carry->lanes};
}

void cw_carry_encode(const cw_carry *carry, cw_array *bytes)
{
    cw_block_table tables[CARRIED_TABLES];
    list_carried((cw_carry *)carry, tables);
    if (cw_records_count(&carry->records) || carry->lanes.count)
        cw_block_encode(tables, CARRIED_TABLES, &carry->records.symbols, bytes);
}

cw_error *cw_carry_decode(const void *data, size_t size, cw_carry *carry)
{
    cw_block_table tables[CARRIED_TABLES];
    list_carried(carry, tables);
    return size ? cw_block_decode(data, size, CW_TRUSTED, tables, CARRIED_TABLES,
                                  &carry->records.symbols)
                : NULL;
}

void cw_carry_free(cw_carry *carry)
{
    cw_records_free(&carry->records);
    cw_array_free(&carry->lanes);
}

enum {
    KNOWN_CALLS = 32
};

/* What the last operation of a kind has looked up. */
typedef struct {
    const cw_op *op; /* NULL if there has been none. */
    const cw_group *group;
    size_t kind; /* For the tally. */
    bool has_key;
    cw_match_key key;
    const cw_match_page *page; /* Of that key, or NULL. */
    uint64_t evictions;        /* When it was found. */
} known_call;

/* The state of one rank's pass through the window. */
typedef struct {
    const cw_window *window;
    const cw_symbols *symbols;
    cw_window_part part;
    cw_tally tally;
    int64_t base_ns;
    cw_array *marks, *ops, *tasks, *computes,
        *figures;     /* Pointers to the rank's records, in order. */
    cw_array claimed; /* The tasks of the operation at hand. */
    known_call known[KNOWN_CALLS];
} pass;

/* A task's position is unused after the log, so it says here whether an operation has taken it. */
enum {
    CLAIMED = 1
};

static int64_t slice_of(const pass *p, int64_t time_ns)
{
    return cw_slice_of(p->window->catalog, time_ns, p->base_ns);
}

static bool is_carried_in(const pass *p, const void *record)
{
    int64_t start_ns = ((const cw_record *)record)->start_ns;
    return start_ns < p->part.from_ns || slice_of(p, start_ns) < p->window->slice;
}

static bool outlasts_window(const pass *p, int64_t end_ns)
{
    if (p->part.until_ns != CW_NULL)
        return end_ns >= p->part.until_ns;
    return end_ns != CW_NULL && slice_of(p, end_ns) > p->window->slice;
}

static void carry_out(const pass *p, cw_kind kind, const void *record)
{
    cw_record *copy = cw_records_copy(&p->window->carried_out->records, kind, record, p->symbols);
    copy->position = CW_NULL;
}

/* The step of the latest mark that starts no later than `time_ns`, if it has not ended by then. */
static int64_t step_at(const pass *p, int64_t time_ns)
{
    cw_step *const *marks = p->marks->items;
    size_t low = 0, high = p->marks->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (marks[middle]->start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low && time_ns < marks[low - 1]->end_ns ? marks[low - 1]->step : CW_NULL;
}

static void apply_marks(pass *p)
{
    const cw_step *last = NULL;
    CW_EACH (cw_step *, mark, p->marks) {
        last = *mark;
        if (!is_carried_in(p, last))
            cw_tally_mark(&p->tally, last);
    }
    if (!last)
        return;
    if (outlasts_window(p, last->end_ns))
        carry_out(p, CW_STEP, last);
    cw_step *const *marks = p->marks->items;
    size_t begun = 0;
    CW_EACH (cw_op *, op, p->ops) {
        while (begun < p->marks->count && marks[begun]->start_ns <= (*op)->start_ns)
            begun++;
        if ((*op)->step == CW_NULL && begun && (*op)->start_ns < marks[begun - 1]->end_ns)
            (*op)->step = marks[begun - 1]->step;
    }
    CW_EACH (cw_compute *, compute, p->computes) {
        if ((*compute)->step == CW_NULL)
            (*compute)->step = step_at(p, (*compute)->start_ns);
    }
}

static cw_lanes carried_lanes(const pass *p)
{
    CW_EACH (const cw_lanes, lanes, &p->window->carried_in->lanes) {
        if (lanes->rank == p->tally.rank)
            return *lanes;
    }
    return cw_lanes_empty(p->tally.rank);
}

/* What has ended is forgotten, so that a change here does not ripple on through later windows. */
static void carry_lanes(const pass *p, cw_lanes lanes)
{
    if (!outlasts_window(p, lanes.compute_until_ns))
        lanes.compute_until_ns = lanes.compute_step = CW_NULL;
    if (!outlasts_window(p, lanes.communication_until_ns))
        lanes.communication_until_ns = lanes.communication_step = lanes.outside_until_ns = CW_NULL;
    if (!outlasts_window(p, lanes.sampled_until_ns))
        lanes.sampled_until_ns = CW_NULL;
    if (lanes.compute_until_ns != CW_NULL || lanes.communication_until_ns != CW_NULL ||
        lanes.sampled_until_ns != CW_NULL)
        *CW_PUSH(&p->window->carried_out->lanes, cw_lanes) = lanes;
}

static void sweep_lanes(pass *p)
{
    cw_lanes lanes = carried_lanes(p);
    cw_op *const *ops = p->ops->items;
    cw_compute *const *computes = p->computes->items;
    for (size_t o = 0, c = 0; o < p->ops->count || c < p->computes->count;) {
        if (o == p->ops->count ||
            (c < p->computes->count && computes[c]->start_ns <= ops[o]->start_ns)) {
            const cw_compute *compute = computes[c++];
            if (compute->form == CW_COMPUTE_SAMPLE) {
                cw_lane_gain gain = cw_lanes_add_sample(&lanes, compute);
                cw_tally_sample(&p->tally, compute, &gain);
            } else if (compute->form > CW_COMPUTE_KERNEL) {
                cw_tally_watched(&p->tally, compute);
            } else if (compute->end_ns > compute->start_ns) {
                cw_lane_gain gain = cw_lanes_add_compute(&lanes, compute);
                cw_tally_compute(&p->tally, compute, &gain);
            }
            continue;
        }
        const cw_op *op = ops[o++];
        if (op->end_ns > op->start_ns && cw_op_is_placed(op) && !is_carried_in(p, op) &&
            (p->tally.takes_all || cw_filter_takes_call(p->window->filter, op))) {
            cw_lane_gain gain = cw_lanes_add_op(&lanes, op);
            cw_tally_communication(&p->tally, op, &gain);
        }
    }
    carry_lanes(p, lanes);
}

static int compare_task_to(const cw_task *task, cw_symbol group, int64_t seq)
{
    return task->group != group ? cw_compare(task->group, group) : cw_compare(task->seq, seq);
}

static int by_operation(const void *left, const void *right)
{
    const cw_task *a = *(cw_task *const *)left, *b = *(cw_task *const *)right;
    int order = compare_task_to(a, b->group, b->seq);
    return order ? order
                 : cw_row_compare(cw_kind_schema(CW_TASK), a, b,
                                  offsetof(cw_task, start_ns) / sizeof(int64_t));
}

/* Given that group and number agree. A rank's sends, receives and collectives are numbered apart.
 */
static bool belongs_to(const cw_task *task, const cw_op *op)
{
    if (task->position == CLAIMED || task->start_ns < op->start_ns || task->start_ns > op->end_ns ||
        !cw_passes(task->type, op->type))
        return false;
    if (cw_has_flag(op->flags, CW_UNNUMBERED))
        return true;
    cw_op_type type = cw_op_type_of(op->type);
    if (type == CW_RECV && cw_task_is_transfer(task))
        return false;
    return (type != CW_SEND && type != CW_RECV) || cw_passes(task->peer, op->peer);
}

static void claim_tasks(pass *p, const cw_op *op)
{
    cw_task *const *tasks = p->tasks->items;
    size_t low = 0, high = p->tasks->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_task_to(tasks[middle], op->group, op->seq) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    p->claimed.count = 0;
    for (; low < p->tasks->count && compare_task_to(tasks[low], op->group, op->seq) == 0; low++) {
        if (belongs_to(tasks[low], op)) {
            tasks[low]->position = CLAIMED;
            *CW_PUSH(&p->claimed, cw_task *) = tasks[low];
        }
    }
}

static bool is_matched_alike(const cw_op *a, const cw_op *b)
{
    return !((a->rank ^ b->rank) | (a->origin ^ b->origin) | (a->group ^ b->group) |
             (a->type ^ b->type) | (a->peer ^ b->peer) | (a->space ^ b->space) |
             (a->epoch ^ b->epoch) | (a->flags ^ b->flags)) &&
           (a->end_ns == CW_NULL) == (b->end_ns == CW_NULL);
}

static known_call *look_up(pass *p, const cw_op *op)
{
    known_call *call = &p->known[cw_call_hash(op) % KNOWN_CALLS];
    if (!call->op || !is_matched_alike(call->op, op)) {
        call->op = op;
        call->group = cw_map_find(&p->window->catalog->groups, &op->group);
        /* No summary needs the other end of a message, but a visitor may show it. */
        call->has_key =
            (p->window->visit || !cw_op_is_paired(op)) && cw_match_key_of(op, &call->key);
        call->page = NULL;
        call->kind = SIZE_MAX;
    }
    return call;
}

static cw_error *find_match(const cw_window *window, known_call *call, const cw_op *op,
                            const cw_match **match)
{
    int64_t number = cw_match_page_number(op);
    if (!call->page || call->key.page != number || call->evictions != *window->evictions) {
        call->key.page = number;
        CW_TRY(window->find_page(window->pages, &call->key, &call->page));
        call->evictions = *window->evictions;
    }
    *match = &call->page->matches[cw_match_index(op)];
    return NULL;
}

static cw_error *account_op(pass *p, const cw_op *op)
{
    const cw_window *window = p->window;
    known_call *call = look_up(p, op);
    cw_resolved_op resolved;
    resolved.op = op;
    resolved.tasks = p->claimed.items;
    resolved.task_count = p->claimed.count;
    resolved.group = call->group;
    resolved.match = NULL;
    resolved.symbols = p->symbols;
    if (call->has_key)
        CW_TRY(find_match(window, call, op, &resolved.match));
    cw_split_op(&resolved);
    if (window->summary->wanted)
        cw_tally_op(&p->tally, &resolved, &call->kind);
    return window->visit ? window->visit(window->visitor, &resolved) : NULL;
}

static cw_error *account_ops(pass *p)
{
    const cw_filter *filter = p->window->filter;
    bool takes_all = p->tally.takes_all;
    p->claimed.count = 0;
    cw_array_sort(p->tasks, sizeof(cw_task *), by_operation);
    CW_EACH (cw_op *, each, p->ops) {
        const cw_op *op = *each;
        if (p->tasks->count)
            claim_tasks(p, op);
        if (outlasts_window(p, op->end_ns)) {
            carry_out(p, CW_OP, op);
            CW_EACH (cw_task *, task, &p->claimed)
                carry_out(p, CW_TASK, *task);
        } else if (takes_all || (cw_filter_takes_call(filter, op) &&
                                 cw_filter_takes_moment(filter, op->step, op->start_ns))) {
            CW_TRY(account_op(p, op));
        }
    }
    CW_EACH (cw_task *, each, p->tasks) {
        const cw_task *task = *each;
        cw_op owner = {.group = task->group, .seq = task->seq, .type = task->type, .name = CW_NULL};
        if (task->position != CLAIMED && cw_task_is_transfer(task) &&
            cw_filter_takes_call(filter, &owner))
            cw_tally_stray_transfer(&p->tally, task, step_at(p, task->start_ns));
    }
    return NULL;
}

static cw_error *show_record(const pass *p, cw_kind kind, const cw_record *record, int64_t step)
{
    const cw_window *window = p->window;
    return cw_filter_takes_moment(window->filter, step, record->start_ns)
               ? window->visit_record(window->visitor, kind, record, p->symbols)
               : NULL;
}

static cw_error *show_records(const pass *p)
{
    CW_EACH (cw_step *, mark, p->marks) {
        if (!is_carried_in(p, *mark))
            CW_TRY(show_record(p, CW_STEP, (cw_record *)*mark, (*mark)->step));
    }
    CW_EACH (cw_compute *, compute, p->computes)
        CW_TRY(show_record(p, CW_COMPUTE, (cw_record *)*compute, (*compute)->step));
    CW_EACH (cw_reported *, figure, p->figures)
        CW_TRY(show_record(p, CW_REPORTED, (cw_record *)*figure, (*figure)->step));
    return NULL;
}

static cw_error *analyse_rank(pass *p)
{
    apply_marks(p);
    sweep_lanes(p);
    CW_EACH (cw_reported *, figure, p->figures)
        cw_tally_figure(&p->tally, *figure);
    cw_error *error = p->window->visit_record ? show_records(p) : NULL;
    if (!error)
        error = account_ops(p);
    cw_tally_flush(&p->tally);
    return error;
}

static void add_carried(const cw_records *carried, uint32_t ranks, cw_records *records)
{
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < carried->of[kind].count; i++) {
            const cw_record *record = cw_records_at(carried, kind, i);
            if (ranks >> record->rank % CW_BAND_RANKS & 1)
                cw_records_copy(records, kind, record, &carried->symbols);
        }
    }
}

cw_error *cw_window_analyse(const cw_window *window, cw_window_part part, cw_records *records)
{
    add_carried(&window->carried_in->records, part.ranks, records);
    cw_ordered marks = {0}, ops = {0}, tasks = {0}, computes = {0}, figures = {0};
    cw_order_records(records, CW_STEP, window->catalog, &marks);
    cw_order_records(records, CW_OP, window->catalog, &ops);
    cw_order_records(records, CW_TASK, window->catalog, &tasks);
    cw_order_records(records, CW_COMPUTE, window->catalog, &computes);
    cw_order_records(records, CW_REPORTED, window->catalog, &figures);

    pass p = {window, &records->symbols, part};
    cw_tally_init(&p.tally, window->summary, window->filter, p.symbols);
    cw_error *error = NULL;
    for (int64_t i = 0; i < CW_BAND_RANKS && !error; i++) {
        p.tally.rank = window->band * CW_BAND_RANKS + i;
        const cw_rank *rank = cw_map_find(&window->catalog->ranks, &p.tally.rank);
        if (!rank || !(part.ranks >> i & 1))
            continue;
        p.base_ns = rank->base_ns;
        p.marks = &marks.of_rank[i];
        p.ops = &ops.of_rank[i];
        p.tasks = &tasks.of_rank[i];
        p.computes = &computes.of_rank[i];
        p.figures = &figures.of_rank[i];
        error = analyse_rank(&p);
    }
    cw_tally_free(&p.tally);
    cw_array_free(&p.claimed);
    cw_ordered_free(&marks);
    cw_ordered_free(&ops);
    cw_ordered_free(&tasks);
    cw_ordered_free(&computes);
    cw_ordered_free(&figures);
    return error;
}
