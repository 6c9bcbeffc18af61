/* What the timeline's rows and its trace share: which part of the attempt is shown, and where each
 * rank's times fall on the common axis. */
#pragma once

#include "aggregator/analysis/clocks.h"
#include "aggregator/analysis/ranges.h"
#include "aggregator/data/select.h"
#include "aggregator/views/request.h"

typedef struct {
    int64_t rank;
    /* These are on its own clock, and CW_NULL if there is none. */
    int64_t cutoff_ns;         /* Nothing that starts then or later is shown. */
    int64_t first_ns, last_ns; /* Of what is shown. */
    int64_t anchor_end_ns;     /* Of the operation that --align names. */

    cw_clock_line line; /* From its own clock to the axis. */
    int64_t quota;      /* How many of its operations are shown, */
    int64_t surveyed;   /* and how many of those the plan has seen. */
    bool is_cut;        /* The filter takes more. */
} cw_timeline_rank;

typedef struct {
    cw_request *request;
    bool with_records;         /* Step marks and compute are shown, besides operations. */
    cw_range visited;          /* The ranks that a visit reads: at first, all. */
    cw_filter filter;          /* The request's, perhaps with fewer steps. */
    cw_filter anchor;          /* What --align names, if any rank has an anchor. */
    cw_map ranks;              /* cw_timeline_rank, in order. */
    int64_t origin_ns, end_ns; /* Of all that is shown, on the axis; CW_NULL if nothing is. */
} cw_timeline;

extern const cw_parameter cw_align_parameter, cw_clocks_parameter, cw_limit_parameter;

/* Reads those parameters, and says in notes what was left out or could not be aligned. Free the
 * timeline even if this fails. */
CW_MUST_USE cw_error *cw_timeline_plan(cw_timeline *timeline, cw_request *request,
                                       bool with_records);

/* The same for a picture. Unless the query has steps, times or a limit, it keeps only as many of
 * the last steps as can be taken in at a look. */
CW_MUST_USE cw_error *cw_timeline_plan_picture(cw_timeline *timeline, cw_request *request,
                                               bool with_records);

void cw_timeline_free(cw_timeline *timeline);

typedef struct {
    cw_error *(*op)(void *context, cw_timeline_rank *rank, const cw_resolved_op *resolved);
    /* Sees step marks and compute, if the timeline is with records. */
    cw_error *(*record)(void *context, cw_timeline_rank *rank, cw_kind kind, const void *record,
                        const cw_symbols *symbols);
    cw_error *(*band_done)(void *context); /* Optional. */
    void *context;
} cw_timeline_visitor;

/* Visits all that is shown, band by band. */
CW_MUST_USE cw_error *cw_timeline_visit(cw_timeline *timeline, const cw_timeline_visitor *visitor);

static inline bool cw_timeline_visits(const cw_timeline *timeline, int64_t rank)
{
    return rank >= timeline->visited.first && rank < timeline->visited.end;
}

/* Whether it is the rank's operation that --align names. */
static inline bool cw_timeline_is_anchor(const cw_timeline *timeline, const cw_timeline_rank *rank,
                                         const cw_op *op)
{
    return op->end_ns != CW_NULL && op->end_ns == rank->anchor_end_ns &&
           cw_filter_takes_call(&timeline->anchor, op);
}

/* A rank's time as nanoseconds after the origin. */
static inline int64_t cw_timeline_at(const cw_timeline *timeline, const cw_timeline_rank *rank,
                                     int64_t own_ns)
{
    return cw_minus(cw_clock_line_at(&rank->line, own_ns), timeline->origin_ns);
}
