#include "agent/importers/kineto/series.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/importers/reading.h"
#include "common/memory.h"

/* A time above this, in 1973, is not counted from a base. */
#define LONGEST_OFFSET_NS INT64_C(100000000000000000)

/* A cut can take the base time, which all ranks share but for a few moments of the year. */
static void settle_bases(cw_array *captures)
{
    int64_t usual_ns = 0;
    CW_EACH (const cw_trace_capture, capture, captures)
        usual_ns = cw_max(usual_ns, capture->envelope.base_ns);
    CW_EACH (cw_trace_capture, capture, captures) {
        cw_envelope *envelope = &capture->envelope;
        envelope->base_ns = cw_or(envelope->base_ns, envelope->is_cut ? usual_ns : 0);
        if (envelope->first_ns > LONGEST_OFFSET_NS ||
            envelope->last_ns >= CW_MAX_TIME_NS - envelope->base_ns)
            envelope->base_ns = 0;
    }
}

static int64_t start_of(const cw_trace_capture *capture)
{
    return capture->envelope.base_ns + capture->envelope.first_ns;
}

static bool coincide(const cw_trace_capture *a, const cw_trace_capture *b)
{
    return start_of(a) < b->envelope.base_ns + b->envelope.last_ns &&
           start_of(b) < a->envelope.base_ns + a->envelope.last_ns;
}

static bool share_process(const cw_trace_capture *a, const cw_trace_capture *b)
{
    return a->envelope.pid == b->envelope.pid && a->envelope.host == b->envelope.host &&
           cw_or(a->envelope.device, b->envelope.device) ==
               cw_or(b->envelope.device, a->envelope.device);
}

/* The last "rank3", "rank-3" or "worker_3" in the file's name or its folder's. Other numbers there
 * are mostly times and process ids. */
static int64_t rank_in_path(const char *path)
{
    static const char *const words[] = {"rank", "worker"};
    int slashes = 0;
    for (const char *at = path + strlen(path); at-- > path && (slashes += *at == '/') < 2;) {
        for (size_t i = 0; i < CW_COUNT(words); i++) {
            if (strncasecmp(at, words[i], strlen(words[i])) != 0)
                continue;
            const char *digits = at + strlen(words[i]);
            digits += *digits == '-' || *digits == '_';
            int64_t rank = cw_natural_from((cw_bytes){digits, strspn(digits, "0123456789")});
            if (rank != CW_NULL && rank < CW_MAX_RANKS)
                return rank;
        }
    }
    return CW_NULL;
}

static cw_error *check_one_rank(const cw_array *captures)
{
    const cw_trace_capture *stated = NULL;
    CW_EACH (const cw_trace_capture, capture, captures) {
        if (capture->rank == CW_NULL)
            continue;
        if (stated && stated->rank != capture->rank)
            return cw_error_new(CW_USAGE, "--rank is for the files of one rank, unlike %s and %s",
                                stated->name, capture->name);
        stated = capture;
    }
    return NULL;
}

/* That of another capture of its process, or else the lowest that is free. */
static int64_t guess_rank(const cw_array *captures, const cw_trace_capture *unranked)
{
    cw_map taken = CW_MAP(int64_t, 1);
    int64_t rank = CW_NULL;
    CW_EACH (const cw_trace_capture, other, captures) {
        if (other->rank != CW_NULL && share_process(other, unranked) &&
            (!coincide(other, unranked) || start_of(other) == start_of(unranked)))
            rank = other->rank;
        cw_map_insert(&taken, &other->rank, NULL);
    }
    for (int64_t next = 0; rank == CW_NULL; next++)
        rank = cw_map_find(&taken, &next) ? CW_NULL : next;
    cw_map_free(&taken);
    return rank;
}

static cw_error *settle_ranks(cw_array *captures, const cw_import_options *options,
                              cw_import_totals *totals)
{
    CW_EACH (cw_trace_capture, capture, captures)
        capture->rank = cw_or(capture->envelope.rank, rank_in_path(capture->name));
    if (options->has_rank)
        CW_TRY(check_one_rank(captures));
    CW_EACH (cw_trace_capture, capture, captures) {
        bool is_named = capture->rank != CW_NULL;
        if (options->has_rank)
            capture->rank = options->rank;
        else if (!is_named)
            capture->rank = guess_rank(captures, capture);
        /* A job that is not distributed is rank 0, and needs no telling. */
        if (options->has_rank || capture->envelope.rank != CW_NULL ||
            (!capture->rank && !capture->lanes.count))
            continue;
        totals->unranked += !is_named;
        cw_import_warn(options,
                       "%s: the trace does not state its rank; taken as rank %" PRId64
                       "%s. Import it alone with --rank if that is wrong",
                       capture->name, capture->rank, is_named ? ", from its name" : "");
    }
    return NULL;
}

static int by_rank_and_time(const void *left, const void *right)
{
    const cw_trace_capture *a = left, *b = right;
    int orders[] = {cw_compare(a->rank, b->rank), cw_compare(start_of(a), start_of(b)),
                    strcmp(b->name, a->name)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static void leave_out_copy(cw_trace_capture *a, cw_trace_capture *b,
                           const cw_import_options *options)
{
    int order = cw_capture_is_damaged(b) - cw_capture_is_damaged(a);
    bool keeps_first = order ? order > 0 : a->envelope.events > b->envelope.events;
    cw_trace_capture *kept = keeps_first ? a : b, *other = keeps_first ? b : a;
    other->is_left_out = true;
    if (!share_process(a, b))
        cw_import_warn(options, "%s: skipped: %s is of rank %" PRId64 " too, at the same time",
                       other->name, kept->name, kept->rank);
}

/* From the newest back, for as long as the profiler's steps keep falling. */
static void prune_rank(cw_trace_capture *first, cw_trace_capture *end,
                       const cw_import_options *options)
{
    cw_trace_capture *later = end - 1;
    for (cw_trace_capture *each = later; each-- > first;) {
        if (coincide(each, later)) {
            leave_out_copy(each, later, options);
        } else if (each->is_numbered && later->is_numbered &&
                   each->first_step + each->step_count > later->first_step) {
            each->is_left_out = true;
            cw_import_warn(options,
                           "%s: skipped: %s is newer and numbers its steps afresh, so it is of "
                           "another run; import each run with its own --job or --attempt-token",
                           each->name, later->name);
        }
        later = each->is_left_out ? later : each;
    }
}

static bool is_counted(const cw_trace_capture *capture)
{
    return !capture->is_left_out && !capture->is_numbered;
}

typedef struct {
    int64_t start_ns;
    int64_t step_count, step_offset;
} round_of_captures;

static size_t nearest_round(const cw_array *rounds, const cw_trace_capture *capture)
{
    const round_of_captures *all = rounds->items;
    size_t best = 0;
    for (size_t i = 1; i < rounds->count; i++) {
        if (llabs(all[i].start_ns - start_of(capture)) <
            llabs(all[best].start_ns - start_of(capture)))
            best = i;
    }
    return best;
}

static cw_trace_capture *end_of_rank(const cw_array *captures, cw_trace_capture *first)
{
    cw_trace_capture *end = first;
    while (end < CW_AT(captures, cw_trace_capture, captures->count) && end->rank == first->rank)
        end++;
    return end;
}

/* Appends a round for each of the rank's captures whose steps are only counted. */
static void list_rounds(cw_trace_capture *first, const cw_trace_capture *end, cw_array *rounds)
{
    rounds->count = 0;
    for (cw_trace_capture *each = first; each < end; each++) {
        each->round = each->is_numbered ? each->first_step : -1 - (int64_t)rounds->count;
        if (is_counted(each))
            *CW_PUSH(rounds, round_of_captures) = (round_of_captures){start_of(each), 0, 0};
    }
}

/* Rounds without the profiler's steps are -1, -2 and so on, and their steps are counted on. Clocks
 * are trusted only for a rank that lacks some round. */
static void settle_rounds(cw_array *captures)
{
    cw_trace_capture *all = captures->items, *last = all + captures->count;
    cw_array rounds = {0}, own = {0};
    for (cw_trace_capture *first = all, *end; first < last; first = end) {
        list_rounds(first, end = end_of_rank(captures, first), &own);
        if (own.count > rounds.count)
            list_rounds(first, end, &rounds);
    }
    for (cw_trace_capture *first = all, *end; first < last; first = end) {
        list_rounds(first, end = end_of_rank(captures, first), &own);
        for (cw_trace_capture *each = first; each < end; each++) {
            if (!is_counted(each))
                continue;
            if (own.count < rounds.count)
                each->round = -1 - (int64_t)nearest_round(&rounds, each);
            round_of_captures *its = CW_AT(&rounds, round_of_captures, -1 - each->round);
            its->step_count = cw_max(its->step_count, each->step_count);
        }
    }
    for (size_t i = 1; i < rounds.count; i++) {
        round_of_captures *each = CW_AT(&rounds, round_of_captures, i);
        each->step_offset = each[-1].step_offset + each[-1].step_count;
    }
    CW_EACH (cw_trace_capture, each, captures) {
        if (is_counted(each))
            each->step_offset = CW_AT(&rounds, round_of_captures, -1 - each->round)->step_offset;
    }
    cw_array_free(&rounds);
    cw_array_free(&own);
}

cw_error *cw_arrange_captures(cw_array *captures, const cw_import_options *options,
                              cw_import_totals *totals)
{
    if (!captures->count)
        return NULL;
    settle_bases(captures);
    CW_TRY(settle_ranks(captures, options, totals));
    cw_array_sort(captures, sizeof(cw_trace_capture), by_rank_and_time);
    cw_trace_capture *all = captures->items;
    for (cw_trace_capture *first = all, *end; first < all + captures->count; first = end)
        prune_rank(first, end = end_of_rank(captures, first), options);
    settle_rounds(captures);
    return NULL;
}
