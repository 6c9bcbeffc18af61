/* The rules that explain a scene. Each marks the `fault` of the parties that it names. */
#pragma once

#include "aggregator/analysis/stall/scene.h"

typedef enum {
    CW_NO_CAUSE,
    CW_CAUSE_MISMATCH,
    CW_CAUSE_DEATH,
    CW_CAUSE_HOLD_UP, /* Ranks that others wait for, and that wait for nobody. */
    CW_CAUSE_CYCLE,
    CW_CAUSE_EXIT,
    CW_CAUSE_UNSEEN,
    CW_CAUSE_TRANSFER, /* Everybody entered. */
} cw_cause;

typedef struct {
    cw_cause cause;
    bool accuses; /* Otherwise the ranks with a fault are named and not blamed. */
    cw_confidence confidence;
    const cw_open_meeting
        *blocked;        /* A rule may leave it NULL; so may a death that nobody waits for. */
    bool cannot_end;     /* However long one waits. */
    bool gave_up;        /* Ranks died of the stall, as at a timeout. */
    int64_t outlived_ns; /* For how long others were seen alive after the first death. */
} cw_verdict;

/* Tries the rules in the order of their strength. Only deaths and mismatches are looked for in a
 * stall that is shorter than `shortest_ns`. */
cw_verdict cw_find_cause(cw_scene *scene, int64_t shortest_ns);

/* Whether the dumps are of different moments, between which the job moved. */
bool cw_dumps_show_motion(const cw_scene *scene);

/* The rules return whether they apply. */

/* Unless `doubtful_too`, it passes over ties, and sizes that a type may allow to differ. */
bool cw_find_mismatch(cw_scene *scene, bool doubtful_too, cw_verdict *verdict);

/* Unless `doubtful_too`, it passes over ranks of which only the heartbeats have ceased. It
 * leaves alone those that have a fault already. */
bool cw_find_death(cw_scene *scene, bool doubtful_too, cw_verdict *verdict);

bool cw_find_cycle(cw_scene *scene, cw_verdict *verdict);

/* The members of a meeting that made the same call. What need not agree is CW_NULL. */
typedef struct {
    cw_symbol type;
    int64_t bytes, count;
    cw_symbol dtype;
    int64_t root;
    const cw_op *op; /* One member's. */
    cw_array ranks;  /* int64_t, ascending */
} cw_call_side;

/* Appends the sides (cw_call_side), the largest first. */
void cw_list_sides(const cw_open_meeting *meeting, cw_array *sides);
void cw_sides_free(cw_array *sides);

/* Appends the shortest chain of waits (const cw_seat *) from the victim that is farthest from a
 * fault. Each hop is two seats of one meeting: of the rank that waits, and of the one that holds
 * it up. */
void cw_trace_chain(const cw_scene *scene, cw_array *hops);

/* The same for once round the cycle that `meeting` is a part of. */
void cw_trace_cycle(const cw_open_meeting *meeting, cw_array *hops);
