#include "tests/simulator/recorder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/memory.h"
#include "tests/simulator/layout.h"

#define HEARTBEAT_NS (5 * CW_SECOND)

typedef struct {
    int64_t step;
    int64_t seen;   /* Records, lost or not. */
    int64_t losing; /* How many more the current run takes. */
    int64_t lost, declared;
    int64_t died_ns;
    cw_sim_dial clock;
} rank_log;

struct cw_sim_recorder {
    const cw_sim_options *options;
    cw_sim_output *const *outputs;
    size_t output_count;
    rank_log *ranks;
    int64_t next_heartbeat_ns;
    cw_symbol loss_reason;
};

/* What the timeline's records of work have in common. */
typedef struct {
    CW_RECORD_HEAD;
    int64_t end_ns;
} span;

static void put(cw_sim_recorder *recorder, cw_kind kind, const void *record, int64_t due_ns)
{
    for (size_t i = 0; i < recorder->output_count; i++)
        recorder->outputs[i]->record(recorder->outputs[i], kind, record, due_ns);
}

static void define_process(cw_sim_recorder *recorder, cw_symbols *symbols, int64_t rank)
{
    const cw_sim_options *options = recorder->options;
    char host[32];
    snprintf(host, sizeof host, "node-%" PRId64, cw_sim_host_of(options, rank));
    cw_process process;
    cw_row_clear(cw_kind_schema(CW_PROCESS), &process);
    process.rank = rank;
    if (options->hosts) {
        process.host = cw_symbols_add(symbols, host);
        process.device = rank % options->ranks_per_host;
    }
    put(recorder, CW_PROCESS, &process, 0);
}

static void define_group(cw_sim_recorder *recorder, cw_symbols *symbols, cw_sim_axis axis,
                         cw_sim_group group)
{
    cw_member member;
    cw_row_clear(cw_kind_schema(CW_MEMBER), &member);
    member.group = cw_sim_group_id(recorder->options, symbols, axis, group.index);
    if (recorder->options->roles)
        member.role = cw_symbols_add(symbols, cw_sim_roles[axis]);
    member.size = group.size;
    for (member.local_rank = 0; member.local_rank < group.size; member.local_rank++) {
        member.rank = cw_sim_member(&group, member.local_rank);
        put(recorder, CW_MEMBER, &member, 0);
    }
}

cw_sim_recorder *cw_sim_recorder_new(const cw_sim_options *options, cw_symbols *symbols,
                                     cw_sim_output *const *outputs, size_t output_count)
{
    int64_t rank_count = cw_sim_ranks(options);
    cw_sim_recorder *recorder = cw_alloc(sizeof *recorder);
    *recorder = (cw_sim_recorder){
        options,
        outputs,
        output_count,
        .ranks = cw_alloc(rank_count * sizeof(rank_log)),
        .next_heartbeat_ns = options->heartbeats || cw_sim_stops(options) ? 0 : INT64_MAX,
        .loss_reason = cw_symbols_add(symbols, "ring full"),
    };
    for (int64_t rank = 0; rank < rank_count; rank++) {
        recorder->ranks[rank].died_ns = INT64_MAX;
        recorder->ranks[rank].clock = cw_sim_dial_of(options, rank);
        define_process(recorder, symbols, rank);
    }
    for (cw_sim_axis axis = 0; options->groups && axis < CW_SIM_AXIS_COUNT; axis++) {
        for (int64_t rank = 0; rank < rank_count; rank++) {
            cw_sim_group group = cw_sim_group_of(options, axis, rank);
            if (group.first == rank && group.size > 1)
                define_group(recorder, symbols, axis, group);
        }
    }
    return recorder;
}

void cw_sim_recorder_free(cw_sim_recorder *recorder)
{
    free(recorder->ranks);
    free(recorder);
}

static bool is_watched(const cw_sim_options *options, cw_kind kind)
{
    return kind == CW_OP || (kind == CW_STEP && options->step_marks) ||
           (kind == CW_TASK && options->transfers) || (kind == CW_COMPUTE && options->compute);
}

static bool is_lost(cw_sim_recorder *recorder, int64_t rank)
{
    const cw_sim_options *options = recorder->options;
    rank_log *log = &recorder->ranks[rank];
    if (options->lost_ppm && !log->losing) {
        uint64_t draw = cw_sim_random(options, CW_SIM_LOSS, rank, log->seen++);
        if (draw % 1000000 < (uint64_t)options->lost_ppm)
            log->losing = 1 + (int64_t)(draw / 1000000 % (uint64_t)options->lost_run);
    }
    bool lost = log->losing > 0;
    log->losing -= lost;
    CW_SIM_EACH_FAULT (fault, options)
        lost |= fault->kind == CW_SIM_OUTAGE && fault->host == cw_sim_host_of(options, rank) &&
                cw_sim_fault_is_on(fault, log->step);
    log->lost += lost;
    return lost;
}

static int64_t kept_if(bool kept, int64_t value)
{
    return kept ? value : CW_NULL;
}

static void blank_fields(const cw_sim_options *options, cw_sim_dial clock, cw_kind kind,
                         void *record)
{
    if (kind == CW_OP) {
        cw_op *op = record;
        op->step = kept_if(options->step_fields, op->step);
        op->bytes = kept_if(options->bytes, op->bytes);
        op->stream = kept_if(options->enqueue_times, op->stream);
        op->enqueue_ns = cw_sim_read(clock, kept_if(options->enqueue_times, op->enqueue_ns));
        op->transit_ns = CW_NULL;
    } else if (kind == CW_COMPUTE) {
        cw_compute *work = record;
        work->step = kept_if(options->step_fields, work->step);
        work->stream = kept_if(options->enqueue_times, work->stream);
    } else if (kind == CW_TASK) {
        cw_task *task = record;
        task->bytes = kept_if(options->bytes, task->bytes);
    }
}

static void put_moment(cw_sim_recorder *recorder, cw_kind kind, void *record, int64_t true_ns)
{
    cw_record *head = record;
    head->start_ns = cw_sim_clock(recorder->options, head->rank, true_ns);
    put(recorder, kind, record, true_ns);
}

static void put_span(cw_sim_recorder *recorder, cw_kind kind, span *record)
{
    const cw_sim_options *options = recorder->options;
    int64_t due_ns = cw_or(record->end_ns, INT64_MAX);
    cw_sim_dial clock = recorder->ranks[record->rank].clock;
    blank_fields(options, clock, kind, record);
    record->start_ns = cw_sim_read(clock, record->start_ns);
    record->end_ns = cw_sim_read(clock, record->end_ns);
    /* A collector keeps what is pending where overflow cannot reach it. */
    if (record->end_ns == CW_NULL || !is_lost(recorder, record->rank)) {
        put(recorder, kind, record, due_ns);
        return;
    }
    for (size_t i = 0; kind == CW_OP && i < recorder->output_count; i++) {
        if (recorder->outputs[i]->lose)
            recorder->outputs[i]->lose(recorder->outputs[i], (const cw_op *)record, due_ns);
    }
}

void cw_sim_record(cw_sim_recorder *recorder, cw_kind kind, void *record)
{
    rank_log *log = &recorder->ranks[((cw_record *)record)->rank];
    if (kind == CW_PROGRESS) {
        log->died_ns = ((cw_record *)record)->start_ns;
        put_moment(recorder, kind, record, log->died_ns);
        return;
    }
    if (is_watched(recorder->options, kind))
        put_span(recorder, kind, record);
    log->step += kind == CW_STEP;
}

static void declare_losses(cw_sim_recorder *recorder, int64_t true_ns)
{
    cw_loss loss;
    cw_row_clear(cw_kind_schema(CW_LOSS), &loss);
    loss.reason = recorder->loss_reason;
    for (loss.rank = 0; loss.rank < cw_sim_ranks(recorder->options); loss.rank++) {
        rank_log *log = &recorder->ranks[loss.rank];
        if (log->declared == log->lost)
            continue;
        loss.source = loss.rank + 1;
        loss.count = log->declared = log->lost;
        put_moment(recorder, CW_LOSS, &loss, cw_min(true_ns, log->died_ns));
    }
}

static void beat(cw_sim_recorder *recorder, int64_t true_ns)
{
    cw_progress heartbeat;
    cw_row_clear(cw_kind_schema(CW_PROGRESS), &heartbeat);
    for (heartbeat.rank = 0; heartbeat.rank < cw_sim_ranks(recorder->options); heartbeat.rank++) {
        if (true_ns < recorder->ranks[heartbeat.rank].died_ns)
            put_moment(recorder, CW_PROGRESS, &heartbeat, true_ns);
    }
}

void cw_sim_record_until(cw_sim_recorder *recorder, int64_t true_ns)
{
    if (recorder->options->declare_losses)
        declare_losses(recorder, true_ns);
    for (; recorder->next_heartbeat_ns <= true_ns; recorder->next_heartbeat_ns += HEARTBEAT_NS)
        beat(recorder, recorder->next_heartbeat_ns);
}
