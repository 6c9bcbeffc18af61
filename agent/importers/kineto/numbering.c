#include "agent/importers/kineto/numbering.h"

#include <xxhash.h>

#include "proto/op_types.h"

enum {
    STAMP_ERROR_NS = 100000, /* Of a device's times, once they are mapped to its host's clock. */
    DRIFT_DIVISOR = 5000,    /* Two clocks may differ in rate by one part in this. */
};

/* The calls that are counted together: a group's collectives, or one direction of a pair. */
typedef struct {
    cw_symbol group;
    int64_t period;
    cw_symbol direction;
    int64_t peer;
    int64_t count, given;
    uint64_t digest;
} series;

typedef struct {
    cw_symbol group;
    int64_t seq;
} stated_number;

static bool is_message(const cw_trace_call *call)
{
    return cw_op_type_is_p2p(cw_op_type_of(call->facts.type));
}

/* A message's own number counts all of its rank's in the group, so its peer has another. */
static bool states_number(const cw_trace_call *call)
{
    return call->facts.seq != CW_NULL && !is_message(call);
}

/* NULL for a call that is not counted. */
static series *series_of(cw_map *all, const cw_trace_call *call)
{
    if (call->group == CW_NULL || call->is_uncountable || states_number(call))
        return NULL;
    int64_t key[] = {call->group, call->period, CW_NULL, CW_NULL};
    if (is_message(call)) {
        key[2] = call->facts.type;
        key[3] = call->facts.peer;
    }
    return is_message(call) && call->facts.peer == CW_NULL ? NULL : cw_map_insert(all, key, NULL);
}

/* Only what is the same on every member. */
static void add_to_digest(series *of, const cw_trace_call *call)
{
    cw_op_type type = cw_op_type_of(call->facts.type);
    bool has_one_size = type == CW_ALL_REDUCE || type == CW_ALL_GATHER ||
                        type == CW_REDUCE_SCATTER || type == CW_BROADCAST || type == CW_REDUCE;
    int64_t words[] = {is_message(call) ? 0 : call->facts.type,
                       has_one_size ? call->facts.count : 0, call->period < 0};
    of->digest = XXH3_64bits_withSeed(words, sizeof words, of->digest);
    of->count++;
}

void cw_number_trace_calls(cw_array *calls, int64_t salt)
{
    cw_map all = CW_MAP(series, 4), stated = CW_MAP(stated_number, 2);
    CW_EACH (const cw_trace_call, call, calls) {
        series *of = series_of(&all, call);
        if (of)
            add_to_digest(of, call);
    }
    CW_EACH (cw_trace_call, call, calls) {
        series *of = series_of(&all, call);
        call->epoch = call->seq = CW_NULL;
        if (of) {
            /* Steps that are alike share an epoch, and their numbers run on. */
            call->epoch = (int64_t)(XXH3_64bits_withSeed(&salt, sizeof salt, of->digest) >> 16);
            call->seq = cw_max(0, call->period) * of->count + of->given++;
        } else if (call->group != CW_NULL && states_number(call)) {
            bool is_first;
            cw_map_insert(&stated, (int64_t[]){call->group, call->facts.seq}, &is_first);
            call->seq = is_first ? call->facts.seq : CW_NULL;
        }
    }
    cw_map_free(&all);
    cw_map_free(&stated);
}

int cw_by_beat(const void *left, const void *right)
{
    const cw_beat *a = left, *b = right;
    return a->epoch != b->epoch ? cw_compare(a->epoch, b->epoch) : cw_compare(a->seq, b->seq);
}

/* Two members are in a call at some one moment, which bounds the offset from both sides. */
cw_beat_relation cw_compare_beats(const cw_array *ours, const cw_array *theirs)
{
    int64_t least_ns = CW_NULL, most_ns = CW_NULL, first_ns = CW_NULL, last_ns = CW_NULL;
    for (size_t i = 0, k = 0; i < ours->count && k < theirs->count;) {
        const cw_beat *a = CW_AT(ours, cw_beat, i), *b = CW_AT(theirs, cw_beat, k);
        int order = cw_by_beat(a, b);
        i += order <= 0;
        k += order >= 0;
        if (order)
            continue;
        least_ns = cw_max(least_ns, a->start_ns - b->end_ns);
        most_ns = cw_min(most_ns, a->end_ns - b->start_ns);
        first_ns = cw_min(first_ns, a->start_ns);
        last_ns = cw_max(last_ns, a->end_ns);
    }
    if (first_ns == CW_NULL)
        return CW_BEATS_UNRELATED;
    int64_t slack_ns = STAMP_ERROR_NS + (last_ns - first_ns) / DRIFT_DIVISOR;
    return cw_minus(least_ns, most_ns) > slack_ns ? CW_BEATS_CLASH : CW_BEATS_AGREE;
}
