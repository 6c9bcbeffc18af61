#include "aggregator/analysis/slow/queues.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/split.h"
#include "common/memory.h"

void cw_queues_init(cw_queues *queues, const cw_catalog *catalog)
{
    *queues = (cw_queues){.of_rank = CW_MAP(cw_queue, 1), .takes_untimed = true};
    int64_t origin = CW_NULL;
    CW_EACH (const cw_rank, rank, &catalog->ranks.items) {
        if (rank->op_origin == CW_NULL)
            continue;
        *(cw_queue *)cw_map_insert(&queues->of_rank, &rank->rank, NULL) =
            (cw_queue){rank->rank, CW_NULL, CW_NULL, CW_NULL, CW_NULL};
        origin = cw_or(origin, rank->op_origin);
        queues->takes_untimed &= rank->op_origin == origin;
    }
    cw_map_sort(&queues->of_rank);
    cw_places_init(&queues->places, catalog);
}

void cw_queues_free(cw_queues *queues)
{
    CW_EACH (cw_queue, queue, &queues->of_rank.items) {
        for (int kind = 0; kind < CW_FED_KINDS; kind++)
            cw_array_free(&queue->items[kind]);
    }
    cw_map_free(&queues->of_rank);
    cw_symbols_free(&queues->links);
    cw_places_free(&queues->places);
    cw_error_free(queues->error);
    queues->error = NULL;
}

static bool has_global_peer(int64_t peer, int64_t flags)
{
    return peer >= 0 && peer < CW_MAX_RANKS && !cw_has_flag(flags, CW_PEER_IS_LOCAL);
}

static void add_call(cw_queue *queue, const cw_op *op)
{
    /* With the time blocked known, it is enough to know when the rank came back for it. */
    bool is_vague = cw_has_flag(op->flags, CW_END_UNOBSERVED) && op->blocked_ns == CW_NULL;
    if (op->end_ns == CW_NULL || is_vague || !cw_op_is_placed(op)) {
        if (op->end_ns != CW_NULL)
            queue->passed_ns = cw_max(queue->passed_ns, op->start_ns);
        return;
    }
    cw_op_type type = cw_op_type_of(op->type);
    int64_t space = cw_match_space_of(op);
    bool is_message = cw_op_is_paired(op);
    /* Field by field: a literal would be built on the stack and copied, which stalls. */
    cw_call *call = CW_PUSH(&queue->items[CW_FED_CALLS], cw_call);
    call->start_ns = op->start_ns;
    call->end_ns = op->end_ns;
    call->step = op->step;
    call->group = op->group;
    call->type = op->type;
    call->space = space;
    call->seq = op->seq;
    call->bytes = op->bytes;
    call->enqueue_ns = op->enqueue_ns;
    call->blocked_ns = op->blocked_ns;
    call->outside_ns = op->outside_ns;
    call->peer = has_global_peer(op->peer, op->flags) ? (int32_t)op->peer : -1;
    call->known_type = (uint8_t)type;
    call->is_message = is_message;
    call->synchronises =
        cw_op_type_synchronises(type) && !cw_has_flag(op->flags, CW_NOT_SYNCHRONISING);
    call->is_untimed = false;
}

/* It goes in as the shortest of calls, until cw_infer_waits() knows better. */
static void add_untimed_call(cw_queue *queue, cw_op op)
{
    op.flags &= CW_UNNUMBERED;
    op.end_ns = op.start_ns + 1;
    op.enqueue_ns = CW_NULL;
    add_call(queue, &op);
    cw_array *calls = &queue->items[CW_FED_CALLS];
    CW_AT(calls, cw_call, calls->count - 1)->is_untimed = true;
}

static void add_transfer(cw_queues *queues, cw_queue *queue, const cw_task *task,
                         const cw_symbols *symbols)
{
    if (!cw_task_is_transfer(task) || task->end_ns <= task->start_ns ||
        !has_global_peer(task->peer, task->flags) || task->peer == task->rank ||
        cw_has_flag(task->flags, CW_SUMMED))
        return;
    cw_symbols_copy(&queues->links, symbols, task->link);
    *CW_PUSH(&queue->items[CW_FED_TRANSFERS], cw_transfer) = (cw_transfer){
        task->start_ns, task->end_ns, task->peer, task->group, task->link, task->seq, task->bytes};
}

/* A library inside the job knows its peers only by their places in the group. Those that their
 * members have declared count; an inferred one could get a link blamed that nobody used. */
static void make_global(cw_queues *queues, cw_symbol group, int64_t *peer, int64_t *flags)
{
    int64_t rank = cw_rank_at_place(&queues->places, group, *peer);
    if (rank != CW_NULL && cw_place_of_rank(&queues->places, group, rank) == *peer) {
        *peer = rank;
        *flags &= ~(int64_t)CW_PEER_IS_LOCAL;
    }
}

static bool add_with_global_peer(cw_queues *queues, cw_queue *queue, cw_kind kind,
                                 const void *record, const cw_symbols *symbols)
{
    const cw_op *op = record;
    const cw_task *task = record;
    if (kind == CW_OP && cw_has_flag(op->flags, CW_PEER_IS_LOCAL) &&
        !cw_origin_is_profile(op->origin)) {
        cw_op copy = *op;
        make_global(queues, copy.group, &copy.peer, &copy.flags);
        add_call(queue, &copy);
        return true;
    }
    if (kind == CW_TASK && cw_has_flag(task->flags, CW_PEER_IS_LOCAL) &&
        cw_has_flag(task->flags, CW_TOTAL)) {
        cw_task copy = *task;
        make_global(queues, copy.group, &copy.peer, &copy.flags);
        add_transfer(queues, queue, &copy, symbols);
        return true;
    }
    return false;
}

void cw_queues_add(cw_queues *queues, cw_queue *queue, cw_kind kind, const void *record,
                   const cw_symbols *symbols)
{
    const cw_op *op = record;
    const cw_step *mark = record;
    const cw_compute *compute = record;
    queue->newest_ns = cw_max(queue->newest_ns, op->start_ns);
    if ((kind == CW_TASK || kind == CW_COMPUTE) && compute->start_ns <= queue->skipped_ns)
        return;
    if (add_with_global_peer(queues, queue, kind, record, symbols))
        return;
    if (kind == CW_OP && queues->takes_untimed && cw_has_flag(op->flags, CW_RUN_BY_HOST))
        add_untimed_call(queue, *op);
    else if (kind == CW_OP)
        add_call(queue, record);
    else if (kind == CW_TASK)
        add_transfer(queues, queue, record, symbols);
    else if (kind == CW_STEP && mark->end_ns > mark->start_ns)
        *CW_PUSH(&queue->items[CW_FED_MARKS], cw_interval) =
            (cw_interval){mark->start_ns, mark->end_ns, mark->step};
    else if (kind == CW_COMPUTE && compute->form <= CW_COMPUTE_KERNEL &&
             compute->end_ns > compute->start_ns)
        *CW_PUSH(&queue->items[CW_FED_COMPUTE], cw_interval) =
            (cw_interval){compute->start_ns, compute->end_ns, CW_NULL};
}

static int64_t start_at(const cw_queue *queue, cw_fed_kind kind, size_t index)
{
    return *(const int64_t *)cw_queue_at(queue, kind, index);
}

/* Of those that are loaded. A guess spares it a walk through memory that is not in the cache. */
static inline size_t count_until(const cw_queue *queue, cw_fed_kind kind, int64_t until_ns)
{
    size_t length = cw_queue_length(queue, kind), count = 0;
    if (kind == CW_FED_CALLS && queue->last_calls && queue->last_calls <= length &&
        start_at(queue, kind, queue->last_calls - 1) <= until_ns)
        count = queue->last_calls;
    while (count < length && start_at(queue, kind, count) <= until_ns)
        count++;
    return count;
}

size_t cw_queues_count(cw_queues *queues, cw_queue *queue, cw_fed_kind kind, int64_t until_ns)
{
    size_t count = count_until(queue, kind, until_ns);
    while (cw_queues_peek(queues, queue, kind, count, until_ns))
        count++;
    return count;
}

static inline void drop(cw_queue *queue, cw_fed_kind kind, int64_t until_ns)
{
    size_t count = count_until(queue, kind, until_ns);
    queue->dropped[kind] += count;
    if (kind == CW_FED_CALLS)
        queue->last_calls = count;
}

void cw_queue_compact(cw_queue *queue)
{
    for (cw_fed_kind kind = 0; kind < CW_FED_KINDS; kind++) {
        size_t left = cw_queue_length(queue, kind);
        if (queue->dropped[kind] <= left)
            continue;
        memmove(queue->items[kind].items, cw_queue_at(queue, kind, 0), left * cw_fed_size(kind));
        queue->items[kind].count = left;
        queue->dropped[kind] = 0;
    }
}

void cw_queue_rewind(cw_queue *queue, int64_t time_ns)
{
    queue->loaded_ns = time_ns < queue->loaded_ns ? time_ns : queue->loaded_ns;
    for (cw_fed_kind kind = 0; kind < CW_FED_KINDS; kind++) {
        for (size_t left = cw_queue_length(queue, kind);
             left && start_at(queue, kind, left - 1) > time_ns; left--)
            queue->items[kind].count--;
    }
}

/* As cw_order_records() has it, or 0 if that takes fields which items lack. */
static int compare_items(const void *left, const void *right, cw_fed_kind kind)
{
    const cw_call *a = left, *b = right;
    if (a->start_ns != b->start_ns || kind != CW_FED_CALLS)
        return cw_compare(a->start_ns, b->start_ns);
    const int orders[] = {cw_compare(a->group, b->group), cw_compare(a->seq, b->seq),
                          cw_compare(a->type, b->type)};
    return cw_first_order(orders, CW_COUNT(orders));
}

bool cw_queue_merge(cw_queue *queue, cw_fed_kind kind, size_t index)
{
    size_t size = cw_fed_size(kind), length = cw_queue_length(queue, kind), overlap = 0;
    if (!index)
        return true;
    char *items = (char *)cw_queue_at(queue, kind, 0);
    const char *last_old = items + (index - 1) * size;
    while (index + overlap < length &&
           compare_items(last_old, items + (index + overlap) * size, kind) >= 0)
        overlap++;
    if (!overlap)
        return true;
    /* From the back, so that each item moves once. */
    char *fresh = memcpy(cw_resize(NULL, overlap, size), items + index * size, overlap * size);
    bool is_decided = true;
    for (size_t old = index; overlap;) {
        const char *newest = fresh + (overlap - 1) * size;
        int order = old ? compare_items(items + (old - 1) * size, newest, kind) : -1;
        char *place = items + (old + overlap - 1) * size;
        is_decided &= order != 0;
        memcpy(place, order > 0 ? items + --old * size : fresh + --overlap * size, size);
    }
    free(fresh);
    return is_decided;
}

void cw_queue_skip(cw_queue *queue, int64_t taken_ns, int64_t extras_ns)
{
    queue->loaded_ns = cw_max(queue->loaded_ns, taken_ns);
    queue->skipped_ns = cw_max(queue->skipped_ns, extras_ns);
    drop(queue, CW_FED_CALLS, taken_ns);
    drop(queue, CW_FED_MARKS, taken_ns);
    drop(queue, CW_FED_COMPUTE, extras_ns);
    drop(queue, CW_FED_TRANSFERS, extras_ns);
}
