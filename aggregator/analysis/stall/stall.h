/* Jobs that stand still: hang, mismatch, deadlock and dead_rank. docs/hangs.md has the rules.
 *
 * Everything is judged by the ranks' own times, so the answer does not depend on when it is asked
 * for, or on whether the records are live or imported. */
#pragma once

#include "aggregator/analysis/stall/causes.h"

typedef struct {
    cw_scene scene;
    cw_verdict verdict;
} cw_stall;

/* What decides how long a stall may last. */
typedef struct {
    int64_t hang_after_ns; /* The operator's setting, which replaces the job's history; or 0. */
    int64_t
        pause_ns; /* The longest wait that the job has come out of, start-up aside; or CW_NULL. */
} cw_patience;

/* How long a job must stand still to count as stalled. */
static inline int64_t cw_shortest_stall(int64_t hang_after_ns)
{
    return hang_after_ns ? cw_min(hang_after_ns, CW_STALL_AFTER_NS) : CW_STALL_AFTER_NS;
}

/* `tail` must outlive the stall and not change. A stall that is shorter than `shortest_ns` is
 * explained only if it ended the job. */
void cw_stall_find(cw_stall *stall, const cw_tail *tail, int64_t shortest_ns);
void cw_stall_free(cw_stall *stall);

/* A rank that waits, whose history shows the job's pauses and on whose clock the incident's times
 * are. If none waits, the one that died; CW_NULL if there is nothing to explain. */
int64_t cw_stall_witness(const cw_stall *stall);

/* Whether any rank has certainly moved after `time_ns` on the clock of `rank`. */
bool cw_stall_moved_after(const cw_stall *stall, int64_t rank, int64_t time_ns);

/* How long this stall must last to be an incident. */
int64_t cw_stall_threshold(const cw_stall *stall, cw_patience patience);

/* Returns false if there is no incident, or none yet. Otherwise the caller frees `incident`, which
 * is open and lacks only its id. */
bool cw_stall_incident(const cw_stall *stall, cw_patience patience, cw_incident *incident);
