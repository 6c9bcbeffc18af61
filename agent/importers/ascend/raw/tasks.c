#include "agent/importers/ascend/raw/tasks.h"

#include <string.h>

#include "agent/importers/ascend/vocabulary.h"

enum {
    /* The tasks after the payloads that end an RDMA transfer: a signal and the wait for its answer,
     * and in a collective the same again as a barrier. */
    MESSAGE_TAIL = 2,
    COLLECTIVE_TAIL = 4,
    SIGNAL_SIZE = 4,
    WIDE_SIGNAL_SIZE = 8,
};

static const char no_notify_id[] = "18446744073709551615";

static bool is(const char *text, const char *word)
{
    return text && strcmp(text, word) == 0;
}

static int64_t rank_of(int64_t value)
{
    return value < 0 || value >= CW_MAX_RANKS ? CW_NULL : value;
}

static cw_symbol stated(cw_symbols *symbols, const char *text)
{
    return cw_ascend_is_stated(text) ? cw_symbols_add(symbols, text) : CW_NULL;
}

static bool is_copy(const cw_entry *entry)
{
    bool copies = is(entry->name, "Memcpy") || is(entry->name, "Reduce_Inline");
    if (is(entry->transport, "UB") || is(entry->transport, "UBoE"))
        return copies || is(entry->name, "Ub_Inline_Write") || is(entry->name, "Ub_Write_Or_Read");
    return copies && is(entry->transport, "SDMA");
}

static cw_payload payload_of(const cw_entry *entry)
{
    if (entry->rdma_type)
        return is(entry->rdma_type, "RDMA_SEND_PAYLOAD") ? CW_PAYLOAD : CW_NO_PAYLOAD;
    if (!is(entry->name, "RDMASend"))
        return CW_NO_PAYLOAD;
    if (entry->bytes > WIDE_SIGNAL_SIZE)
        return CW_PAYLOAD;
    return is(entry->notify_id, no_notify_id) ? CW_SEND_WITHOUT_NOTIFY_ID : CW_SEND_WITH_NOTIFY_ID;
}

static void set_kind(cw_task *task, const cw_entry *entry, cw_symbols *symbols)
{
    task->kind = CW_TASK_OTHER;
    task->peer = rank_of(entry->destination);
    if (is(entry->name, "Notify_Wait")) {
        task->kind = CW_TASK_WAIT;
        task->peer = task->peer == task->local_rank ? CW_NULL : task->peer;
    } else if (is_copy(entry) && cw_or(task->peer, task->local_rank) != CW_NULL) {
        task->kind = CW_TASK_TRANSFER;
        task->peer = cw_or(task->peer, task->local_rank);
        task->link = cw_symbols_add(symbols, cw_ascend_link(entry->link_type, entry->transport));
    }
}

cw_held_task cw_task_of(const cw_entry *entry, cw_symbols *symbols)
{
    cw_held_task held = {.payload = payload_of(entry)};
    cw_task *task = &held.task;
    cw_row_clear(cw_kind_schema(CW_TASK), task);
    task->start_ns = entry->start_ns;
    task->end_ns = entry->end_ns;
    task->flags = cw_or(entry->flags, 0) | CW_PEER_IS_LOCAL;
    task->name = cw_symbols_add(symbols, entry->name);
    task->plane = cw_ascend_id(entry->plane);
    task->bytes = entry->bytes < 0 ? CW_NULL : entry->bytes;
    task->local_rank = rank_of(entry->source);
    task->stream = cw_ascend_id(entry->stream);
    task->task_id = cw_ascend_id(entry->task_id);
    task->context = cw_ascend_id(entry->context);
    task->model = cw_ascend_id(entry->model);
    task->estimated_ns = entry->estimated_ns < 0 ? CW_NULL : entry->estimated_ns;
    if (!is(entry->notify_id, no_notify_id))
        task->notify_id = stated(symbols, entry->notify_id);
    task->transport = stated(symbols, entry->transport);
    task->link_type = stated(symbols, entry->link_type);
    task->dtype = cw_symbols_add(symbols, cw_ascend_dtype(entry->dtype));
    set_kind(task, entry, symbols);
    return held;
}

/* Stated, else the lowest plane that waits: in a mesh, plane 0 only copies within the chip. */
static void flag_main_plane(cw_array *tasks)
{
    int64_t stated_plane = CW_NULL, waiting = CW_NULL, sending = CW_NULL, lowest = CW_NULL;
    cw_symbol local = cw_symbol_of("local");
    CW_EACH (const cw_held_task, held, tasks) {
        const cw_task *task = &held->task;
        int64_t plane = cw_or(task->plane, 0);
        if (task->flags & CW_ON_MAIN_PLANE)
            stated_plane = cw_or(stated_plane, plane);
        if (task->kind == CW_TASK_WAIT)
            waiting = cw_min(waiting, plane);
        if (task->kind == CW_TASK_TRANSFER && task->link != local)
            sending = cw_min(sending, plane);
        lowest = cw_min(lowest, plane);
    }
    int64_t chosen = cw_or(stated_plane, cw_or(waiting, cw_or(sending, lowest)));
    CW_EACH (cw_held_task, held, tasks) {
        held->task.flags &= ~CW_ON_MAIN_PLANE;
        held->task.flags |= cw_or(held->task.plane, 0) == chosen ? CW_ON_MAIN_PLANE : 0;
    }
}

/* A send as small as a signal is data if it lacks the notify id that the signals have. */
static void settle_small_sends(cw_array *tasks)
{
    bool signals_have_ids = false;
    CW_EACH (const cw_held_task, held, tasks)
        signals_have_ids |= held->payload == CW_SEND_WITH_NOTIFY_ID;
    CW_EACH (cw_held_task, held, tasks) {
        if (held->payload == CW_SEND_WITHOUT_NOTIFY_ID &&
            (signals_have_ids || held->task.bytes > SIGNAL_SIZE))
            held->payload = CW_PAYLOAD;
    }
}

static int by_plane(const void *left, const void *right)
{
    const cw_held_task *a = left, *b = right;
    return a->task.plane != b->task.plane ? cw_compare(a->task.plane, b->task.plane)
                                          : cw_compare((int64_t)a->arrival, (int64_t)b->arrival);
}

static cw_held_task merge_run(cw_held_task *parts, size_t payloads, size_t count,
                              cw_symbols *symbols)
{
    cw_held_task merged = {.task = parts[0].task};
    cw_task *transfer = &merged.task;
    transfer->kind = CW_TASK_TRANSFER;
    transfer->name = cw_symbols_add(symbols, "RDMA transfer");
    transfer->link = cw_symbols_add(symbols, "rdma");
    transfer->peer = cw_or(transfer->peer, transfer->local_rank);
    transfer->end_ns = parts[count - 1].task.end_ns;
    transfer->task_id = transfer->context = transfer->estimated_ns = transfer->notify_id = CW_NULL;
    for (size_t i = 1; i < payloads; i++)
        transfer->bytes = cw_sum(transfer->bytes, parts[i].task.bytes);
    for (size_t i = 0; i < count; i++)
        parts[i].task.kind = CW_TASK_OTHER;
    return merged;
}

/* A run that lacks its tail is no transfer: nothing says when its data arrived. */
static void merge_rdma_runs(cw_array *tasks, size_t tail, cw_symbols *symbols)
{
    size_t count = tasks->count;
    for (size_t at = 0; at < count;) {
        cw_held_task *run = CW_AT(tasks, cw_held_task, at);
        size_t payloads = 0;
        while (at + payloads < count && run[payloads].payload == CW_PAYLOAD &&
               run[payloads].task.plane == run->task.plane)
            payloads++;
        size_t size = payloads + tail;
        if (payloads && at + size <= count && run[size - 1].task.plane == run->task.plane &&
            cw_or(run->task.peer, run->task.local_rank) != CW_NULL) {
            cw_held_task merged = merge_run(run, payloads, size, symbols);
            *CW_PUSH(tasks, cw_held_task) = merged;
            at += size;
        } else {
            at += payloads ? payloads : 1;
        }
    }
}

void cw_tasks_interpret(cw_array *tasks, const char *operator_name, cw_symbols *symbols)
{
    flag_main_plane(tasks);
    settle_small_sends(tasks);
    bool any_payload = false;
    CW_EACH (const cw_held_task, held, tasks)
        any_payload |= held->payload == CW_PAYLOAD;
    if (!any_payload)
        return;
    bool is_message = strcasestr(operator_name, "send") || strcasestr(operator_name, "receive");
    cw_array_sort(tasks, sizeof(cw_held_task), by_plane);
    merge_rdma_runs(tasks, is_message ? MESSAGE_TAIL : COLLECTIVE_TAIL, symbols);
}

void cw_task_discount(cw_task *task)
{
    task->kind = CW_TASK_OTHER;
    task->flags &= ~CW_ON_MAIN_PLANE;
}
