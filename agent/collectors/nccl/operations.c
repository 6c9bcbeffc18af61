#include "agent/collectors/nccl/operations.h"

#include "agent/collectors/nccl/flows.h"
#include "agent/collectors/nccl/vocabulary.h"

/* NCCL announces an operation after it has launched the kernel. These are how much earlier that may
 * have begun: than the call, for errors in the clock, and than the announcement. */
#define BEFORE_CALL_NS (2 * CW_NS_PER_MS)
#define BEFORE_ANNOUNCEMENT_NS (10 * CW_NS_PER_MS)

#define OLDEST_CALL_NS (600000 * CW_NS_PER_MS)
#define ABSURD_EXCESS_NS (60000 * CW_NS_PER_MS) /* Of a duration over the time since the call. */

enum {
    TIME_BITS = 44,
    STREAM_BITS = 16,
    CHANNEL_BITS = 8,
    KEPT_STAMPS = 64, /* The GPU overwrites a channel's stamps after so many operations. */
};

cw_handle cw_call_start(const void *stream, bool is_captured)
{
    /* A captured call is the parent of every replay, and says nothing of their times or streams. */
    if (is_captured)
        return cw_handle_make(CW_HANDLE_INERT, 0);
    return cw_handle_make(CW_HANDLE_CALL, cw_hash_bits((uintptr_t)stream, STREAM_BITS)
                                                  << TIME_BITS |
                                              cw_low_bits((uint64_t)commwatch_now(), TIME_BITS));
}

/* Sets the enqueue time and the stream. Returns the earliest time for the kernel's start. */
static int64_t read_call(commwatch_op *record, cw_handle call, int64_t now_ns)
{
    int64_t age_ns = (int64_t)cw_low_bits((uint64_t)now_ns - call, TIME_BITS);
    record->enqueue_ns = now_ns;
    if (cw_handle_kind_of(call) != CW_HANDLE_CALL || age_ns > OLDEST_CALL_NS || age_ns >= now_ns)
        return now_ns - BEFORE_ANNOUNCEMENT_NS;
    record->enqueue_ns -= age_ns;
    record->stream = 1 + (int64_t)cw_low_bits(call >> TIME_BITS, STREAM_BITS);
    return record->enqueue_ns - BEFORE_CALL_NS;
}

/* NCCL launches a communicator's kernels one at a time. */
static int64_t next_launch(cw_communicator *communicator)
{
    int64_t launch = CW_PEEK(communicator->launches) + 1;
    CW_POKE(communicator->launches, launch);
    return launch;
}

cw_handle cw_launch_start(cw_handle context)
{
    cw_communicator *communicator = cw_communicator_of(context);
    if (communicator) {
        next_launch(communicator);
        CW_POKE(communicator->is_launching, true);
    }
    return cw_handle_make(CW_HANDLE_LAUNCH, context);
}

void cw_launch_stop(cw_handle launch)
{
    cw_communicator *communicator = cw_communicator_of(cw_handle_make(CW_HANDLE_CONTEXT, launch));
    if (communicator)
        CW_POKE(communicator->is_launching, false);
}

static void expect_channels(cw_operation *operation, cw_communicator *communicator, uint8_t count,
                            int64_t earliest_ns)
{
    int64_t launch = CW_PEEK(communicator->is_launching) ? CW_PEEK(communicator->launches)
                                                         : next_launch(communicator);
    operation->map = cw_tick_map_blank(communicator->ticks);
    cw_gpu_clock_read(communicator->clock, &operation->map);
    cw_channels_init(&operation->channels, count, launch, &operation->map, earliest_ns);
    operation->is_uncounted = !count;
    operation->has_begun = false;
    operation->first_start = operation->first_stop = (cw_sighting){0};
    operation->phase = CW_PHASE_QUEUED;
}

/* The operation gets its number even if it cannot be followed. */
static cw_handle enqueue(cw_communicator *communicator, commwatch_op *record, cw_handle call,
                         uint8_t channels, bool has_channels)
{
    int64_t now_ns = commwatch_now(), earliest_ns = read_call(record, call, now_ns);
    cw_operation *operation = cw_pool_claim(cw_operation_evict, now_ns);
    if (!operation) {
        commwatch_op_enqueue(record, record->enqueue_ns);
        commwatch_op_abandon(record);
        return cw_handle_make(CW_HANDLE_INERT, 0);
    }
    CW_POKE(operation->communicator, communicator);
    cw_flows_init(operation);
    operation->record = *record;
    record = &operation->record;
    if (has_channels) {
        commwatch_op_enqueue(record, record->enqueue_ns);
        expect_channels(operation, communicator, channels, earliest_ns);
    } else {
        record->flags |= COMMWATCH_UNTIMED;
        commwatch_op_record(record, record->enqueue_ns, record->enqueue_ns);
    }
    uint64_t identity = (uint64_t)record->type << CW_NUMBER_BITS |
                        cw_low_bits((uint64_t)record->seq, CW_NUMBER_BITS);
    cw_handle handle = cw_handle_child(operation->handle, CW_HANDLE_OPERATION, identity);
    operation->handle = handle;
    cw_pool_release(operation);
    return handle;
}

cw_handle cw_collective_start(cw_handle context, cw_handle call,
                              const cw_nccl_collective *collective)
{
    cw_communicator *communicator = cw_communicator_of(context);
    if (!communicator)
        return 0;
    commwatch_op record = {.size = sizeof record, .group = communicator->group};
    cw_describe_collective(&record, collective, communicator->size);
    return enqueue(communicator, &record, call, collective->channels,
                   communicator->settings.kernels);
}

cw_handle cw_message_start(cw_handle context, cw_handle call, const cw_nccl_message *message)
{
    cw_communicator *communicator = cw_communicator_of(context);
    if (!communicator)
        return 0;
    commwatch_op record = {.size = sizeof record, .group = communicator->group};
    cw_describe_message(&record, message);
    if (record.type == COMMWATCH_OTHER || message->peer < 0 ||
        message->peer >= communicator->size) {
        commwatch_op_missed(communicator->rank->handle);
        return 0;
    }
    /* A copy to self waits for nobody, and up to NCCL 2.30 nothing more is heard of it. */
    bool is_copy = message->peer == communicator->local_rank;
    if (is_copy)
        CW_POKE(communicator->history.may_slip, true);
    return enqueue(communicator, &record, call, message->channels,
                   communicator->settings.kernels && !is_copy);
}

static int64_t tick_of(uint64_t stamp)
{
    return stamp < CW_MOST_TICKS ? (int64_t)stamp : 0;
}

static cw_operation *hold_in_flight(cw_handle handle, cw_handle_kind kind)
{
    cw_operation *operation = cw_pool_hold(handle, kind);
    if (!operation || cw_operation_is_in_flight(operation))
        return operation;
    if (operation->is_uncounted && !operation->channels.stopped)
        CW_POKE(CW_PEEK(operation->communicator)->has_uncounted_channels, true);
    cw_pool_put_back(operation);
    return NULL;
}

static void begin(cw_operation *operation, int64_t tick, cw_stamp_trust trust)
{
    int64_t now_ns = commwatch_now(), start_ns = now_ns;
    operation->first_start = (cw_sighting){tick, now_ns};
    if (trust == CW_STAMP_GOOD && operation->map.anchor.tick)
        start_ns = cw_tick_time(&operation->map, tick);
    if (start_ns > now_ns)
        start_ns = now_ns;
    if (start_ns < operation->record.enqueue_ns)
        start_ns = operation->record.enqueue_ns;
    operation->record.flags &= ~(uint32_t)COMMWATCH_END_UNOBSERVED;
    commwatch_op_begin(&operation->record, start_ns);
    operation->has_begun = true;
    if (operation->is_uncounted)
        CW_POKE(CW_PEEK(operation->communicator)->has_uncounted_channels, true);
}

cw_handle cw_channel_start(cw_handle parent, const cw_nccl_channel *channel)
{
    cw_operation *operation = hold_in_flight(parent, CW_HANDLE_OPERATION);
    if (!operation)
        return 0;
    cw_channel_history *history = &CW_PEEK(operation->communicator)->history;
    int64_t tick = tick_of(channel->stamp);
    cw_stamp_trust trust = cw_channels_start(&operation->channels, history, channel->channel, tick);
    if (!operation->has_begun)
        begin(operation, tick, trust);
    operation->phase = CW_PHASE_RUNNING;
    cw_pool_release(operation);
    return cw_handle_child(parent, CW_HANDLE_CHANNEL, trust << CHANNEL_BITS | channel->channel);
}

/* Whether the stamps could have been taken between the call and now. */
static bool is_possible(const cw_operation *operation, int64_t first, int64_t last, int64_t now_ns)
{
    return first && last >= first &&
           cw_tick_span(&operation->map, last - first) <=
               now_ns - operation->record.enqueue_ns + ABSURD_EXCESS_NS;
}

/* Slipped stamps are sightings too, if late ones. By them a clock that was set back is found. */
static void learn_clock(cw_operation *operation, cw_sighting end)
{
    cw_sighting seen[] = {operation->first_start, operation->first_stop, end};
    if (!is_possible(operation, seen[0].tick, seen[1].tick, end.host_ns) ||
        (end.tick && seen[1].tick > end.tick))
        seen[0].tick = seen[1].tick = 0;
    cw_gpu_clock_learn(CW_PEEK(operation->communicator)->clock, seen, 3, &operation->map);
}

/* Sets the operation's start and end, if its channels tell them. */
static bool place(cw_operation *operation, int64_t now_ns)
{
    cw_channels *channels = &operation->channels;
    cw_channel_history *history = &CW_PEEK(operation->communicator)->history;
    cw_channels_fall_back(channels, history);
    bool is_timed = is_possible(operation, channels->first, channels->last, now_ns) &&
                    cw_channels_conclude(channels, history);
    learn_clock(operation, (cw_sighting){is_timed ? channels->last : 0, now_ns});
    if (!is_timed)
        return false;
    /* The length comes from the GPU alone, so no error in placing it can change it. */
    int64_t end_ns = cw_tick_time(&operation->map, channels->last);
    int64_t length_ns = cw_tick_span(&operation->map, channels->last - channels->first);
    if (end_ns <= length_ns)
        return false;
    operation->start_ns = end_ns - length_ns;
    operation->end_ns = end_ns;
    return true;
}

static void end_flight(cw_operation *operation)
{
    operation->phase = operation->flow_count ? CW_PHASE_OWING : CW_PHASE_FREE;
}

static void conclude(cw_operation *operation, int64_t now_ns)
{
    const cw_channels *channels = &operation->channels;
    commwatch_rank *rank = CW_PEEK(operation->communicator)->rank->handle;
    commwatch_op *record = &operation->record;
    bool lacks_stop = channels->open || channels->lacks_stamp;
    bool is_timed = place(operation, now_ns);

    record->flags &= ~(uint32_t)COMMWATCH_END_UNOBSERVED;
    if (is_timed) {
        record->flags |= lacks_stop ? COMMWATCH_END_UNOBSERVED : 0;
        if (record->enqueue_ns > operation->start_ns)
            record->enqueue_ns = operation->start_ns;
        commwatch_op_record(record, operation->start_ns, operation->end_ns);
    } else {
        record->flags |= COMMWATCH_UNTIMED;
        commwatch_op_record(record, record->enqueue_ns, record->enqueue_ns);
    }
    if (!is_timed || lacks_stop)
        commwatch_op_missed(rank);
    if (channels->has_rejected)
        cw_nccl_add_note(rank, CW_NOTE_SLIPPED);
    else if (!is_timed || lacks_stop)
        cw_nccl_add_note(rank, CW_NOTE_UNREPORTED);
    end_flight(operation);
}

void cw_channel_stop(cw_handle channel, uint64_t stamp)
{
    uint64_t detail = cw_handle_detail(channel);
    uint8_t index = (uint8_t)detail;
    if (!cw_channel_is_running(&cw_pool_slot(channel)->channels, index))
        return;
    cw_operation *operation = hold_in_flight(channel, CW_HANDLE_CHANNEL);
    if (!operation)
        return;
    cw_channels *channels = &operation->channels;
    int64_t tick = tick_of(stamp);
    if (cw_channels_stop(channels, &CW_PEEK(operation->communicator)->history, index,
                         (cw_stamp_trust)(detail >> CHANNEL_BITS), tick)) {
        if (!operation->first_stop.tick)
            operation->first_stop = (cw_sighting){tick, commwatch_now()};
        operation->phase = channels->open ? CW_PHASE_RUNNING : CW_PHASE_QUIET;
        if (cw_channels_are_done(channels))
            conclude(operation, commwatch_now());
    }
    cw_pool_release(operation);
}

void cw_operation_conclude(cw_operation *operation)
{
    conclude(operation, commwatch_now());
}

void cw_operation_abandon(cw_operation *operation)
{
    commwatch_op_abandon(&operation->record);
    operation->flow_count = 0;
    end_flight(operation);
}

bool cw_operation_evict(cw_operation *operation, int64_t now_ns)
{
    const cw_channel_history *history = &CW_PEEK(operation->communicator)->history;
    if (cw_operation_is_in_flight(operation) &&
        cw_channels_overtaken_by(&operation->channels, history) >= KEPT_STAMPS)
        conclude(operation, now_ns);
    if (operation->phase == CW_PHASE_OWING && !operation->proxy_ops)
        cw_flows_report(operation);
    return operation->phase == CW_PHASE_FREE;
}
