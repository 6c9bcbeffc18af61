#include "agent/importers/kineto/records.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "agent/importers/kineto/numbering.h"
#include "agent/importers/reading.h"
#include "agent/importers/recorder/vocabulary.h"
#include "common/memory.h"
#include "proto/op_types.h"

typedef struct {
    const cw_trace_capture *capture;
    cw_capture_body *body;
    cw_trace_context *context;
    cw_reading reading;
    cw_error *error; /* The first; nothing is sent after it. */
} sender;

static void send_record(sender *s, cw_kind kind, const void *record)
{
    if (!s->error && !cw_record_fault(kind, record))
        s->error =
            cw_reading_add(&s->reading, s->reading.added, kind, record, &s->context->symbols);
}

static int64_t wall_time(const sender *s, int64_t time_ns)
{
    return time_ns == CW_NULL ? CW_NULL : time_ns + s->capture->envelope.base_ns;
}

static int64_t job_step(const sender *s, int64_t step)
{
    return step == CW_NULL ? CW_NULL : step + s->capture->step_offset;
}

static void begin_record(const sender *s, cw_kind kind, void *record, int64_t start_ns)
{
    cw_row_clear(cw_kind_schema(kind), record);
    ((cw_record *)record)->rank = s->capture->rank;
    ((cw_record *)record)->start_ns = wall_time(s, start_ns);
}

static bool has_device(const cw_trace_capture *capture)
{
    return capture->envelope.first_device_ns != CW_NULL;
}

static bool is_any_timed(const cw_trace_capture *capture)
{
    bool is_timed = has_device(capture);
    CW_EACH (const cw_call_lane, lane, &capture->lanes)
        is_timed |= lane->is_timed;
    return is_timed;
}

static void send_process(sender *s)
{
    const cw_envelope *envelope = &s->capture->envelope;
    cw_process process;
    begin_record(s, CW_PROCESS, &process, CW_NULL);
    process.pid = envelope->pid;
    process.world_size = envelope->world_size;
    process.device = envelope->device;
    process.host = envelope->host;
    process.versions = envelope->versions;
    process.collector = cw_symbols_add(&s->context->symbols, "kineto");
    process.covers = CW_COVERS_COLLECTIVES | CW_COVERS_P2P |
                     (has_device(s->capture) ? CW_COVERS_COMPUTE : 0) |
                     (s->body->steps.count ? CW_COVERS_STEPS : 0);
    send_record(s, CW_PROCESS, &process);
}

static void send_steps(sender *s)
{
    CW_EACH (const cw_trace_step, step, &s->body->steps) {
        cw_step mark;
        begin_record(s, CW_STEP, &mark, step->start_ns);
        mark.end_ns = wall_time(s, step->end_ns);
        mark.step = job_step(s, step->number);
        if (has_device(s->capture))
            mark.preparing_ns = cw_minus(step->first_work_ns, step->host_start_ns);
        send_record(s, CW_STEP, &mark);
    }
}

static void send_compute(sender *s, const cw_kernel *kernel, int64_t form)
{
    cw_compute compute;
    begin_record(s, CW_COMPUTE, &compute, kernel->start_ns);
    compute.end_ns = wall_time(s, kernel->end_ns);
    compute.step = job_step(s, kernel->step);
    compute.stream = kernel->stream;
    compute.name = kernel->name;
    compute.form = form;
    send_record(s, CW_COMPUTE, &compute);
}

/* A cut may have taken the work of any step, as the events are in no order. */
static void send_window(sender *s, int64_t *from_ns, int64_t until_ns, int64_t step)
{
    until_ns = cw_min(until_ns, s->capture->envelope.last_device_ns);
    if (until_ns <= *from_ns)
        return;
    cw_kernel window = {*from_ns, until_ns, CW_NULL, CW_NULL, CW_NULL, step};
    send_compute(s, &window, CW_COMPUTE_WINDOW);
    if (s->capture->envelope.is_cut)
        send_compute(s, &window, CW_COMPUTE_UNSEEN);
    *from_ns = until_ns;
}

/* The device is watched from its first event to its last. */
static void send_windows(sender *s)
{
    int64_t from_ns = s->capture->envelope.first_device_ns;
    const cw_trace_step *before = NULL;
    CW_EACH (const cw_trace_step, step, &s->body->steps) {
        send_window(s, &from_ns, step->start_ns, before ? before->number : CW_NULL);
        before = step;
    }
    if (before)
        send_window(s, &from_ns, before->end_ns, before->number);
    send_window(s, &from_ns, INT64_MAX, CW_NULL);
}

static const cw_array *members_of(const sender *s, cw_symbol id)
{
    static const cw_array unknown;
    const cw_trace_group *group = cw_group_find(&s->context->groups, id);
    return group ? &group->ranks : &unknown;
}

static void number_calls(sender *s)
{
    CW_EACH (cw_trace_call, call, &s->body->calls) {
        call->group = CW_AT(&s->capture->lanes, cw_call_lane, call->lane)->group;
        const cw_array *members = members_of(s, call->group);
        if (call->facts.peer >= CW_MAX_RANKS)
            call->facts.peer = CW_NULL;
        if (call->facts.peer == CW_NULL && (uint64_t)call->facts.local_peer < members->count)
            call->facts.peer = *CW_AT(members, int64_t, call->facts.local_peer);
        call->period += call->period < 0 ? 0 : s->capture->step_offset;
    }
    cw_number_trace_calls(&s->body->calls, s->capture->is_numbered ? 0 : s->capture->round);
}

/* Where no group is certain, the lane stands for one that only this rank is known to be in. */
static cw_symbol own_group(const sender *s, const cw_call_lane *lane)
{
    const char *where = lane->kind == CW_LANE_STREAM    ? "stream"
                        : lane->kind == CW_LANE_WORKERS ? "workers"
                        : lane->carrier == CW_BY_NCCL   ? "nccl"
                        : lane->carrier == CW_BY_HOST   ? "host"
                                                        : "kernels";
    char *id = lane->track == CW_NULL
                   ? cw_format("rank%" PRId64 "-%s", s->capture->rank, where)
                   : cw_format("rank%" PRId64 "-%s%" PRId64, s->capture->rank, where, lane->track);
    cw_symbol symbol = cw_symbols_add(&s->context->symbols, id);
    free(id);
    return symbol;
}

static void set_size(const sender *s, const cw_trace_call *call, cw_op *op)
{
    const cw_facts *facts = &call->facts;
    int64_t members = (int64_t)members_of(s, call->group)->count;
    op->count = facts->is_share == 1
                    ? cw_recorded_product(facts->count, members ? members : facts->group_size)
                    : facts->count;
    op->bytes = cw_recorded_product(op->count, facts->element_size);
    op->dtype = facts->dtype;
}

/* Splits count rows of any length, so they are shares of the input. A cut list is not used. */
static void send_splits(sender *s, const cw_trace_call *call, const cw_op *op)
{
    const char *text = cw_symbols_text(&s->context->symbols, call->facts.splits);
    const cw_trace_group *group = cw_group_find(&s->context->groups, call->group);
    if (!text || !group || group->digest == CW_NULL || op->bytes == CW_NULL)
        return;
    cw_array splits = {0};
    int64_t rows = 0;
    cw_scanner items = cw_items_of((cw_bytes){text, strlen(text)});
    for (cw_bytes item; cw_scan_item(&items, &item) && cw_natural_from(item) != CW_NULL;)
        rows = cw_sum(rows, *CW_PUSH(&splits, int64_t) = cw_natural_from(item));
    for (size_t i = 0; rows && splits.count == group->ranks.count && i < splits.count; i++) {
        cw_task task;
        cw_row_clear(cw_kind_schema(CW_TASK), &task);
        task.rank = op->rank;
        task.start_ns = op->start_ns;
        task.group = op->group;
        task.seq = op->seq;
        task.type = op->type;
        task.peer = *CW_AT(&group->ranks, int64_t, i);
        task.bytes = llroundl((long double)op->bytes * *CW_AT(&splits, int64_t, i) / rows);
        if (task.peer == task.rank)
            task.link = cw_symbols_add(&s->context->symbols, "local");
        if (task.bytes)
            send_record(s, CW_TASK, &task);
    }
    cw_array_free(&splits);
}

static cw_op op_of(const sender *s, const cw_trace_call *call, int64_t index)
{
    cw_op op;
    begin_record(s, CW_OP, &op, cw_or(call->start_ns, call->issue_ns));
    op.end_ns = cw_or(wall_time(s, call->end_ns), op.start_ns);
    op.enqueue_ns = wall_time(s, call->enqueue_ns);
    op.group = call->group;
    if (op.group == CW_NULL)
        op.group = own_group(s, CW_AT(&s->capture->lanes, cw_call_lane, call->lane));
    op.type = call->facts.type;
    op.name = cw_or(call->facts.name, call->name);
    op.peer = call->facts.peer;
    op.step = job_step(s, call->step);
    op.stream = call->carrier == CW_BY_HOST ? CW_NULL : call->track;
    op.connection = call->correlation;
    set_size(s, call, &op);
    bool is_matched = call->seq != CW_NULL && (!s->capture->is_astray || call->epoch == CW_NULL);
    op.seq = is_matched ? call->seq : index;
    op.epoch = is_matched ? call->epoch : CW_NULL;
    int64_t flags = (is_matched ? 0 : CW_UNNUMBERED) |
                    (call->start_ns == CW_NULL ? CW_UNTIMED | CW_END_UNOBSERVED : 0);
    op.flags = flags ? flags : CW_NULL;
    return op;
}

/* Where others were timed, a call that ran nothing had a group of one, or ran after the capture. */
static void send_calls(sender *s, bool as_splits)
{
    bool is_timed = is_any_timed(s->capture);
    int64_t index = 0;
    CW_EACH (const cw_trace_call, call, &s->body->calls) {
        if (is_timed && call->start_ns == CW_NULL)
            continue;
        cw_op op = op_of(s, call, index++);
        if (as_splits)
            send_splits(s, call, &op);
        else
            send_record(s, CW_OP, &op);
    }
}

static void send_loss(sender *s, const char *reason, int64_t count)
{
    cw_loss loss;
    begin_record(s, CW_LOSS, &loss, CW_NULL);
    loss.source = (int64_t)s->reading.source;
    loss.reason = cw_symbols_add(&s->context->symbols, reason);
    loss.count = count;
    if (count)
        send_record(s, CW_LOSS, &loss);
}

static void send_members(sender *s, cw_symbol id)
{
    cw_symbols *symbols = &s->context->symbols;
    cw_trace_group *group = cw_group_find(&s->context->groups, id);
    if (!group || !group->is_unsent)
        return;
    group->is_unsent = false;
    cw_member member;
    cw_row_clear(cw_kind_schema(CW_MEMBER), &member);
    member.group = id;
    member.name = group->description;
    member.role =
        cw_symbols_add(symbols, cw_recorded_role(cw_symbols_text(symbols, group->description)));
    member.size = (int64_t)group->ranks.count;
    for (member.local_rank = 0; member.local_rank < member.size; member.local_rank++) {
        member.rank = *CW_AT(&group->ranks, int64_t, member.local_rank);
        send_record(s, CW_MEMBER, &member);
    }
}

/* A source is a capture as its file has it, whatever was inferred: the aggregator then trims away a
 * second import of it, even with other files beside it. Only a better form is another source. */
static void begin_source(sender *s, uint64_t part)
{
    const cw_import_options *options = s->reading.options;
    const cw_envelope *envelope = &s->capture->envelope;
    cw_origin origin = cw_capture_is_damaged(s->capture)     ? CW_ORIGIN_DAMAGED
                       : cw_capture_lacks_groups(s->capture) ? CW_ORIGIN_BARE_TRACE
                                                             : CW_ORIGIN_TRACE;
    int64_t words[] = {cw_symbol_of(options->job),
                       cw_symbol_of(options->attempt_token),
                       s->capture->rank,
                       envelope->first_ns,
                       envelope->last_ns,
                       envelope->events,
                       origin};
    s->reading = (cw_reading){.options = options,
                              .totals = s->reading.totals,
                              .name = s->capture->name,
                              .source = XXH3_64bits_withSeed(words, sizeof words, part) | 1,
                              .origin = origin};
}

static void end_source(sender *s)
{
    s->error = s->error ? s->error : cw_reading_finish(&s->reading);
    cw_reading_free(&s->reading);
}

/* Each group goes once in an import, so which go with a capture depends on the others. */
static void send_groups(sender *s)
{
    cw_array ids = {0};
    CW_EACH (const cw_listed_group, listed, &s->capture->envelope.groups)
        *CW_PUSH(&ids, cw_symbol) = listed->id;
    CW_EACH (const cw_call_lane, lane, &s->capture->lanes)
        *CW_PUSH(&ids, cw_symbol) = lane->group;
    uint64_t unsent = 1;
    CW_EACH (const cw_symbol, id, &ids) {
        const cw_trace_group *group = cw_group_find(&s->context->groups, *id);
        if (group && group->is_unsent)
            unsent = XXH3_64bits_withSeed(id, sizeof *id, unsent ^ (uint64_t)group->digest);
    }
    begin_source(s, unsent);
    CW_EACH (const cw_symbol, id, &ids)
        send_members(s, *id);
    end_source(s);
    cw_array_free(&ids);
}

bool cw_capture_lacks_groups(const cw_trace_capture *capture)
{
    CW_EACH (const cw_call_lane, lane, &capture->lanes) {
        if (lane->group == CW_NULL && (lane->is_timed || !is_any_timed(capture)))
            return true;
    }
    return false;
}

cw_error *cw_send_capture(const cw_trace_capture *capture, cw_capture_body *body,
                          cw_trace_context *context, const cw_import_options *options,
                          cw_import_totals *totals)
{
    sender s = {capture, body, context,
                .reading = {.options = options, .totals = totals, .name = capture->name}};
    send_groups(&s);
    begin_source(&s, 0);
    send_process(&s);
    send_steps(&s);
    number_calls(&s);
    send_calls(&s, false);
    CW_EACH (const cw_kernel, kernel, &body->kernels)
        send_compute(&s, kernel, CW_NULL);
    if (has_device(capture))
        send_windows(&s);
    send_calls(&s, true);
    send_loss(&s, "bad event", capture->envelope.skipped);
    send_loss(&s, "cut file", capture->envelope.is_cut);
    end_source(&s);
    return s.error;
}
