/* A job that is planted record by record, for the analysis of stalls. Times are milliseconds from
 * the moment when it stops, and each rank's clock is off by another amount. */
#pragma once

#include <string.h>

#include "aggregator/analysis/phrase.h"
#include "aggregator/analysis/stall/stall.h"
#include "tests/support.h"

enum {
    LONG_MS = 200000, /* Past any threshold. */
    NEXT = 10,        /* The number of the first collective that is not history. */
    HOST_RANKS = 4,
};

typedef struct {
    int64_t size;
    cw_catalog catalog;
    cw_records records;
    cw_patience patience;
    cw_incident incident; /* The last that was found. */
    int64_t stalled_ns;
} stalled_job;

/* Ranks on hosts of four, which have finished NEXT all-reduces in the group "world". */
void job_start(stalled_job *job, int64_t size);
void job_free(stalled_job *job);

/* Declares a group of the ranks from `first` to `last`. */
void job_group(stalled_job *job, const char *group, int64_t first, int64_t last);

int64_t job_time(int64_t rank, int64_t ms);

/* The records that these return move when another is added. */
cw_op *job_pending(stalled_job *job, int64_t rank, const char *group, int64_t seq, int64_t ms);
cw_op *job_finished(stalled_job *job, int64_t rank, const char *group, int64_t seq, int64_t ms);
cw_op *job_message(stalled_job *job, int64_t rank, const char *type, int64_t peer, int64_t ms);
cw_progress *job_heartbeat(stalled_job *job, int64_t rank, int64_t ms, int64_t liveness);

/* Every rank but `absent`, which may be CW_NULL, waits in the world's next all-reduce. */
void job_wait_in_world(stalled_job *job, int64_t absent);

/* A heartbeat of every rank but `absent`. */
void job_heartbeats(stalled_job *job, int64_t ms, int64_t liveness, int64_t absent);

/* Checks for a verdict such as "hang: ranks 1, 3", "hang: nobody" or "none". */
#define assert_verdict(job, expected) assert_string_equal(job_verdict(job).text, expected)
#define assert_evidence(job, words) assert_non_null(strstr(job_evidence(job), words))

cw_phrase job_verdict(stalled_job *job);
const char *job_evidence(const stalled_job *job);
