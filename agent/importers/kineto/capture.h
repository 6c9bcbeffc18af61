/* One trace on its way to becoming records. Its calls, kernels and steps wait in a scratch file,
 * while the little that other ranks' traces can bear on stays in memory. */
#pragma once

#include "agent/importers/kineto/trace.h"

/* One operation. Times are CW_NULL where the trace lacks that side of it. */
typedef struct {
    int64_t issue_ns; /* When the host made the call, or else the best guess. It gives the order. */
    int64_t enqueue_ns, start_ns, end_ns;
    int64_t step;
    int64_t period; /* The last step that had begun, or -1. Calls are counted within one. */
    int64_t correlation, track;
    cw_symbol name;
    cw_carrier carrier;
    bool is_annotated;   /* The host's events show that a process group issued it. */
    bool is_on_worker;   /* Its thread is a group's own. */
    bool is_uncountable; /* It was issued before the capture, or is a call's second kernel. */
    cw_facts facts;
    size_t lane;
    cw_symbol group;
    int64_t epoch, seq; /* `seq` is CW_NULL if it cannot be matched. */
} cw_trace_call;

typedef struct {
    int64_t number;
    int64_t host_start_ns, host_end_ns;
    int64_t start_ns, end_ns; /* On the device, which may lag behind. */
    int64_t first_work_ns, last_work_ns;
} cw_trace_step;

typedef struct {
    cw_array calls;   /* cw_trace_call, by issue. */
    cw_array kernels; /* cw_kernel */
    cw_array steps;   /* cw_trace_step, by time. */
} cw_capture_body;

/* A call that no member can leave before all have entered. */
typedef struct {
    int64_t epoch, seq;
    int64_t start_ns, end_ns;
} cw_beat;

typedef enum {
    CW_LANE_NAMED,   /* The calls that name one group. */
    CW_LANE_STREAM,  /* A stream that belongs to one group. */
    CW_LANE_WORKERS, /* The threads of one group. */
    CW_LANE_MIXED,   /* Calls that may be of any of the rank's groups. */
} cw_lane_kind;

/* Calls that get their group together. */
typedef struct {
    cw_lane_kind kind;
    cw_carrier carrier;
    int64_t track;
    int64_t group_size;
    cw_symbol group; /* CW_NULL while it is not certain. */
    bool has_collectives, has_messages;
    bool is_timed;
    cw_array beats; /* cw_beat: its first ones, by epoch and number. */
} cw_call_lane;

typedef struct {
    const char *name; /* The file's. */
    cw_envelope envelope;
    int64_t rank;
    bool is_numbered; /* Its steps have the profiler's numbers, which all ranks share. */
    int64_t first_step, step_count;
    int64_t round;       /* The same in the captures that the ranks made together. */
    int64_t step_offset; /* Added to steps that are only counted. */
    bool is_astray;      /* Its calls are not those that the other ranks captured. */
    bool is_left_out;
    cw_array lanes; /* cw_call_lane */
    int64_t stored_at;
    size_t stored_counts[3];
} cw_trace_capture;

static inline bool cw_capture_is_damaged(const cw_trace_capture *capture)
{
    return capture->envelope.is_cut || capture->envelope.skipped;
}
