/* All that a timeline shows, as slices on tracks: steps, compute, operations, their tasks, and the
 * four lanes of overlap. */
#pragma once

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/timeline/timeline_plan.h"

/* In the order in which a viewer shows them. */
typedef enum {
    CW_TRACK_STEPS,
    CW_TRACK_COMPUTING,
    CW_TRACK_COMMUNICATION,
    CW_TRACK_NOT_OVERLAPPED,
    CW_TRACK_FREE,
    CW_TRACK_STREAM,
    CW_TRACK_GROUP,
    CW_TRACK_PLANE,
} cw_track_kind;

typedef struct {
    int64_t rank;
    cw_symbol group; /* Of a group or a plane; otherwise CW_NULL. */
    int64_t kind;
    int64_t number; /* Of a stream or a plane, if it has one; otherwise CW_NULL. */
} cw_track;

/* All is borrowed for the call that it is given to. */
typedef struct {
    const char *name, *category;
    int64_t start_ns, end_ns; /* After the origin. */
    cw_value args;
    const cw_resolved_op *resolved; /* If it is an operation. */
} cw_slice;

typedef struct {
    cw_error *(*slice)(void *context, cw_track track, const cw_slice *slice);
    cw_error *(*band_done)(void *context); /* Optional. */
    void *context;
} cw_slice_visitor;

/* Slices come as they are read; only the overlap lanes wait for the end of their band. The timeline
 * must be with records. */
CW_MUST_USE cw_error *cw_slices_visit(cw_timeline *timeline, const cw_slice_visitor *visitor);

/* An operation's slice, without a name or args. One that is pending lasts to the timeline's end. */
cw_slice cw_slice_of_op(const cw_timeline *timeline, const cw_timeline_rank *rank,
                        const cw_resolved_op *resolved);

/* For a track that is not a stream, a group or a plane. */
const char *cw_track_name(cw_track_kind kind);

cw_phrase cw_track_title(const cw_request *request, const cw_track *track);
