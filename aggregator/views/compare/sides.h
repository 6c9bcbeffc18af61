/* The two selections of a comparison, each opened as a request of its own. */
#pragma once

#include "aggregator/analysis/pairing.h"
#include "aggregator/views/request.h"

extern const cw_parameter cw_baseline_parameter, cw_baseline_step_parameter,
    cw_baseline_attempt_parameter, cw_baseline_since_parameter, cw_baseline_until_parameter;

#define CW_BASELINE_PARAMETERS                                                                     \
    &cw_baseline_parameter, &cw_baseline_step_parameter, &cw_baseline_attempt_parameter,           \
        &cw_baseline_since_parameter, &cw_baseline_until_parameter

typedef struct {
    /* Passes notes on to the answer, saying whose they are. Set `row` to take a view's rows. */
    cw_sink sink;
    void *context; /* For that `row`. */
    cw_request *answer;
    const char *label; /* "baseline", or NULL for the job in question. */

    char *job;
    const char *own_steps; /* What followed its name, or NULL. */
    cw_array arguments;
    cw_query query;     /* The answer's, as it applies to this side alone. */
    cw_request request; /* With its job open and its filter read. */
    cw_map groups;      /* cw_group_traits, paired with the other side's. */
    bool lacks_calls;   /* It has no group or operation like the one that the query names. */
} cw_side;

/* It must not move. */
typedef struct {
    cw_side job, baseline;
} cw_sides;

/* Reads JOB[:STEPS] from the arguments job and baseline, and all the filters. Arguments that are
 * named in `withheld`, which ends with NULL, reach neither side. Close them even if this fails. */
CW_MUST_USE cw_error *cw_sides_open(cw_sides *sides, cw_request *answer,
                                    const char *const *withheld);
void cw_sides_close(cw_sides *sides);

/* Says where either side's filter misses its attempt, and what either has lost. */
CW_MUST_USE cw_error *cw_sides_note_gaps(cw_sides *sides);

/* The id of the group's partner on the other side, or NULL. */
const char *cw_partner_id(const cw_sides *sides, const cw_side *side, cw_symbol group);
