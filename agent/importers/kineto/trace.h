/* What matters of one trace of PyTorch's profiler (Kineto), as its events have it. Times are in
 * nanoseconds, without the base time, which may come last. */
#pragma once

#include "agent/importers/kineto/facts.h"
#include "agent/importers/kineto/kernels.h"
#include "agent/importers/kineto/members.h"

/* Who carries out a call. */
typedef enum {
    CW_BY_UNKNOWN,
    CW_BY_NCCL,
    CW_BY_KERNEL, /* Any other that communicates. */
    CW_BY_HOST,   /* gloo or MPI, on a thread. */
} cw_carrier;

typedef struct {
    int64_t start_ns, end_ns;
    int64_t correlation, stream;
    cw_symbol name;
    int64_t step; /* CW_NULL until steps are cut. */
} cw_kernel;

/* Communication as it ran: in a kernel, or on a thread. */
typedef struct {
    int64_t start_ns, end_ns;
    int64_t correlation, external_id;
    int64_t track; /* Its stream or thread. */
    cw_symbol name;
    cw_symbol named_type; /* What a kernel's name suggests. */
    cw_carrier carrier;
    cw_facts facts;
} cw_execution;

/* The events around a call on the host, the most telling first. */
typedef enum {
    CW_HOST_RECORD,     /* record_param_comms */
    CW_HOST_ANNOTATION, /* nccl:all_reduce */
    CW_HOST_OPERATOR,   /* c10d::allreduce_ */
    CW_HOST_LAYERS,
} cw_host_layer;

typedef struct {
    int64_t start_ns, end_ns;
    int64_t thread, external_id;
    cw_host_layer layer;
    cw_facts facts;
} cw_host_event;

/* A call of the runtime or the driver. */
typedef struct {
    int64_t correlation;
    int64_t start_ns;
    int64_t thread;
} cw_launch;

typedef struct {
    int64_t start_ns, end_ns;
    int64_t number; /* Of a step. */
} cw_mark;

/* What is known of the file as a whole. Unknown numbers and symbols are CW_NULL. */
typedef struct {
    int64_t base_ns;
    int64_t rank, world_size, pid, device;
    cw_symbol host, versions;
    cw_array groups;                         /* cw_listed_group, in the order of their making. */
    int64_t first_ns, last_ns;               /* Of all events, */
    int64_t first_device_ns, last_device_ns; /* and of the device's, copies too. */
    int64_t events;
    int64_t mended, skipped; /* Those that were not valid JSON, or lacked their times. */
    bool is_cut;
    const char *excess; /* Static text that names the limit at which reading stopped, or NULL. */
} cw_envelope;

/* What the traces of one import share, once they have been read. */
typedef struct {
    cw_symbols symbols;
    cw_group_table groups;
} cw_trace_context;

typedef struct {
    cw_kernel_names *kernel_names; /* Borrowed. Its symbols get all of the trace's text. */
    cw_envelope envelope;          /* Without its groups. */
    cw_array group_config;         /* The text for cw_read_group_config(). */
    cw_array kernels;              /* cw_kernel: those that compute. */
    cw_array executions;           /* cw_execution */
    cw_array host_events;          /* cw_host_event */
    cw_array launches;             /* cw_launch */
    cw_array steps;                /* cw_mark */
    cw_array updates;              /* cw_mark: the optimizers' steps. */
    cw_array backwards;            /* int64_t: times at which gradients were worked out. */
} cw_trace;

/* Whether `head` seems to begin a trace. */
bool cw_trace_recognise(cw_bytes head, const char **hint);

/* Keeps all that can be read; the envelope says how much could not. */
void cw_trace_read(cw_input *input, cw_kernel_names *kernel_names, cw_trace *trace);
void cw_trace_free(cw_trace *trace);
