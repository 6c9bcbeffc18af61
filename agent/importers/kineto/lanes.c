#include "agent/importers/kineto/lanes.h"

#include "agent/importers/kineto/numbering.h"
#include "common/memory.h"
#include "proto/op_types.h"

enum {
    MOST_BEATS = 512,
    PID_LIMIT = 1 << 22, /* Linux starts again from low ids at or before this. */
};

typedef struct {
    int64_t age;  /* The key: its id, with the wrap undone. */
    int64_t crew; /* The age of its group's first thread. */
} worker;

typedef struct {
    int64_t kind, carrier, track;
    size_t lane;
} lane_key;

static int64_t age_of(const cw_trace_capture *capture, int64_t thread)
{
    return cw_sum(thread, thread < capture->envelope.pid ? PID_LIMIT : 0);
}

static bool follows(const worker *all, size_t index)
{
    return all[index].age - 1 == all[index - 1].age;
}

/* A gloo group starts its workers, usually two, one after the other, and a thread for its network
 * comes between two groups'. Other processes may take ids in between, so the ones that are left
 * are pairs. Returns false if they cannot be paired in just one way. */
static bool find_crews(cw_map *workers)
{
    cw_map_sort(workers);
    worker *all = workers->items.items;
    size_t count = workers->items.count, alone = 0;
    bool is_certain = true;
    for (size_t i = 0; i < count; i++) {
        bool joins = i && follows(all, i), is_joined = i + 1 < count && follows(all, i + 1);
        bool is_alone = !joins && !is_joined;
        all[i].crew = joins || (is_alone && alone % 2) ? all[i - 1].crew : all[i].age;
        is_certain &= is_alone || alone < 2 || alone % 2 == 0;
        alone = is_alone ? alone + 1 : 0;
    }
    return is_certain && (alone < 2 || alone % 2 == 0);
}

static size_t lane_for(cw_trace_capture *capture, cw_map *keys, lane_key key)
{
    bool is_new;
    lane_key *known = cw_map_insert(keys, &key, &is_new);
    if (!is_new)
        return known->lane;
    known->lane = capture->lanes.count;
    *CW_PUSH(&capture->lanes, cw_call_lane) =
        (cw_call_lane){.kind = (cw_lane_kind)key.kind,
                       .carrier = (cw_carrier)key.carrier,
                       .track = key.track,
                       .group_size = CW_NULL,
                       .group = key.kind == CW_LANE_NAMED ? key.track : CW_NULL};
    return known->lane;
}

/* Before kernels named their groups, each group had a stream of its own. */
static lane_key key_of(const cw_trace_call *call, const cw_map *streams, const worker *thread)
{
    if (call->group != CW_NULL)
        return (lane_key){CW_LANE_NAMED, CW_BY_UNKNOWN, call->group, 0};
    if (thread)
        return (lane_key){CW_LANE_WORKERS, CW_BY_HOST, thread->crew, 0};
    if (call->carrier == CW_BY_NCCL && cw_map_find(streams, &call->track))
        return (lane_key){CW_LANE_STREAM, CW_BY_NCCL, call->track, 0};
    return (lane_key){CW_LANE_MIXED, call->carrier, CW_NULL, 0};
}

static void add_to_lane(cw_call_lane *lane, const cw_trace_call *call)
{
    bool is_message = cw_op_type_is_p2p(cw_op_type_of(call->facts.type));
    lane->has_messages |= is_message;
    lane->has_collectives |= !is_message;
    lane->is_timed |= call->start_ns != CW_NULL;
    if (lane->kind != CW_LANE_MIXED)
        lane->group_size = cw_max(lane->group_size, call->facts.group_size);
}

static void assign_lanes(cw_trace_capture *capture, cw_array *calls)
{
    cw_map workers = CW_MAP(worker, 1), streams = CW_MAP(int64_t, 1), keys = CW_MAP(lane_key, 3);
    CW_EACH (const cw_trace_call, call, calls) {
        if (call->is_on_worker && call->track != CW_NULL)
            cw_map_insert(&workers, &(int64_t){age_of(capture, call->track)}, NULL);
        else if (call->is_annotated && call->group == CW_NULL && call->track != CW_NULL)
            cw_map_insert(&streams, &call->track, NULL);
    }
    if (!find_crews(&workers))
        cw_map_clear(&workers);
    CW_EACH (const worker, thread, &workers.items)
        lane_for(capture, &keys, (lane_key){CW_LANE_WORKERS, CW_BY_HOST, thread->crew, 0});
    CW_EACH (cw_trace_call, call, calls) {
        int64_t age = age_of(capture, call->track);
        const worker *thread = call->is_on_worker ? cw_map_find(&workers, &age) : NULL;
        call->lane = lane_for(capture, &keys, key_of(call, &streams, thread));
        add_to_lane(CW_AT(&capture->lanes, cw_call_lane, call->lane), call);
    }
    cw_map_free(&workers);
    cw_map_free(&streams);
    cw_map_free(&keys);
}

/* 0 if the two could be taken for each other's operators. */
static int compare_kinds(const cw_trace_call *a, const cw_trace_call *b)
{
    int orders[] = {cw_compare((int64_t)a->lane, (int64_t)b->lane),
                    cw_compare(a->facts.type, b->facts.type),
                    cw_compare(a->facts.count, b->facts.count)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static int by_kind_and_start(const void *left, const void *right)
{
    const cw_trace_call *a = *(cw_trace_call *const *)left, *b = *(cw_trace_call *const *)right;
    return compare_kinds(a, b) ? compare_kinds(a, b) : cw_compare(a->start_ns, b->start_ns);
}

static int by_kind_and_issue(const void *left, const void *right)
{
    const cw_trace_call *a = *(cw_trace_call *const *)left, *b = *(cw_trace_call *const *)right;
    return compare_kinds(a, b) ? compare_kinds(a, b) : cw_compare(a->issue_ns, b->issue_ns);
}

/* Workers take a group's calls in turn, so of like calls the first to be issued was the first to
 * start. */
static void put_in_turn(cw_array *calls)
{
    cw_array queued = {0}, runs = {0};
    CW_EACH (cw_trace_call, call, calls) {
        if (call->is_on_worker && call->enqueue_ns != CW_NULL)
            *CW_PUSH(&queued, cw_trace_call *) = call;
    }
    cw_array_sort(&queued, sizeof(cw_trace_call *), by_kind_and_start);
    CW_EACH (cw_trace_call *, call, &queued)
        *CW_PUSH(&runs, cw_mark) = (cw_mark){(*call)->start_ns, (*call)->end_ns, (*call)->track};
    cw_array_sort(&queued, sizeof(cw_trace_call *), by_kind_and_issue);
    for (size_t i = 0; i < queued.count; i++) {
        cw_trace_call *call = *CW_AT(&queued, cw_trace_call *, i);
        const cw_mark *run = CW_AT(&runs, cw_mark, i);
        call->start_ns = run->start_ns;
        call->end_ns = run->end_ns;
        call->track = run->number;
    }
    cw_array_free(&queued);
    cw_array_free(&runs);
}

/* Each lane is numbered as if it were a group. */
static void list_beats(cw_trace_capture *capture, cw_array *calls)
{
    CW_EACH (cw_trace_call, call, calls)
        call->group = (int64_t)call->lane;
    cw_number_trace_calls(calls, 0);
    CW_EACH (const cw_trace_call, call, calls) {
        cw_array *beats = &CW_AT(&capture->lanes, cw_call_lane, call->lane)->beats;
        if (call->seq != CW_NULL && call->start_ns != CW_NULL && beats->count < MOST_BEATS &&
            cw_op_type_synchronises(cw_op_type_of(call->facts.type)))
            *CW_PUSH(beats, cw_beat) =
                (cw_beat){call->epoch, call->seq, call->start_ns, call->end_ns};
    }
    CW_EACH (cw_call_lane, lane, &capture->lanes)
        cw_array_sort(&lane->beats, sizeof(cw_beat), cw_by_beat);
}

void cw_list_lanes(cw_trace_capture *capture, cw_array *calls, cw_group_table *groups)
{
    const cw_envelope *envelope = &capture->envelope;
    CW_EACH (cw_trace_call, call, calls)
        call->group =
            cw_group_of_facts(groups, &call->facts, &envelope->groups, envelope->world_size);
    assign_lanes(capture, calls);
    put_in_turn(calls);
    list_beats(capture, calls);
}
