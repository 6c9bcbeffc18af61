#include "agent/importers/msmonitor/numbering.h"

#include <math.h>
#include <string.h>

enum {
    MOST_PAIRS = 64, /* That are looked at to judge one placing. */
    TELLING_PAIRS = 8,
    EARLIEST_CALLS = 2048,
    HISTORY_CALLS = 16384,       /* At least so many are kept, and at most twice that. */
    MAX_HISTORY_CALLS = 1 << 20, /* For all groups together. */
};

/* Members' ends lie tens of microseconds apart, and more between hosts. Gaps that differ by more
 * than this are just different, so that one lost record does not outweigh all the rest. */
#define LARGEST_MISFIT_NS 2e6
#define LARGEST_FIT_NS 2.5e5 /* Beyond this a few calls would now and then fit by chance. */
#define ROUNDING_NS 1e3
#define CLEARLY 4

typedef struct {
    int64_t group, rank;
    int64_t next;
    int64_t unused; /* Numbers from here on were never given. A count may be moved back below. */
    int64_t latest_start_ns, latest_end_ns;
} rank_count;

typedef struct {
    cw_counted_call call;
    int64_t gap_ns; /* From the end of that member's call before; CW_NULL if there was none. */
} past_call;

/* Consecutive calls of a group, each as the member that gave it first saw it. */
typedef struct {
    int64_t first_seq;
    cw_array calls; /* past_call */
} history;

typedef struct {
    int64_t group;
    history latest;
    history earliest; /* For a rank that is read only after another's long file. */
} group_history;

typedef struct {
    const cw_counted_call *calls;
    int64_t count;
    const history *past;
} run;

/* How a run agrees with the history if its first call is given `seq`. */
typedef struct {
    int64_t seq;
    int64_t pairs;
    double misfit_ns;  /* The mean difference of the gaps; infinite if the calls are not alike. */
    bool simultaneous; /* The clocks too say that each pair is one call. */
} placing;

void cw_numbering_init(cw_numbering *numbering)
{
    *numbering = (cw_numbering){CW_MAP(rank_count, 2), CW_MAP(group_history, 1)};
}

void cw_numbering_free(cw_numbering *numbering)
{
    CW_EACH (group_history, known, &numbering->histories.items) {
        cw_array_free(&known->latest.calls);
        cw_array_free(&known->earliest.calls);
    }
    cw_map_free(&numbering->histories);
    cw_map_free(&numbering->counts);
}

static int64_t end_seq(const history *past)
{
    return past->first_seq + (int64_t)past->calls.count;
}

static bool coincide(const cw_counted_call *a, const cw_counted_call *b)
{
    int64_t shared_ns = cw_min(a->end_ns, b->end_ns) - cw_max(a->start_ns, b->start_ns);
    return shared_ns >= cw_min(a->end_ns - a->start_ns, b->end_ns - b->start_ns) / 2;
}

/* Gives up, with an infinite misfit, on one that is not simultaneous and is beyond `limit_ns`. */
static placing judge(const run *new, int64_t seq, double limit_ns)
{
    int64_t first = cw_max(seq, new->past->first_seq);
    int64_t pairs = cw_min(cw_min(seq + new->count, end_seq(new->past)) - first, MOST_PAIRS);
    if (pairs <= 0)
        return (placing){seq, 0, INFINITY, false};
    const cw_counted_call *ours = new->calls + (first - seq);
    const past_call *theirs = CW_AT(&new->past->calls, past_call, first - new->past->first_seq);
    placing result = {seq, pairs, 0, true};
    for (int64_t i = 0; i < pairs; i++) {
        result.simultaneous &= coincide(&ours[i], &theirs[i].call);
        if (i && theirs[i].gap_ns != CW_NULL) {
            double apart_ns =
                (double)(ours[i].end_ns - ours[i - 1].end_ns) - (double)theirs[i].gap_ns;
            result.misfit_ns += fmin(fabs(apart_ns), LARGEST_MISFIT_NS) / (double)(pairs - 1);
        }
        if (ours[i].shape != theirs[i].call.shape ||
            (!result.simultaneous && result.misfit_ns > limit_ns))
            return (placing){seq, pairs, INFINITY, false};
    }
    return result;
}

static bool is_clearly_better(const placing *a, const placing *b)
{
    return a->misfit_ns * CLEARLY + ROUNDING_NS < b->misfit_ns;
}

/* In a very regular job many placings fit. The clocks then settle where a rank begins, unless it
 * has just as many calls as the others, which is better evidence than two clocks are. */
static bool clocks_decide(const run *new, const placing *other, const placing *counted,
                          bool is_first)
{
    if (!other->simultaneous ||
        (other->pairs < cw_min(counted->pairs, TELLING_PAIRS) && isfinite(counted->misfit_ns)))
        return false;
    return is_clearly_better(other, counted) ||
           (is_first && !is_clearly_better(counted, other) && new->count != end_seq(new->past));
}

static placing place(const run *new, int64_t next, bool is_first)
{
    placing counted = judge(new, next, INFINITY), best = counted;
    if (counted.simultaneous || !new->past->calls.count || (!counted.pairs && !is_first))
        return counted;
    double limit_ns = fmin(counted.misfit_ns / CLEARLY, LARGEST_FIT_NS);
    for (int64_t seq = new->past->first_seq - new->count + 1; seq < end_seq(new->past); seq++) {
        placing other = judge(new, seq, limit_ns);
        if (clocks_decide(new, &other, &counted, is_first))
            return other;
        if (other.pairs >= TELLING_PAIRS && is_clearly_better(&other, &counted) &&
            (other.misfit_ns < best.misfit_ns ||
             (other.misfit_ns == best.misfit_ns && other.pairs > best.pairs)))
            best = other;
    }
    return best;
}

static void remember(history *past, const cw_counted_call *call, int64_t gap_ns)
{
    if (!past->calls.count || call->seq > end_seq(past)) {
        past->first_seq = call->seq;
        past->calls.count = 0;
    }
    if (call->seq == end_seq(past))
        *CW_PUSH(&past->calls, past_call) = (past_call){*call, gap_ns};
}

static void shorten(history *past, size_t kept)
{
    if (past->calls.count <= 2 * kept)
        return;
    size_t dropped = past->calls.count - kept;
    cw_array latest = {0};
    memcpy(cw_array_grow(&latest, sizeof(past_call), kept), CW_AT(&past->calls, past_call, dropped),
           kept * sizeof(past_call));
    cw_array_free(&past->calls);
    past->calls = latest;
    past->first_seq += (int64_t)dropped;
}

void cw_number_calls(cw_numbering *numbering, int64_t group, int64_t rank, cw_counted_call *calls,
                     size_t count)
{
    bool is_first;
    rank_count *own = cw_map_insert(&numbering->counts, (int64_t[]){group, rank}, &is_first);
    if (is_first)
        own->latest_start_ns = own->latest_end_ns = CW_NULL;
    /* A straggler's number has gone to a later call, but the count is right again after it. */
    for (; count && calls->start_ns <= own->latest_start_ns; calls++, count--) {
        calls->seq = CW_NULL;
        own->next++;
    }
    if (!count)
        return;

    group_history *known = cw_map_insert(&numbering->histories, &group, NULL);
    history *past = &known->latest;
    placing chosen = place(&(run){calls, (int64_t)count, past}, own->next, is_first);
    if (is_first && past->first_seq && !chosen.simultaneous) {
        placing early = place(&(run){calls, (int64_t)count, &known->earliest}, 0, true);
        chosen = early.simultaneous || !is_clearly_better(&chosen, &early) ? early : chosen;
    }
    own->next = chosen.seq;
    own->latest_start_ns = calls[count - 1].start_ns;
    size_t share = MAX_HISTORY_CALLS / numbering->histories.items.count;
    shorten(past, (size_t)cw_max(cw_min((int64_t)share, HISTORY_CALLS), MOST_PAIRS));
    for (cw_counted_call *call = calls; call < calls + count; call++, own->next++) {
        call->seq = own->next < own->unused ? CW_NULL : own->next;
        int64_t gap_ns = cw_minus(call->end_ns, own->latest_end_ns);
        if (call->seq != CW_NULL)
            remember(past, call, gap_ns);
        if (call->seq != CW_NULL && call->seq < EARLIEST_CALLS)
            remember(&known->earliest, call, gap_ns);
        own->latest_end_ns = call->end_ns;
    }
    own->unused = cw_max(own->unused, own->next);
}
