#include "aggregator/analysis/links.h"

#include <string.h>

static int64_t peer_form(int64_t flags)
{
    return cw_has_flag(flags, CW_PEER_IS_LOCAL) ? CW_LINK_PEER_IS_LOCAL : 0;
}

static void set_amount(cw_link_total *total, int64_t count, int64_t bytes, int64_t time_ns)
{
    total->count = count;
    total->bytes = bytes;
    /* Bandwidth is one over the other, so neither may count without the other. */
    total->timed_bytes = time_ns == CW_NULL ? CW_NULL : bytes;
    total->time_ns = bytes == CW_NULL ? CW_NULL : time_ns;
    total->large = CW_NULL;
}

cw_link_total cw_transfer_link(const cw_task *task, cw_symbol type)
{
    bool summed = cw_has_flag(task->flags, CW_SUMMED);
    cw_link_total total = {task->rank, task->group,
                           type,       summed ? CW_LINK_REPORTED_BY_LINK : peer_form(task->flags),
                           task->peer, task->link};
    set_amount(&total, summed ? task->count : 1, task->bytes,
               cw_minus(task->end_ns, task->start_ns));
    int64_t limit = cw_large_packet_bytes(cw_link_class_of(task->link));
    if (limit != CW_NULL && total.count != CW_NULL && total.bytes != CW_NULL)
        total.large = total.bytes / total.count > limit ? total.count : 0;
    return total;
}

cw_link_total cw_reported_link(const cw_reported *figure)
{
    cw_link_total total = {figure->rank, figure->group,
                           figure->type, CW_LINK_REPORTED_BY_PEER | peer_form(figure->flags),
                           figure->peer, figure->link};
    set_amount(&total, CW_NULL, figure->bytes, figure->total_ns);
    return total;
}

static bool text_begins(const cw_symbols *symbols, cw_symbol symbol, const char *beginning)
{
    const char *text = symbol == CW_NULL ? NULL : cw_symbols_text(symbols, symbol);
    return text && strncasecmp(text, beginning, strlen(beginning)) == 0;
}

static int64_t route_form(const cw_resolved_op *resolved)
{
    const cw_op *op = resolved->op;
    if (text_begins(resolved->symbols, op->name, "MPI_") ||
        text_begins(resolved->symbols, op->name, "gloo"))
        return CW_LINK_NOT_NCCL;
    return text_begins(resolved->symbols, op->algorithm, "tree") ? CW_LINK_AS_TREE : 0;
}

void cw_op_links(const cw_resolved_op *resolved, cw_link_fn *emit, void *context)
{
    const cw_op *op = resolved->op;
    bool is_known = false, has_network = false;
    for (size_t i = 0; i < resolved->task_count; i++) {
        const cw_task *task = resolved->tasks[i];
        is_known |= cw_has_flag(task->flags, CW_ON_MAIN_PLANE);
        if (!cw_task_is_transfer(task))
            continue;
        cw_link_total total = cw_transfer_link(task, op->type);
        emit(context, &total);
        bool is_network = cw_link_class_of(task->link) == CW_LINK_RDMA;
        has_network |= is_network;
        is_known |= !is_network;
    }
    cw_op_type type = cw_op_type_of(op->type);
    if (is_known || !cw_op_implies_link(op, type) || (has_network && type == CW_SEND))
        return;
    int64_t form = peer_form(op->flags) | route_form(resolved);
    cw_link_total total = {op->rank, op->group, op->type, form, op->peer, CW_NULL};
    if (type != CW_SEND)
        total.form |= CW_LINK_IS_PATTERN | (has_network ? CW_LINK_BESIDE_NETWORK : 0);
    set_amount(&total, 1, op->bytes, has_network ? CW_NULL : resolved->split.transit_ns);
    emit(context, &total);
}
