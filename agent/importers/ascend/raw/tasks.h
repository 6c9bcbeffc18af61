/* What an operator's tasks mean: which are transfers and waits, and which plane splits its time. */
#pragma once

#include "agent/importers/ascend/raw/entry.h"
#include "proto/model.h"

typedef enum {
    CW_NO_PAYLOAD,
    CW_PAYLOAD,
    /* An RDMA send in a trace, which does not say if it carries data or a signal. */
    CW_SEND_WITH_NOTIFY_ID,
    CW_SEND_WITHOUT_NOTIFY_ID,
} cw_payload;

/* A task that waits for the rest of its operator. */
typedef struct {
    cw_task task;
    cw_payload payload;
    size_t arrival; /* Orders the tasks that start together. */
} cw_held_task;

/* All but the operator's group, seq and type, and `arrival`. */
cw_held_task cw_task_of(const cw_entry *entry, cw_symbols *symbols);

/* For all the tasks (cw_held_task) of one operator: flags the main plane, and adds one transfer for
 * each run of RDMA payloads, whose parts become CW_TASK_OTHER. It reorders them. */
void cw_tasks_interpret(cw_array *tasks, const char *operator_name, cw_symbols *symbols);

/* Leaves a task only to be looked at, for some of its operator's others are missing. */
void cw_task_discount(cw_task *task);
