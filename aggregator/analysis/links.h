/* What operations, transfers and a vendor's cells put on links, as rows that can be summed. */
#pragma once

#include "aggregator/analysis/split.h"
#include "aggregator/analysis/summary.h"

/* Gives a row for each of the operation's transfers. Without any, it gives one for a send, or for
 * the pattern of a collective that states its bytes. So it does beside transfers that are all
 * between nodes, since NCCL shows no others. The rows are borrowed. */
typedef void cw_link_fn(void *context, const cw_link_total *total);
void cw_op_links(const cw_resolved_op *resolved, cw_link_fn *emit, void *context);

/* Whether cw_op_links() gives a row for it if it has no tasks. That row's form follows from its
 * type, flags, name and algorithm. */
static inline bool cw_op_implies_link(const cw_op *op, cw_op_type type)
{
    /* A source that has split the operation has seen all its transfers, even if there were none. */
    return op->transit_ns == CW_NULL && op->end_ns != CW_NULL && type != CW_RECV &&
           (type == CW_SEND || op->bytes > 0);
}

/* `type` is that of the task's operation. */
cw_link_total cw_transfer_link(const cw_task *task, cw_symbol type);

/* For CW_METRIC_CELL and CW_METRIC_PICK. */
cw_link_total cw_reported_link(const cw_reported *figure);
