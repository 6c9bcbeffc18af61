/* Which records analysis can use. Everything past this check may rely on it. */
#include <math.h>

#include "proto/limits.h"
#include "proto/model.h"
#include "proto/op_types.h"

#define RANK_RANGE " must be " CW_RANK_RANGE

_Static_assert(CW_MAX_RANKS == 1048576, "as the messages say");

static bool absent_or_below(int64_t value, int64_t limit)
{
    return value == CW_NULL || (value >= 0 && value < limit);
}

static bool absent_or_natural(int64_t value)
{
    return value == CW_NULL || value >= 0;
}

static bool absent_or_length(int64_t ns)
{
    return absent_or_below(ns, CW_MAX_TIME_NS);
}

static bool absent_or_time(int64_t ns)
{
    return ns == CW_NULL || (ns > -CW_MAX_TIME_NS && ns < CW_MAX_TIME_NS);
}

static const char *span_fault(int64_t start_ns, int64_t end_ns, bool needs_end)
{
    if (start_ns == CW_NULL)
        return "start_ns is missing";
    if (end_ns == CW_NULL)
        return needs_end ? "end_ns is missing" : NULL;
    if (!absent_or_time(end_ns))
        return "end_ns is out of range";
    return end_ns < start_ns ? "end_ns is before start_ns" : NULL;
}

/* The fields that operations and their tasks share. */
static const char *call_fault(cw_symbol group, int64_t seq, int64_t peer, int64_t bytes)
{
    if (group == CW_NULL)
        return "group is missing";
    if (seq < 0)
        return seq == CW_NULL ? "seq is missing" : "seq is negative";
    if (!absent_or_below(peer, CW_MAX_RANKS))
        return "peer" RANK_RANGE;
    return absent_or_natural(bytes) ? NULL : "bytes is negative";
}

static const char *op_fault(const cw_op *op)
{
    const char *fault = call_fault(op->group, op->seq, op->peer, op->bytes);
    if (fault)
        return fault;
    if (op->type == CW_NULL)
        return "op is missing";
    if (!absent_or_below(op->space, CW_SPACE_PAIR + 1))
        return "space is unknown";
    if (!absent_or_natural(op->blocked_ns) || !absent_or_length(op->outside_ns))
        return "blocked_ns or outside_ns is out of range";
    if (!absent_or_length(op->transit_ns) || !absent_or_length(op->wait_ns) ||
        !absent_or_length(op->sync_ns))
        return "transit_ns, wait_ns or sync_ns is out of range";
    /* A receive from any source has no peer until it ends. */
    if (op->peer == CW_NULL && op->end_ns != CW_NULL && !cw_has_flag(op->flags, CW_UNNUMBERED)) {
        cw_op_type type = cw_op_type_of(op->type);
        if (type == CW_SEND || type == CW_RECV)
            return "peer is missing";
    }
    return span_fault(op->start_ns, op->end_ns, false);
}

static const char *task_fault(const cw_task *task)
{
    const char *fault = call_fault(task->group, task->seq, task->peer, task->bytes);
    if (fault)
        return fault;
    if (cw_or(task->kind, CW_TASK_TRANSFER) == CW_TASK_TRANSFER && task->peer == CW_NULL &&
        !cw_has_flag(task->flags, CW_SUMMED))
        return "peer is missing";
    if (task->count != CW_NULL && task->count < 1)
        return "count must be at least 1";
    return span_fault(task->start_ns, task->end_ns, task->kind == CW_TASK_WAIT);
}

static const char *reported_fault(const cw_reported *figure)
{
    if (figure->metric < 0 || figure->metric >= CW_METRIC_COUNT)
        return figure->metric == CW_NULL ? "metric is missing" : "metric is unknown";
    if (figure->total_ns == CW_NULL)
        return "total_ns is missing";
    /* A device can be at work on a step before its host has begun it. */
    if (figure->metric == CW_METRIC_PREPARING)
        return absent_or_time(figure->total_ns) ? NULL : "total_ns is out of range";
    if (!absent_or_length(figure->total_ns) || !absent_or_length(figure->shortest_ns) ||
        !absent_or_length(figure->longest_ns))
        return "a time is out of range";
    if (figure->metric == CW_METRIC_OP_STATS)
        return figure->type == CW_NULL ? "op is missing"
               : figure->count < 1     ? "count must be at least 1"
                                       : NULL;
    if (figure->metric != CW_METRIC_CELL && figure->metric != CW_METRIC_PICK)
        return NULL;
    if (figure->peer == CW_NULL || figure->bytes == CW_NULL)
        return "peer or bytes is missing";
    if (figure->metric == CW_METRIC_PICK && figure->place == CW_NULL)
        return "place is missing";
    return call_fault(figure->group, 0, figure->peer, figure->bytes);
}

static const char *progress_fault(const cw_progress *progress)
{
    if (!absent_or_time(progress->moved_ns) || !absent_or_time(progress->gone_ns))
        return "moved_ns or gone_ns is out of range";
    return progress->start_ns == CW_NULL ? "time_ns is missing" : NULL;
}

static bool absent_or_finite(int64_t bits)
{
    return bits == CW_NULL || isfinite(cw_real_from_bits(bits));
}

static const char *counter_fault(const cw_counter *counter)
{
    if (counter->name == CW_NULL)
        return "name is missing";
    if (!absent_or_natural(counter->count))
        return "count is negative";
    if (!absent_or_finite(counter->sum_bits) || !absent_or_finite(counter->max_bits) ||
        !absent_or_finite(counter->mean_bits))
        return "sum, max or mean is not a finite number";
    if (!absent_or_below(counter->style, CW_STYLE_MEMORY + 1))
        return "style is unknown";
    if (!absent_or_natural(counter->peak_bytes) || !absent_or_natural(counter->global_peak_bytes))
        return "peak_bytes or global_peak_bytes is negative";
    return absent_or_time(counter->since_ns) ? NULL : "since_ns is out of range";
}

static const char *member_fault(const cw_member *member)
{
    if (member->group == CW_NULL)
        return "group is missing";
    if (member->size == 0 || !absent_or_below(member->size, CW_MAX_RANKS + 1))
        return "size must be from 1 to 1048576";
    if (!absent_or_below(member->local_rank, cw_or(member->size, CW_MAX_RANKS)))
        return "local_rank is outside the group";
    return NULL;
}

static const char *route_fault(const cw_route *route)
{
    if (route->part < 0 || route->part > CW_ROUTE_CONNECTION)
        return "part is missing or unknown";
    if (route->group == CW_NULL && route->part != CW_ROUTE_CONNECTION)
        return "group is missing";
    if (route->size == 0 || !absent_or_below(route->size, CW_MAX_RANKS + 1))
        return "size must be from 1 to 1048576";
    int64_t size = cw_or(route->size, CW_MAX_RANKS);
    if (route->local_rank == CW_NULL || (route->peer == CW_NULL && route->part != CW_ROUTE_MEMBER))
        return "local_rank or peer is missing";
    if (!absent_or_below(route->local_rank, size) || !absent_or_below(route->peer, size) ||
        !absent_or_below(route->relay, size))
        return "local_rank, peer or relay is outside the group";
    if (!absent_or_below(route->channels, CW_MAX_CHANNELS + 1) ||
        !absent_or_below(route->first_channel, CW_MAX_CHANNELS - CW_MASK_CHANNELS + 1) ||
        !absent_or_below(route->channel_mask, INT64_C(1) << CW_MASK_CHANNELS))
        return "channels, first_channel or channel_mask is out of range";
    return NULL;
}

const char *cw_record_fault(cw_kind kind, const void *record)
{
    const cw_record *head = record;
    if (head->rank == CW_NULL)
        return "rank is missing";
    if (!absent_or_below(head->rank, CW_MAX_RANKS))
        return "rank" RANK_RANGE;
    if (!absent_or_time(head->start_ns))
        return "the time is out of range";
    switch (kind) {
    case CW_MEMBER:
        return member_fault(record);
    case CW_STEP: {
        const cw_step *step = record;
        return step->step == CW_NULL ? "step is missing"
                                     : span_fault(step->start_ns, step->end_ns, true);
    }
    case CW_OP:
        return op_fault(record);
    case CW_TASK:
        return task_fault(record);
    case CW_COMPUTE:
        if (!absent_or_below(((const cw_compute *)record)->form, CW_COMPUTE_SAMPLE + 1))
            return "form is unknown";
        return span_fault(head->start_ns, ((const cw_compute *)record)->end_ns, true);
    case CW_PROGRESS:
        return progress_fault(record);
    case CW_COUNTER:
        return counter_fault(record);
    case CW_REPORTED:
        return reported_fault(record);
    case CW_ROUTE:
        return route_fault(record);
    case CW_LOSS:
        return ((const cw_loss *)record)->count < 0 ? "count is missing or negative" : NULL;
    default:
        return NULL;
    }
}
