#include "agent/collectors/nccl/flows.h"

#include "agent/collectors/nccl/operations.h"

#define MOST_STEP_BYTES (UINT64_C(1) << 40)

enum {
    FLOW_BITS = 4,
    MOST_FLOWS = 1 << FLOW_BITS,
    SERIAL_BITS = 30,
    MOST_STEPS = 1 << 15,
    STEP_PROBES = 8,
    GUEST_BITS = 10,
};

typedef enum {
    STOPPED,
    STARTED,
    READY,
    ACCEPTED,
    STAGES,
} stage;

typedef struct {
    int32_t peer;
    uint32_t ready, accepted; /* Steps that are at that stage now. */
    int64_t steps, bytes;
    int64_t first_ns;   /* When the first was accepted. */
    int64_t changed_ns; /* The two sums reach this far. */
    int64_t transit_ns, wait_ns;
} flow;

/* Each row is guarded by the latch of the pool's slot. */
static flow flows[CW_POOL_SLOTS][MOST_FLOWS];

/* A step's serial number and its stage. It changes on the thread that drives the step. */
static _Atomic uint32_t steps[MOST_STEPS];
static _Atomic uint32_t next_serial;

/* Our handles for operations of other processes, by a hash of theirs. */
static _Atomic cw_handle guests[1 << GUEST_BITS];

void cw_flows_init(cw_operation *operation)
{
    operation->flow_count = 0;
    operation->proxy_ops = 0;
    operation->start_ns = operation->end_ns = 0;
    operation->guest_context = operation->guest_handle = 0;
}

static cw_operation *admit_guest(cw_handle context, cw_handle parent)
{
    cw_communicator *communicator = cw_communicator_shared_with(context);
    uint64_t identity = cw_handle_detail(parent);
    commwatch_name type = (commwatch_name)(identity >> CW_NUMBER_BITS);
    if (!communicator || cw_handle_kind_of(parent) != CW_HANDLE_OPERATION || !type ||
        type > COMMWATCH_OTHER)
        return NULL;
    cw_operation *guest = cw_pool_claim(cw_operation_evict, commwatch_now());
    if (!guest) {
        commwatch_op_missed(communicator->rank->handle);
        return NULL;
    }
    CW_POKE(guest->communicator, communicator);
    cw_flows_init(guest);
    guest->guest_context = context;
    guest->guest_handle = parent;
    guest->record = (commwatch_op){
        .size = sizeof guest->record,
        .group = communicator->group,
        .type = type,
        .seq = (int64_t)cw_low_bits(identity, CW_NUMBER_BITS),
    };
    return guest;
}

static cw_operation *hold_guest(cw_handle context, cw_handle parent)
{
    _Atomic cw_handle *known =
        &guests[cw_hash_bits(parent + cw_hash_bits(context, 63), GUEST_BITS)];
    cw_operation *guest = cw_pool_hold(CW_PEEK(*known), CW_HANDLE_OPERATION);
    if (guest && guest->guest_context == context && guest->guest_handle == parent)
        return guest;
    if (guest)
        cw_pool_put_back(guest);
    guest = admit_guest(context, parent);
    if (guest)
        CW_POKE(*known, guest->handle);
    return guest;
}

/* Its index, or -1 if the operation cannot have one for that peer. */
static int find_flow(cw_operation *operation, int peer)
{
    flow *row = flows[operation - cw_pool];
    for (int i = 0; i < operation->flow_count; i++) {
        if (row[i].peer == peer)
            return i;
    }
    const cw_communicator *communicator = CW_PEEK(operation->communicator);
    if (!CW_PEEK(communicator->context) || peer < 0 || peer >= communicator->size)
        return -1;
    if (operation->flow_count == MOST_FLOWS) {
        commwatch_op_missed(communicator->rank->handle);
        return -1;
    }
    row[operation->flow_count] = (flow){.peer = peer};
    return operation->flow_count++;
}

cw_handle cw_proxy_op_start(cw_handle context, cw_handle parent, const cw_nccl_proxy_op *proxy_op,
                            bool is_own)
{
    cw_handle handle = cw_handle_make(CW_HANDLE_INERT, 0);
    if (!proxy_op->is_send)
        return handle;
    /* Processes in different containers may have one pid, but never one context. */
    const cw_communicator *own = is_own ? cw_communicator_of(context) : NULL;
    cw_operation *operation =
        own ? cw_pool_hold(parent, CW_HANDLE_OPERATION) : hold_guest(context, parent);
    if (!operation) {
        if (own && cw_handle_kind_of(parent) == CW_HANDLE_OPERATION)
            commwatch_op_missed(own->rank->handle);
        return handle;
    }
    int index = find_flow(operation, proxy_op->peer);
    if (index >= 0) {
        operation->proxy_ops++;
        if (operation->phase == CW_PHASE_FREE)
            operation->phase = CW_PHASE_OWING;
        handle = cw_handle_child(operation->handle, CW_HANDLE_PROXY_OP, (uint64_t)index);
    }
    cw_pool_release(operation);
    return handle;
}

void cw_proxy_op_stop(cw_handle proxy_op)
{
    cw_operation *operation = cw_pool_hold(proxy_op, CW_HANDLE_PROXY_OP);
    if (!operation)
        return;
    operation->proxy_ops -= operation->proxy_ops > 0;
    cw_pool_release(operation);
}

/* Entries whose steps still run are passed over, but not for ever: a stop may never come. */
cw_handle cw_proxy_step_start(cw_handle parent)
{
    if (cw_handle_kind_of(parent) != CW_HANDLE_PROXY_OP)
        return 0;
    uint32_t serial;
    int probes = 0;
    do {
        serial = atomic_fetch_add_explicit(&next_serial, 1, memory_order_relaxed);
        serial = (uint32_t)cw_low_bits(serial, SERIAL_BITS);
    } while (CW_PEEK(steps[serial % MOST_STEPS]) % STAGES != STOPPED && ++probes < STEP_PROBES);
    CW_POKE(steps[serial % MOST_STEPS], serial * STAGES + STARTED);
    uint64_t index = cw_low_bits(cw_handle_detail(parent), FLOW_BITS);
    return cw_handle_child(parent, CW_HANDLE_PROXY_STEP, (uint64_t)serial << FLOW_BITS | index);
}

static void catch_up(flow *sum)
{
    int64_t now_ns = commwatch_now();
    if (sum->accepted)
        sum->transit_ns += now_ns - sum->changed_ns;
    else if (sum->ready)
        sum->wait_ns += now_ns - sum->changed_ns;
    sum->changed_ns = now_ns;
}

static void move_step(flow *sum, stage from, stage to, uint64_t bytes)
{
    catch_up(sum);
    sum->ready += (to == READY) - (from == READY && sum->ready);
    sum->accepted += (to == ACCEPTED) - (from == ACCEPTED && sum->accepted);
    if (to != ACCEPTED)
        return;
    if (!sum->steps++)
        sum->first_ns = sum->changed_ns;
    sum->bytes += bytes < MOST_STEP_BYTES ? (int64_t)bytes : 0;
}

/* A step only moves on. NCCL repeats "ready" at every poll, and that costs one comparison. */
static void advance(cw_handle step, stage to, uint64_t bytes)
{
    uint64_t detail = cw_handle_detail(step);
    uint32_t serial = (uint32_t)(detail >> FLOW_BITS), entry = CW_PEEK(steps[serial % MOST_STEPS]);
    stage from = entry % STAGES;
    if (entry / STAGES != serial || from == STOPPED || (to != STOPPED && to <= from))
        return;
    CW_POKE(steps[serial % MOST_STEPS], serial * STAGES + to);
    cw_operation *operation = cw_pool_hold(step, CW_HANDLE_PROXY_STEP);
    if (!operation)
        return;
    uint64_t index = cw_low_bits(detail, FLOW_BITS);
    if (index < operation->flow_count)
        move_step(&flows[operation - cw_pool][index], from, to, bytes);
    cw_pool_release(operation);
}

void cw_proxy_step_ready(cw_handle step)
{
    advance(step, READY, 0);
}

void cw_proxy_step_accepted(cw_handle step, uint64_t bytes)
{
    advance(step, ACCEPTED, bytes);
}

void cw_proxy_step_stop(cw_handle step)
{
    advance(step, STOPPED, 0);
}

/* A transfer must start within its operation, whose place is known less well than the proxy's. */
static int64_t start_of(const cw_operation *operation, const flow *sum)
{
    if (operation->guest_context)
        return sum->first_ns;
    int64_t latest_ns = operation->end_ns - sum->transit_ns;
    int64_t start_ns = sum->first_ns < latest_ns ? sum->first_ns : latest_ns;
    return start_ns > operation->start_ns ? start_ns : operation->start_ns;
}

void cw_flows_report(cw_operation *operation)
{
    const cw_communicator *communicator = CW_PEEK(operation->communicator);
    for (int i = 0; i < operation->flow_count; i++) {
        const flow *sum = &flows[operation - cw_pool][i];
        /* A step that never stopped has kept the clock running. */
        bool is_whole = !sum->ready && !sum->accepted;
        if (!is_whole)
            commwatch_op_missed(communicator->rank->handle);
        commwatch_traffic traffic = {
            .size = sizeof traffic,
            .flags = operation->guest_context ? COMMWATCH_HAS_SENDER : 0,
            .link = communicator->settings.link,
            .sender = cw_context_rank(operation->guest_context),
            .peer = sum->peer,
            .bytes = sum->bytes,
            .pieces = sum->steps,
            .transit_ns = is_whole ? sum->transit_ns : COMMWATCH_UNKNOWN,
            .wait_ns = is_whole ? sum->wait_ns : COMMWATCH_UNKNOWN,
            .start_ns = start_of(operation, sum),
        };
        if (sum->steps)
            commwatch_op_traffic(&operation->record, &traffic);
    }
    operation->flow_count = 0;
    operation->proxy_ops = 0;
    operation->phase = CW_PHASE_FREE;
}
