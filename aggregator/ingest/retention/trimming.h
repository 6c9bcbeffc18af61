/* One attempt in retention's hands, and what all its steps share. A step makes whole commits, each
 * with the holding, so a crash between any two leaves a store that describes itself. */
#pragma once

#include "aggregator/data/attempts.h"
#include "aggregator/ingest/filing.h"

typedef struct {
    cw_filing *filing;
    const cw_attempt *attempt;
    cw_write *write; /* Empty between steps. */
    int64_t *freed;  /* Bytes by family, added to. */
    /* Nothing more is expected for it, and all that it has is analysed. */
    bool is_over;
} cw_trimming;

/* How far one step goes. */
typedef struct {
    int64_t arrived_by_ns;
    int64_t bytes; /* It stops once the class has shrunk by so many. */
} cw_cut_off;

/* Sets `is_over`. All that arrived by `filed_ns` is repacked, and the aggregator has listened since
 * `listening_ns`. */
CW_MUST_USE cw_error *cw_trimming_ask_if_over(cw_trimming *trimming, const cw_policy *policy,
                                              int64_t filed_ns, int64_t listening_ns);

/* Once the attempt is analysed, brings up to date the sizes that are not counted as they change. */
CW_MUST_USE cw_error *cw_trimming_weigh(cw_trimming *trimming);

CW_MUST_USE cw_error *cw_trimming_commit(cw_trimming *trimming);

/* These three add to the step's commit, for every band. */
CW_MUST_USE cw_error *cw_trimming_remove_chunks(cw_trimming *trimming, cw_range slices,
                                                int64_t *bytes);
CW_MUST_USE cw_error *cw_trimming_weigh_chunks(cw_trimming *trimming, cw_range slices,
                                               int64_t *bytes);
/* None of the slices may be kept, and the holding must say already that they have expired. One call
 * for each commit. */
CW_MUST_USE cw_error *cw_trimming_remove_summaries(cw_trimming *trimming, cw_range slices);
