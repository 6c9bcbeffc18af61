#include "aggregator/views/timeline/trace_args.h"

#include "aggregator/views/values.h"

enum {
    SUMMED_FIELDS = 4
};

cw_value cw_args_of(cw_trace_args *args, const cw_value *fields, size_t count)
{
    args->fields.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (fields[i].type != CW_VALUE_NULL)
            *CW_PUSH(&args->fields, cw_value) = fields[i];
    }
    return cw_object(args->fields.items, args->fields.count);
}

static cw_value number(const char *key, int64_t value)
{
    return cw_keyed(key, cw_int(value));
}

static cw_value length(const char *key, int64_t ns)
{
    return cw_keyed(key, cw_us(ns));
}

static cw_value word(const char *key, const cw_symbols *symbols, cw_symbol symbol)
{
    return cw_keyed(key, cw_text(cw_symbols_text(symbols, symbol)));
}

static cw_value only_if(const char *key, bool holds)
{
    return cw_keyed(key, cw_text(holds ? "yes" : NULL));
}

static cw_value retry_flag(const char *key, int64_t flags, int64_t flag)
{
    return cw_keyed(key, cw_text(cw_has_flag(flags, flag)                ? "yes"
                                 : cw_has_flag(flags, CW_STATES_RETRIES) ? "no"
                                                                         : NULL));
}

/* Sums have no place in time, so they are a field of their operation and not slices. */
static cw_value summed_transfers(cw_trace_args *args, const cw_resolved_op *resolved)
{
    args->summed.count = args->summed_fields.count = 0;
    for (size_t i = 0; i < resolved->task_count; i++) {
        const cw_task *task = resolved->tasks[i];
        if (!cw_has_flag(task->flags, CW_SUMMED | CW_TOTAL) || !cw_task_is_transfer(task))
            continue;
        cw_value *fields = cw_array_grow(&args->summed_fields, sizeof *fields, SUMMED_FIELDS);
        fields[0] = word("link", resolved->symbols, task->link);
        fields[1] = number("count", task->count);
        fields[2] = number("bytes", task->bytes);
        fields[3] = length("time_us", cw_minus(task->end_ns, task->start_ns));
    }
    for (size_t at = 0; at < args->summed_fields.count; at += SUMMED_FIELDS)
        *CW_PUSH(&args->summed, cw_value) =
            cw_object(CW_AT(&args->summed_fields, cw_value, at), SUMMED_FIELDS);
    return args->summed.count ? cw_list(args->summed.items, args->summed.count) : cw_text(NULL);
}

cw_value cw_op_args(cw_trace_args *args, const cw_resolved_op *resolved, cw_places *places)
{
    const cw_op *op = resolved->op;
    const cw_split *split = &resolved->split;
    const cw_symbols *symbols = resolved->symbols;
    int64_t peer = cw_global_peer(places, op->group, op->peer, op->flags);
    int64_t awaited = cw_global_peer(places, op->group, split->waited_for, split->waited_for_flags);
    bool has_start = cw_op_is_placed(op) && !cw_has_flag(op->flags, CW_NOT_STARTED);
    int64_t queued_ns = has_start ? cw_minus(op->start_ns, op->enqueue_ns) : CW_NULL;
    return CW_ARGS(
        args, word("op", symbols, op->type), word("group", symbols, op->group),
        number("seq", op->seq), number("order", op->order), number("step", op->step),
        number("bytes", op->bytes), number("count", op->count), word("dtype", symbols, op->dtype),
        word("algorithm", symbols, op->algorithm), number("peer", peer),
        number("local_peer", cw_has_flag(op->flags, CW_PEER_IS_LOCAL) ? op->peer : CW_NULL),
        length("elapsed_us", cw_op_elapsed_ns(op)), length("transit_us", split->transit_ns),
        length("wait_us", split->wait_ns), length("sync_us", split->sync_ns),
        cw_keyed("basis", cw_basis(split->basis)), number("waited_for", awaited),
        length("queued_us", queued_ns), length("blocked_us", op->blocked_ns),
        number("stream_id", op->stream), number("connection_id", op->connection),
        number("model_id", op->model), retry_flag("relay", op->flags, CW_RELAYED),
        retry_flag("retry", op->flags, CW_RETRIED), word("caller", symbols, op->caller),
        only_if("pending", op->end_ns == CW_NULL),
        only_if("end_unobserved", cw_has_flag(op->flags, CW_END_UNOBSERVED)),
        cw_keyed("transfers", summed_transfers(args, resolved)));
}

cw_value cw_task_args(cw_trace_args *args, const cw_task *task, const char *op_name,
                      const cw_symbols *symbols, cw_places *places)
{
    int64_t elapsed_ns = cw_minus(task->end_ns, task->start_ns);
    int64_t peer = cw_global_peer(places, task->group, task->peer, task->flags);
    double bandwidth = task->bytes > 0 ? (double)task->bytes / cw_double(elapsed_ns) : NAN;
    return CW_ARGS(
        args, cw_keyed("operation", cw_text(op_name)), word("task_type", symbols, task->name),
        number("plane", task->plane), number("peer", peer), number("local_rank", task->local_rank),
        number("local_peer", cw_has_flag(task->flags, CW_PEER_IS_LOCAL) ? task->peer : CW_NULL),
        number("bytes", task->bytes), word("dtype", symbols, task->dtype),
        word("link", symbols, task->link), word("link_type", symbols, task->link_type),
        word("transport", symbols, task->transport), cw_keyed("bandwidth_gb_s", cw_real(bandwidth)),
        length("elapsed_us", elapsed_ns), length("estimated_us", task->estimated_ns),
        word("notify_id", symbols, task->notify_id), number("stream_id", task->stream),
        number("task_id", task->task_id), number("context_id", task->context),
        number("model_id", task->model),
        only_if("main_plane", cw_has_flag(task->flags, CW_ON_MAIN_PLANE)));
}

void cw_trace_args_free(cw_trace_args *args)
{
    cw_array_free(&args->fields);
    cw_array_free(&args->summed);
    cw_array_free(&args->summed_fields);
}
