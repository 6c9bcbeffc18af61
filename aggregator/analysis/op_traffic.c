#include "aggregator/analysis/op_traffic.h"

/* CW_NULL for a vendor's sum that does not say of how many. */
static int64_t packet_bytes_of(const cw_task *task)
{
    if (!cw_has_flag(task->flags, CW_SUMMED) || task->bytes == CW_NULL)
        return task->bytes;
    return task->count == CW_NULL ? CW_NULL : task->bytes / task->count;
}

static void add_time(cw_op_traffic *traffic, const cw_task *task, double reference,
                     int64_t *covered_ns)
{
    int64_t time_ns = task->end_ns - task->start_ns;
    traffic->timed_bytes = cw_sum(traffic->timed_bytes, task->bytes);
    traffic->time_ns = cw_sum(traffic->time_ns, time_ns);
    traffic->ideal_ns += isnan(reference) ? 0 : (double)task->bytes / reference;
    /* A vendor's sums do not say when they ran, so they are taken to follow each other. */
    if (!cw_has_flag(task->flags, CW_SUMMED)) {
        time_ns = cw_max(0, task->end_ns - cw_max(task->start_ns, *covered_ns));
        *covered_ns = cw_max(*covered_ns, task->end_ns);
    }
    traffic->busy_ns = cw_sum(traffic->busy_ns, time_ns);
}

cw_op_traffic cw_op_traffic_of(const cw_resolved_op *resolved, cw_link_class link_class,
                               bool (*takes)(int64_t packet_bytes), const cw_references *references)
{
    cw_op_traffic traffic = {0, CW_NULL, CW_NULL, CW_NULL, 0, CW_NULL, CW_NULL};
    int64_t covered_ns = CW_NULL;
    for (size_t i = 0; i < resolved->task_count; i++) {
        const cw_task *task = resolved->tasks[i];
        if (!cw_task_is_transfer(task) || task->bytes == CW_NULL ||
            cw_link_class_of(task->link) != link_class)
            continue;
        int64_t packet_bytes = packet_bytes_of(task);
        if (takes && !takes(packet_bytes))
            continue;
        traffic.bytes = cw_sum(traffic.bytes, task->bytes);
        if (packet_bytes > traffic.packet_bytes || traffic.link == CW_NULL) {
            traffic.packet_bytes = packet_bytes;
            traffic.link = task->link;
        }
        if (task->end_ns != CW_NULL)
            add_time(&traffic, task, cw_reference_of(references, task->link), &covered_ns);
    }
    if (traffic.busy_ns != CW_NULL)
        traffic.busy_ns = cw_min(traffic.busy_ns, resolved->op->end_ns - resolved->op->start_ns);
    return traffic;
}

int64_t cw_traffic_excess_ns(const cw_op_traffic *traffic, double ideal_ns)
{
    if (traffic->time_ns == CW_NULL)
        return CW_NULL;
    if (ideal_ns >= (double)traffic->time_ns)
        return 0;
    return traffic->busy_ns -
           llround((double)traffic->busy_ns * ideal_ns / (double)traffic->time_ns);
}
