/* What the parts of the view `compare` share. */
#pragma once

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/compare/run_figures.h"

#define CW_SAME_SHARE 0.01   /* A figure that changes by less is as it was. */
#define CW_NOTABLE_SHARE 0.1 /* Smaller parts of a change are not named. */

/* Operations of one type and owner on both sides, per rank and step. A side that has none has 0
 * calls, and NaN for what it could not say of them. */
typedef struct {
    cw_call_figures job, baseline;
    const char *type, *role, *group, *baseline_group; /* Borrowed; NULL where there is none. */
} cw_call_change;

/* A rank's time outside communication, which waiting for others does not lengthen. */
typedef struct {
    int64_t rank;
    double job_ns, baseline_ns;
    double computing_change_ns; /* NaN unless both sides record compute. */
} cw_rank_change;

typedef struct {
    cw_request *request;
    cw_sides sides;
    cw_runs runs;
    int64_t top; /* The most rows of a list. */
    /* Exposed communication if both sides know it, else all of it. */
    cw_pace_figure communication;
    bool splits_compute; /* Both know computing, in the same sense. */
    bool mixes_splits;   /* One side's transit and wait are inferred, and the other's are timed. */
    /* Each with the largest change first. */
    cw_array by_role, by_group; /* cw_call_change */
    cw_array ranks;             /* cw_rank_change */

    const char *section, *per; /* Of the rows to come. */
    cw_error *error;           /* Once there is one, no more rows are written. */
} cw_comparison;

/* Pointers may be NULL. */
typedef struct {
    const char *name, *text;
    const char *unit; /* NULL for a row without figures. */
    double baseline, value;
    const int64_t *rank;
    const cw_call_change *calls;
    const char *baseline_state, *state;
} cw_comparison_row;

void cw_comparison_write(cw_comparison *comparison, cw_comparison_row row);

/* Fills in the three lists. */
void cw_comparison_list_changes(cw_comparison *comparison);

/* The job's mean less the baseline's. */
double cw_comparison_change(const cw_comparison *comparison, cw_pace_figure figure);

/* Each writes the rows of its section. */
void cw_comparison_write_verdict(cw_comparison *comparison);
void cw_comparison_write_setup(cw_comparison *comparison);

/* Such as "all_reduce in dp-1" or "all_reduce (dp)". */
cw_phrase cw_calls_phrase(const cw_call_change *calls);

/* With its sign. */
cw_phrase cw_time_change_phrase(double ns);

typedef struct {
    const char *name;
    double change_ns; /* NaN if it is not known. */
} cw_time_part;

/* The notable parts of a change, which it sorts: "computing +3 ms, free time -1 ms", or nothing. */
cw_phrase cw_parts_phrase(cw_time_part *parts, size_t count, double whole_ns);

/* The same for the transit, wait and idle time of operations. */
cw_phrase cw_split_change_phrase(const cw_call_change *calls);
