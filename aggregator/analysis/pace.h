/* How ranks spend a step, in a form that compares runs of different lengths. docs/views.md has the
 * rules. What is not known is NaN. */
#pragma once

#include "aggregator/analysis/overlap.h"

typedef enum {
    CW_PACE_TIME, /* This and the next six are nanoseconds. */
    CW_PACE_COMPUTING,
    CW_PACE_EXPOSED,
    CW_PACE_FREE,
    CW_PACE_COMMUNICATION,
    CW_PACE_TRANSIT,
    CW_PACE_WAIT,
    CW_PACE_OPS,
    CW_PACE_BYTES,
    CW_PACE_FIGURES,
} cw_pace_figure;

typedef struct {
    int64_t rank;
    int64_t steps;              /* 1 for a whole selection that is not taken by steps. */
    double of[CW_PACE_FIGURES]; /* The mean over them. */
} cw_rank_pace;

typedef struct {
    cw_map ranks;   /* cw_rank_pace */
    cw_map lengths; /* Private: each step's, over the ranks. */
    int64_t first_step, last_step;
    int64_t basis; /* Of computing and overlap, on any rank. */
} cw_pace;

void cw_pace_init(cw_pace *pace);
void cw_pace_free(cw_pace *pace);

/* Of one of `activities`, which are sorted by rank and step. CW_NULL if it is not finished. */
int64_t cw_pace_step_length(const cw_array *activities, const cw_activity *activity,
                            const cw_overlap *overlap, const cw_rank *rank);

/* Adds the finished steps that `filter` takes, from all one rank's activities in the order of their
 * steps. Steps next to those help to tell the length of one without a mark. A rank must not come
 * twice. */
void cw_pace_add_steps(cw_pace *pace, const cw_array *activities, const cw_filter *filter,
                       const cw_catalog *catalog);

/* Adds a rank's whole activity as if it were one step. */
void cw_pace_add_whole(cw_pace *pace, const cw_activity *activity, const cw_catalog *catalog);

/* Over the ranks that know the figure. */
double cw_pace_mean(const cw_pace *pace, cw_pace_figure figure);

typedef struct {
    int64_t count;
    double median_ns;
    double error_ns; /* The standard error of their mean; 0 for a single step. */
} cw_step_spread;

cw_step_spread cw_pace_spread(const cw_pace *pace);
