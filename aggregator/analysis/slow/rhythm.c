#include "aggregator/analysis/slow/rhythm.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/median.h"
#include "common/clock.h"
#include "common/memory.h"

enum {
    MOST_SAMPLED = 1 << 14,
    LEAST_SAMPLED = 512, /* With this many, SAMPLE_NS is enough too. */
    MOST_BEATS = 4096,
    LEAST_REPEATS = 6,
    MOST_ACCUMULATED = 4,
    LEAST_ROUNDS = 4,
    MOST_ROUNDS = 8,
    GRADIENT_BYTES = 1 << 16, /* Losses and metrics are smaller. */
    /* Pauses alone might be checkpoints, so they must recur more often to count as a period. */
    LEAST_TIMED_REPEATS = 12,
};

#define SAMPLE_NS (600 * CW_SECOND)
/* In anything shorter the scheduler's noise is all that there is to see. */
#define SHORTEST_STEP_NS (5 * CW_MILLISECOND)

/* The calls of one sequence space in the sample. */
typedef struct {
    cw_symbol group;
    int64_t space;
    size_t count, first, last;
    int64_t reach; /* How many ranks it joins. */
    bool is_message, is_kept;
    size_t gradients; /* Large reductions among them. */
} voice;

/* One call of the leading voice. Beats lie by number, so that a lost one leaves a hole. */
typedef struct {
    const cw_call *call;
    double others;      /* Calls of other voices since the beat before, */
    double interval_ns; /* and the time; NaN if that beat is missing. */
} beat;

static size_t take_sample(cw_queues *queues, cw_queue *queue, int64_t *until_ns)
{
    const cw_call *call;
    int64_t first_ns = CW_NULL;
    size_t count = 0;
    *until_ns = CW_FOREVER;
    while ((call = cw_queues_peek(queues, queue, CW_FED_CALLS, count, CW_FOREVER))) {
        first_ns = cw_or(first_ns, call->start_ns);
        if (++count == MOST_SAMPLED ||
            (count >= LEAST_SAMPLED && cw_minus(call->start_ns, first_ns) >= SAMPLE_NS)) {
            *until_ns = call->start_ns;
            break;
        }
    }
    return count;
}

static voice *voice_of(const cw_map *voices, const cw_call *call)
{
    return cw_map_find(voices, (int64_t[]){call->group, call->space});
}

static void list_voices(const cw_call *calls, size_t count, const cw_catalog *catalog,
                        int64_t ranks, cw_map *voices)
{
    for (size_t i = 0; i < count; i++) {
        if (calls[i].space == CW_NULL)
            continue;
        voice *each = cw_map_insert(voices, (int64_t[]){calls[i].group, calls[i].space}, NULL);
        if (!each->count++) {
            const cw_group *group = cw_map_find(&catalog->groups, &each->group);
            /* Messages in a group of all ranks join neighbours only. */
            each->reach = calls[i].is_message && group->size >= ranks ? 2 : group->size;
            each->first = i;
            each->is_message = calls[i].is_message;
        }
        each->last = i;
        each->gradients +=
            calls[i].bytes >= GRADIENT_BYTES &&
            (calls[i].known_type == CW_ALL_REDUCE || calls[i].known_type == CW_REDUCE_SCATTER);
    }
}

static int by_frequency(const void *left, const void *right)
{
    const voice *a = left, *b = right;
    return a->count != b->count ? cw_compare((int64_t)b->count, (int64_t)a->count)
                                : cw_compare((int64_t)a->last, (int64_t)b->last);
}

static bool is_regular(const voice *each, size_t sampled)
{
    return each->count >= LEAST_REPEATS && each->last - each->first >= sampled / 2;
}

/* A step must join all ranks, and needs no more. So voices are kept, the most frequent first, until
 * they do; what is rarer is logging or a checkpoint, unless it reduces gradients. Returns the
 * rarest, of collectives if it can: those end a step, where messages would cut it with the pipeline
 * full. */
static const voice *choose_voices(cw_map *voices, size_t sampled, int64_t ranks)
{
    cw_array_sort(&voices->items, sizeof(voice), by_frequency);
    cw_map_reindex(voices);
    cw_map groups = CW_MAP(cw_symbol, 1);
    const voice *rarest = NULL, *leading = NULL;
    int64_t reach = 1;
    CW_EACH (voice, each, &voices->items) {
        bool is_new = !cw_map_find(&groups, &each->group);
        bool is_needless =
            rarest && is_new && reach >= ranks && each->count < rarest->count * 3 / 4;
        if (!is_regular(each, sampled) || (is_needless && each->gradients < LEAST_REPEATS))
            continue;
        each->is_kept = true;
        rarest = each;
        leading = !leading || leading->is_message || !each->is_message ? each : leading;
        cw_map_insert(&groups, &each->group, NULL);
        reach = is_new ? cw_min(reach * each->reach, ranks) : reach;
    }
    cw_map_free(&groups);
    return leading;
}

static size_t list_beats(const cw_call *calls, const cw_map *voices, const voice *leading,
                         beat *beats)
{
    size_t count = 0;
    double others = 0;
    for (size_t i = leading->first; i <= leading->last; i++) {
        const voice *each = voice_of(voices, &calls[i]);
        if (each != leading) {
            others += each && each->is_kept;
            continue;
        }
        int64_t at = calls[i].seq - calls[leading->first].seq;
        if (at < 0 || at >= MOST_BEATS)
            continue;
        const cw_call *before = at ? beats[at - 1].call : NULL;
        beats[at] = (beat){&calls[i], before ? others : NAN,
                           before ? (double)(calls[i].start_ns - before->start_ns) : NAN};
        others = 0;
        count = (size_t)cw_max((int64_t)count, at + 1);
    }
    return count;
}

typedef bool beats_differ(const beat *a, const beat *b);

static bool differ_in_order(const beat *a, const beat *b)
{
    return a->call->type != b->call->type ||
           fabs(a->others - b->others) > fmax(0.5, 0.25 * fmax(a->others, b->others));
}

static bool differ_in_size(const beat *a, const beat *b)
{
    return a->call->bytes != b->call->bytes;
}

static bool differ_in_time(const beat *a, const beat *b)
{
    return a->interval_ns > 2 * b->interval_ns || b->interval_ns > 2 * a->interval_ns;
}

static double share_differing(const beat *beats, size_t count, size_t lag, beats_differ *differ)
{
    size_t pairs = 0, differing = 0;
    for (size_t i = 0; i + lag < count; i++) {
        if (beats[i].call && beats[i + lag].call) {
            pairs++;
            differing += differ(&beats[i], &beats[i + lag]);
        }
    }
    return pairs ? (double)differing / (double)pairs : 1;
}

/* The shortest multiple of `period` that no longer one explains clearly better: by half, by at
 * least one more beat in each of its periods, and by more than chance would. */
static size_t lengthen(const beat *beats, size_t count, size_t period, size_t repeats,
                       beats_differ *differ)
{
    size_t best = period;
    double least = share_differing(beats, count, period, differ);
    for (size_t lag = 2 * period; lag * repeats <= count && least > 0; lag += period) {
        double share = share_differing(beats, count, lag, differ);
        if (share <= least / 2 && least - share >= 1.2 / (double)lag &&
            least - share >= 3.2 * sqrt(least / (double)(count - lag))) {
            best = lag;
            least = share;
        }
    }
    return best;
}

/* A step ends before the longest pause of the period. Also gives the period's length. */
static size_t find_last_beat(const beat *beats, size_t count, size_t period, double *length_ns)
{
    cw_array pauses = {0};
    size_t last = period - 1;
    double longest_ns = 0;
    *length_ns = 0;
    for (size_t phase = 0; phase < period; phase++) {
        pauses.count = 0;
        for (size_t i = phase + 1; i < count; i += period) {
            if (beats[i].call && !isnan(beats[i].interval_ns))
                *CW_PUSH(&pauses, double) = beats[i].interval_ns;
        }
        double pause_ns = pauses.count ? cw_lower_median(&pauses) : 0;
        *length_ns += pause_ns;
        if (pause_ns > 1.25 * longest_ns) {
            longest_ns = pause_ns;
            last = phase;
        }
    }
    cw_array_free(&pauses);
    return last;
}

static bool differ_at_all(const beat *a, const beat *b)
{
    return differ_in_order(a, b) || differ_in_size(a, b) || differ_in_time(a, b);
}

/* Beats in a row that repeat. */
typedef struct {
    const beat *beats;
    size_t count, period;
    size_t
        origin; /* An early beat of the voice that has the same place in the period as the first. */
} pattern;

/* A barrier after many equal rounds is a checkpoint's or an evaluation's, and each round is a step.
 */
static pattern between_barriers(pattern whole)
{
    size_t barrier = 0, length = whole.period - 1;
    while (barrier < whole.count &&
           !(whole.beats[barrier].call && whole.beats[barrier].call->known_type == CW_BARRIER))
        barrier++;
    for (size_t round = 1; round * LEAST_ROUNDS <= length; round++) {
        pattern found = {NULL, length, round, barrier % round};
        size_t runs = 0, even = 0;
        for (size_t at = barrier + 1; at + length <= whole.count && length % round == 0;
             at += whole.period) {
            runs++;
            if (share_differing(whole.beats + at, length, round, differ_at_all) > 0)
                continue;
            even++;
            found.beats = whole.beats + at;
        }
        if (3 * even > runs)
            return found;
    }
    return whole;
}

static pattern find_pattern(const beat *beats, size_t count)
{
    size_t period = lengthen(beats, count, 1, LEAST_REPEATS, differ_in_order);
    period = lengthen(beats, count, period, LEAST_REPEATS, differ_in_size);
    size_t paused = lengthen(beats, count, period, LEAST_TIMED_REPEATS, differ_in_time);
    /* Where the calls show what a round is, a pause after many of them is a checkpoint. */
    if (period == 1 || paused <= MOST_ROUNDS * period)
        period = paused;
    return between_barriers((pattern){beats, count, period, 0});
}

static size_t describe(const cw_call *first, pattern found, cw_rhythm *rhythm)
{
    const beat *beats = found.beats;
    size_t count = found.count, period = found.period;
    double length_ns;
    size_t last = find_last_beat(beats, count, period, &length_ns);
    int64_t first_seq = first->seq + (int64_t)((found.origin + last) % period);
    *rhythm = (cw_rhythm){first->group, first->space, (int64_t)period, first_seq, CW_NULL, CW_NULL};
    for (size_t i = last + period; i < count && rhythm->type == CW_NULL; i += period) {
        const cw_call *call = beats[i].call;
        /* A job's first calls set it up, and do not come again. */
        const cw_call *again = i + period < count ? beats[i + period].call : NULL;
        if (!call || (again && again->type != call->type))
            continue;
        rhythm->type = call->type;
        if (share_differing(beats, count, period, differ_in_size) < 0.1)
            rhythm->bytes = call->bytes;
    }
    for (; length_ns < SHORTEST_STEP_NS && rhythm->stride < MOST_BEATS; length_ns *= 2)
        rhythm->stride *= 2;
    return period;
}

/* Returns the voice's calls in a period. */
static size_t follow(const cw_call *calls, const cw_map *voices, const voice *leading,
                     cw_rhythm *rhythm)
{
    beat *beats = cw_alloc(MOST_BEATS * sizeof *beats);
    pattern found = find_pattern(beats, list_beats(calls, voices, leading, beats));
    size_t period = describe(&calls[leading->first], found, rhythm);
    free(beats);
    return period;
}

/* A collective of all ranks that comes in each period cuts them all at the same place. */
static const voice *find_common(const cw_map *voices, size_t periods, int64_t ranks)
{
    CW_EACH (const voice, each, &voices->items) {
        if (!each->is_message && each->reach >= ranks && each->count >= periods * 9 / 10 &&
            each->count >= LEAST_REPEATS)
            return each;
    }
    return NULL;
}

/* With accumulation the calls repeat for each microbatch, and only the loss is reduced once in a
 * step. Logging is rarer. */
static const voice *find_loss(const cw_map *voices, size_t periods, size_t sampled, int64_t ranks)
{
    CW_EACH (const voice, each, &voices->items) {
        if (!each->is_kept && !each->is_message && each->reach >= ranks &&
            is_regular(each, sampled) && 3 * each->count < 2 * periods &&
            2 * periods < (2 * MOST_ACCUMULATED + 1) * each->count)
            return each;
    }
    return NULL;
}

int64_t cw_rhythm_find(cw_queues *queues, cw_queue *queue, const cw_catalog *catalog,
                       cw_rhythm *rhythm)
{
    *rhythm = (cw_rhythm){.group = CW_NULL};
    int64_t until_ns, ranks = (int64_t)queues->of_rank.items.count;
    size_t sampled = take_sample(queues, queue, &until_ns);
    if (!sampled)
        return until_ns;
    const cw_call *calls = cw_queue_at(queue, CW_FED_CALLS, 0);
    cw_map voices = CW_MAP(voice, 2);
    list_voices(calls, sampled, catalog, ranks, &voices);
    const voice *leading = choose_voices(&voices, sampled, ranks);
    size_t periods = leading ? leading->count / follow(calls, &voices, leading, rhythm) : 0;
    const voice *common =
        leading && leading->reach < ranks ? find_common(&voices, periods, ranks) : NULL;
    common = common ? common : find_loss(&voices, periods, sampled, ranks);
    if (common) {
        follow(calls, &voices, common, rhythm);
        /* Its own calls may all be alike, and still be several to a step. */
        rhythm->stride = cw_max(rhythm->stride, (int64_t)((common->count + periods / 2) / periods));
    }
    cw_map_free(&voices);
    return until_ns;
}
