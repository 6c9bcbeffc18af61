/* One thing that a device did, as any raw form of a capture lists it. The readers put entries in
 * the order of time, and the sweep turns them into records. */
#pragma once

#include "agent/importers/sorter.h"
#include "common/number.h"

/* Of entries that start together, the earlier kind comes first. */
typedef enum {
    CW_ENTRY_COMPUTING, /* The vendor's own union of kernels, without their names. */
    CW_ENTRY_KERNEL,
    CW_ENTRY_CHORE, /* Other work of the device: a copy, an event, a notify. */
    CW_ENTRY_OPERATOR,
    CW_ENTRY_TASK,
    CW_ENTRY_KIND_COUNT,
} cw_entry_kind;

/* Unknown numbers are CW_NULL and unknown texts NULL. Texts are borrowed and in the vendor's words.
 * All the numbers come first, and nothing else lies among them or among the texts. */
typedef struct {
    int64_t kind;
    int64_t start_ns, end_ns;
    int64_t process, thread; /* For the reader's own use. */
    int64_t stream, model;
    int64_t lane;  /* An operator's tasks have the same lane as it has, */
    int64_t owner; /* and the same owner, where the source links them. */
    int64_t flags; /* An operator's for the model. On a task, CW_ON_MAIN_PLANE or 0 if stated. */

    /* Of an operator. */
    int64_t connection, count, group_size;

    /* Of a task. */
    int64_t plane, task_id, context, estimated_ns, bytes, source, destination;

    const char *name;
    const char *group; /* Its id or its hash. */
    const char *dtype, *algorithm, *notify_id, *transport, *link_type, *rdma_type;
} cw_entry;

cw_entry cw_entry_of(cw_entry_kind kind);

/* Sets the end from a duration. False unless the result is a span that the model can hold. */
bool cw_entry_set_span(cw_entry *entry, int64_t start_ns, int64_t duration_ns);

cw_sorter *cw_entry_sorter(void);
void cw_entry_add(cw_sorter *sorter, const cw_entry *entry);

/* The texts are valid until the next call. */
bool cw_entry_next(cw_sorter *sorter, cw_entry *entry);
