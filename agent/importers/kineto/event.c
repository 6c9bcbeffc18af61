#include "agent/importers/kineto/event.h"

#include "agent/importers/decimal.h"
#include "common/memory.h"
#include "proto/model.h"

#define STEP_PREFIX "ProfilerStep#"

typedef enum {
    NO_WORK,
    HOST_CALL,
    LAUNCH,
    KERNEL,
    COPY,
} category;

/* The capitals were in use until 2022. */
static const struct {
    cw_bytes name;
    category is;
} categories[] = {
    {CW_LITERAL("cpu_op"), HOST_CALL},   {CW_LITERAL("cuda_runtime"), LAUNCH},
    {CW_LITERAL("kernel"), KERNEL},      {CW_LITERAL("user_annotation"), HOST_CALL},
    {CW_LITERAL("cuda_driver"), LAUNCH}, {CW_LITERAL("gpu_memcpy"), COPY},
    {CW_LITERAL("gpu_memset"), COPY},    {CW_LITERAL("Operator"), HOST_CALL},
    {CW_LITERAL("Runtime"), LAUNCH},     {CW_LITERAL("Kernel"), KERNEL},
    {CW_LITERAL("Memcpy"), COPY},        {CW_LITERAL("Memset"), COPY},
};

enum {
    PHASE,
    CATEGORY,
    NAME,
    PROCESS,
    THREAD,
    START,
    LENGTH,
    ARGS,
    EVENT_KEYS
};
static const cw_bytes event_keys[EVENT_KEYS] = {
    CW_LITERAL("ph"),  CW_LITERAL("cat"), CW_LITERAL("name"), CW_LITERAL("pid"),
    CW_LITERAL("tid"), CW_LITERAL("ts"),  CW_LITERAL("dur"),  CW_LITERAL("args"),
};

enum {
    CORRELATION,
    STREAM,
    DEVICE,
    EXTERNAL_ID,
    ID_KEYS
};
static const cw_bytes id_keys[ID_KEYS] = {CW_LITERAL("correlation"), CW_LITERAL("stream"),
                                          CW_LITERAL("device"), CW_LITERAL("External id")};

typedef struct {
    cw_trace *trace;
    cw_symbols *symbols;
    bool is_lenient;
    cw_bytes fields[EVENT_KEYS];
    int64_t start_ns, end_ns;
} event;

static category category_of(cw_bytes name)
{
    for (size_t i = 0; i < CW_COUNT(categories); i++) {
        if (name.size == categories[i].name.size &&
            memcmp(name.data, categories[i].name.data, name.size) == 0)
            return categories[i].is;
    }
    return NO_WORK;
}

/* Older releases write a thread as "4711" and a stream as "stream 7". */
static int64_t track_of(const event *e)
{
    cw_bytes id = e->fields[THREAD];
    const char *space = id.size ? memrchr(id.data, ' ', id.size) : NULL;
    if (space)
        id = (cw_bytes){space + 1, id.size - (size_t)(space + 1 - id.data)};
    return cw_decimal_scaled(id, 0);
}

static void read_ids(const event *e, int64_t ids[ID_KEYS])
{
    cw_bytes values[ID_KEYS];
    cw_fields_of(e->fields[ARGS], e->is_lenient, id_keys, ID_KEYS, values);
    for (size_t i = 0; i < ID_KEYS; i++)
        ids[i] = cw_natural_from(values[i]);
}

static void add_launch(const event *e)
{
    int64_t ids[ID_KEYS];
    read_ids(e, ids);
    if (ids[CORRELATION] != CW_NULL)
        *CW_PUSH(&e->trace->launches, cw_launch) =
            (cw_launch){ids[CORRELATION], e->start_ns, track_of(e)};
}

static void add_kernel(const event *e)
{
    cw_trace *trace = e->trace;
    int64_t ids[ID_KEYS];
    read_ids(e, ids);
    trace->envelope.device = cw_min(trace->envelope.device, ids[DEVICE]);
    int64_t stream = ids[STREAM] == CW_NULL ? track_of(e) : ids[STREAM];
    cw_symbol name = cw_symbol_from(e->fields[NAME], e->symbols);
    cw_kernel_kind kind = cw_kernel_kind_of(trace->kernel_names, name);
    if (kind.kernel_class == CW_KERNEL_COMPUTES) {
        *CW_PUSH(&trace->kernels, cw_kernel) =
            (cw_kernel){e->start_ns, e->end_ns, ids[CORRELATION], stream, name, CW_NULL};
        return;
    }
    *CW_PUSH(&trace->executions, cw_execution) = (cw_execution){
        .start_ns = e->start_ns,
        .end_ns = e->end_ns,
        .correlation = ids[CORRELATION],
        /* For some time it only repeated the correlation. */
        .external_id = ids[EXTERNAL_ID] == ids[CORRELATION] ? CW_NULL : ids[EXTERNAL_ID],
        .track = stream,
        .name = kind.function,
        .named_type = kind.type,
        .carrier = kind.kernel_class == CW_KERNEL_OF_NCCL ? CW_BY_NCCL : CW_BY_KERNEL,
        .facts = cw_facts_of_record(e->fields[ARGS], e->is_lenient, e->symbols),
    };
}

static void add_host_execution(const event *e)
{
    cw_facts facts = cw_facts_of_call(e->fields[NAME], e->fields[ARGS], e->is_lenient, e->symbols);
    if (facts.type != CW_NULL)
        *CW_PUSH(&e->trace->executions, cw_execution) =
            (cw_execution){e->start_ns, e->end_ns,  CW_NULL,    CW_NULL, track_of(e),
                           facts.name,  facts.type, CW_BY_HOST, facts};
}

static void add_host_event(const event *e, cw_host_layer layer)
{
    cw_bytes args = e->fields[ARGS];
    cw_facts facts = layer == CW_HOST_RECORD
                         ? cw_facts_of_record(args, e->is_lenient, e->symbols)
                         : cw_facts_of_call(e->fields[NAME], args, e->is_lenient, e->symbols);
    if (facts.type == CW_NULL || facts.type == cw_symbol_of("wait") ||
        facts.type == cw_symbol_of("init"))
        return;
    /* Such an operator may have any name, and its kernel's is as good. */
    if (layer == CW_HOST_OPERATOR && !cw_bytes_begin(e->fields[NAME], "c10d::"))
        facts.type = CW_NULL;
    int64_t ids[ID_KEYS];
    read_ids(e, ids);
    *CW_PUSH(&e->trace->host_events, cw_host_event) =
        (cw_host_event){e->start_ns, e->end_ns, track_of(e), ids[EXTERNAL_ID], layer, facts};
}

static void add_step(const event *e)
{
    cw_bytes name = e->fields[NAME];
    int64_t number = cw_natural_from(
        (cw_bytes){name.data + strlen(STEP_PREFIX), name.size - strlen(STEP_PREFIX)});
    if (number != CW_NULL && number <= INT32_MAX)
        *CW_PUSH(&e->trace->steps, cw_mark) = (cw_mark){e->start_ns, e->end_ns, number};
}

/* "nccl:all_reduce", and not an operator such as "nccl::all_reduce". */
static bool is_annotation_of(cw_bytes name, const char *backend)
{
    return cw_bytes_begin(name, backend) && name.size > strlen(backend) &&
           name.data[strlen(backend)] != ':';
}

static void add_host_call(const event *e)
{
    cw_trace *trace = e->trace;
    cw_bytes name = e->fields[NAME];
    if (trace->envelope.pid == CW_NULL)
        trace->envelope.pid = cw_natural_from(e->fields[PROCESS]);
    if (cw_bytes_are(name, "record_param_comms"))
        add_host_event(e, CW_HOST_RECORD);
    else if (is_annotation_of(name, "nccl:"))
        add_host_event(e, CW_HOST_ANNOTATION);
    else if (cw_bytes_begin(name, "c10d::") || cw_bytes_begin(name, "symm_mem::"))
        add_host_event(e, CW_HOST_OPERATOR);
    else if (is_annotation_of(name, "gloo:") || is_annotation_of(name, "mpi:"))
        add_host_execution(e);
    else if (cw_bytes_begin(name, STEP_PREFIX))
        add_step(e);
    else if (cw_bytes_begin(name, "Optimizer.step#"))
        *CW_PUSH(&trace->updates, cw_mark) = (cw_mark){e->start_ns, e->end_ns, CW_NULL};
    else if (cw_bytes_begin(name, "autograd::engine::evaluate_function"))
        *CW_PUSH(&trace->backwards, int64_t) = e->start_ns;
}

static void add_event(const event *e, category is)
{
    cw_envelope *envelope = &e->trace->envelope;
    envelope->events++;
    envelope->first_ns = cw_min(envelope->first_ns, e->start_ns);
    envelope->last_ns = cw_max(envelope->last_ns, e->end_ns);
    if (is == KERNEL || is == COPY) {
        envelope->first_device_ns = cw_min(envelope->first_device_ns, e->start_ns);
        envelope->last_device_ns = cw_max(envelope->last_device_ns, e->end_ns);
    }
    if (is == KERNEL)
        add_kernel(e);
    else if (is == LAUNCH)
        add_launch(e);
    else if (is == HOST_CALL)
        add_host_call(e);
}

bool cw_trace_scan_event(cw_trace *trace, cw_scanner *scanner)
{
    event e = {trace, trace->kernel_names->symbols, .is_lenient = scanner->is_lenient};
    if (!cw_scan_fields(scanner, event_keys, EVENT_KEYS, e.fields))
        return false;
    category is = cw_bytes_are(e.fields[PHASE], "X") ? category_of(e.fields[CATEGORY]) : NO_WORK;
    if (is == NO_WORK)
        return true;
    int64_t length_ns = cw_decimal_scaled(e.fields[LENGTH], CW_US_TO_NS);
    e.start_ns = cw_decimal_scaled(e.fields[START], CW_US_TO_NS);
    e.end_ns = cw_sum(e.start_ns, length_ns);
    if (e.start_ns <= -CW_MAX_TIME_NS / 2 || length_ns < 0 || e.end_ns >= CW_MAX_TIME_NS)
        return false;
    add_event(&e, is);
    return true;
}
