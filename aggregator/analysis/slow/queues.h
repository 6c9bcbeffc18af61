/* Each rank's records in order of time, fetched as they are asked for. */
#pragma once

#include "aggregator/analysis/places.h"
#include "common/speed.h"
#include "proto/op_types.h"

typedef enum {
    CW_FED_CALLS,     /* cw_call */
    CW_FED_MARKS,     /* cw_interval */
    CW_FED_COMPUTE,   /* cw_interval */
    CW_FED_TRANSFERS, /* cw_transfer */
    CW_FED_KINDS,
} cw_fed_kind;

/* The other two begin in the same way. */
typedef struct {
    int64_t start_ns, end_ns;
    int64_t step;
} cw_interval;

/* What the detectors need of an operation that has ended. */
typedef struct {
    int64_t start_ns, end_ns;
    int64_t step;
    cw_symbol group, type;
    int64_t space, seq; /* As in cw_match_key. `space` is CW_NULL if it is never matched. */
    int64_t bytes;
    int64_t enqueue_ns, blocked_ns, outside_ns;
    int32_t peer;       /* Global, or -1. */
    uint8_t known_type; /* cw_op_type */
    bool is_message;
    bool synchronises;
    bool is_untimed; /* Only its start is known. See untimed.h. */
} cw_call;

typedef struct {
    int64_t start_ns, end_ns;
    int64_t peer;
    cw_symbol group, link;
    int64_t seq;
    int64_t bytes;
} cw_transfer;

typedef struct {
    int64_t rank;
    int64_t loaded_ns;  /* It has had all records that start by then; CW_NULL for none. */
    int64_t skipped_ns; /* It takes no compute or transfer that starts by then. */
    int64_t newest_ns;  /* The latest start of any that it has had, */
    int64_t passed_ns;  /* and of a completed operation that made no call. */
    cw_array items[CW_FED_KINDS];
    size_t dropped[CW_FED_KINDS]; /* Items at the front that no longer count. */
    size_t last_calls;            /* How many were last dropped: the next step may have as many. */
} cw_queue;

#define CW_FOREVER INT64_MAX

typedef struct cw_queues {
    cw_map of_rank; /* cw_queue, by rank */
    /* Must raise the queue's loaded_ns, to CW_FOREVER at the end. It may fill others too. */
    cw_error *(*load)(struct cw_queues *queues, cw_queue *queue);
    void *source;
    cw_error *error; /* The first from `load`. Queues then seem to have ended. */
    cw_symbols links;
    cw_places places;
    bool takes_untimed; /* All ranks have the same source, so none has better times. */
} cw_queues;

/* Makes an empty queue for each of the catalog's ranks that has operations. */
void cw_queues_init(cw_queues *queues, const cw_catalog *catalog);
void cw_queues_free(cw_queues *queues);

/* For `load`: appends a record, or passes over one that tells the detectors nothing. */
void cw_queues_add(cw_queues *queues, cw_queue *queue, cw_kind kind, const void *record,
                   const cw_symbols *symbols);

/* Before adding: frees the room of what was dropped. */
void cw_queue_compact(cw_queue *queue);

/* Takes back all that starts after `time_ns`, so that it is loaded again. */
void cw_queue_rewind(cw_queue *queue, int64_t time_ns);

/* Puts the items from `index` on, which are in order, in their places among those before. False if
 * the queue lacks what would decide a place; it must then be rewound to before them. */
bool cw_queue_merge(cw_queue *queue, cw_fed_kind kind, size_t index);

/* These two load nothing. */
static inline size_t cw_queue_length(const cw_queue *queue, cw_fed_kind kind)
{
    return queue->items[kind].count - queue->dropped[kind];
}

static inline size_t cw_fed_size(cw_fed_kind kind)
{
    return kind == CW_FED_CALLS       ? sizeof(cw_call)
           : kind == CW_FED_TRANSFERS ? sizeof(cw_transfer)
                                      : sizeof(cw_interval);
}

static inline const void *cw_queue_at(const cw_queue *queue, cw_fed_kind kind, size_t index)
{
    return (const char *)queue->items[kind].items +
           (queue->dropped[kind] + index) * cw_fed_size(kind);
}

/* Asks the processor for the calls of what is probably the next step. They were queued seconds
 * ago, and lie too far from other ranks' for it to foresee. */
static inline void cw_queue_fetch(const cw_queue *queue)
{
    enum {
        MOST_CALLS = 32 /* After so many it can. */
    };
    size_t count = cw_min((int64_t)cw_queue_length(queue, CW_FED_CALLS),
                          cw_min((int64_t)queue->last_calls + 1, MOST_CALLS));
    cw_prefetch(cw_queue_at(queue, CW_FED_CALLS, 0), count * sizeof(cw_call));
}

/* The item at `index`, or NULL if there is none that starts by `until_ns`. Any later call may move
 * the items of every queue. */
static inline const void *cw_queues_peek(cw_queues *queues, cw_queue *queue, cw_fed_kind kind,
                                         size_t index, int64_t until_ns)
{
    while (index >= cw_queue_length(queue, kind) && queue->loaded_ns < until_ns && !queues->error)
        queues->error = queues->load(queues, queue);
    if (index >= cw_queue_length(queue, kind))
        return NULL;
    const cw_interval *item = cw_queue_at(queue, kind, index);
    return item->start_ns <= until_ns ? item : NULL;
}

/* How many items start by `until_ns`. */
size_t cw_queues_count(cw_queues *queues, cw_queue *queue, cw_fed_kind kind, int64_t until_ns);

/* Drops the calls and marks that start by `taken_ns`, and the rest by `extras_ns`. */
void cw_queue_skip(cw_queue *queue, int64_t taken_ns, int64_t extras_ns);
