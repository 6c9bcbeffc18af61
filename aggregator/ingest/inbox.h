/* The requests that wait for the writer, in a queue for each job. It does no I/O and has no lock.
 *
 * The worker files the log in order, so whatever one job has there delays all others. Each job
 * therefore has a budget for it, and past that its requests wait here. They go unacknowledged, and
 * so the pressure passes to the spools of that job's agents. */
#pragma once

#include <sys/queue.h>

#include "aggregator/data/vitals.h"
#include "common/error.h"
#include "common/map.h"

/* In records, roughly. A job's is a part of a second of the worker's time. A large job has more,
 * for it is filed in rounds that lie seconds apart. */
enum {
    CW_JOB_BUDGET = 1 << 19,
    CW_RANK_BUDGET = 1 << 9,
    CW_LOG_BUDGET = 32 * CW_JOB_BUDGET,
};

/* See cw_committed_fn in aggregator/engine.h. */
typedef void cw_written_fn(void *context, uint64_t request_id, const cw_array *undefined_sources,
                           const cw_error *error);

typedef struct cw_submission {
    STAILQ_ENTRY(cw_submission) link;
    struct cw_job_queue *queue;
    cw_written_fn *written;
    void *context;
    /* The writer's. */
    uint64_t id;
    int64_t load;
    cw_array undefined_sources;
    cw_error *error;

    size_t size;
    char request[];
} cw_submission;

STAILQ_HEAD(cw_submissions, cw_submission);

typedef struct {
    cw_map queues;    /* Those with requests, or with something in the log. */
    size_t turn;      /* Among them. */
    cw_array charges; /* What they have in the log, oldest first. */
    int64_t load;     /* Of all charges. */
    int64_t requests, bytes;
} cw_inbox;

void cw_inbox_init(cw_inbox *inbox);

/* No request may be left. */
void cw_inbox_free(cw_inbox *inbox);

/* Queues a copy of a serialised IngestRequest, for the job of its first batch. Snapshots have a
 * queue of their own, so that they pass their job's backlog. */
void cw_inbox_add(cw_inbox *inbox, const void *request, size_t size, cw_written_fn *written,
                  void *context);

/* The next job's oldest request, or NULL. With `even_held` it ignores the budgets. It must be
 * charged before the next call, and the caller frees it. */
cw_submission *cw_inbox_take(cw_inbox *inbox, bool even_held);

/* The submission's load, which may be 0, goes into that entry of the log. Returns what part of its
 * job's budget that is, where CW_JOB_BUDGET is the whole. */
int64_t cw_inbox_charge(cw_inbox *inbox, const cw_submission *submission, int64_t entry,
                        int64_t now_ns);

/* The entries from `entry` on were not written after all. */
void cw_inbox_revoke(cw_inbox *inbox, int64_t entry);

/* The entries before `entry` are filed. */
void cw_inbox_retire(cw_inbox *inbox, int64_t entry);

/* Fills in what is queued and held back, and the lag. */
void cw_inbox_measure(const cw_inbox *inbox, int64_t now_ns, cw_vitals *vitals);
