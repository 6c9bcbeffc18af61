/* Writes Chrome trace events as the rows of a table, whose JSON is then a trace in the array form.
 * A rank is a process. Viewers drop slices of one thread that overlap without nesting, so a track
 * takes as many threads as it needs for none of its slices to overlap. */
#pragma once

#include "aggregator/views/timeline/slices.h"

typedef struct {
    cw_timeline *timeline; /* Borrowed. */
    cw_map tracks;
    int64_t thread_count;
} cw_trace_writer;

enum {
    CW_TRACE_COLUMN_COUNT = 8
};
extern const cw_column cw_trace_columns[CW_TRACE_COLUMN_COUNT];

void cw_trace_writer_init(cw_trace_writer *writer, cw_timeline *timeline);
void cw_trace_writer_free(cw_trace_writer *writer);

CW_MUST_USE cw_error *cw_trace_write_slice(cw_trace_writer *writer, cw_track track,
                                           const cw_slice *slice);

/* Names and orders the processes and threads used since the last call, and forgets them. */
CW_MUST_USE cw_error *cw_trace_write_names(cw_trace_writer *writer);

/* States the time at which `ts` is 0. */
CW_MUST_USE cw_error *cw_trace_write_origin(cw_trace_writer *writer);
