/* A rank for each capture: from --rank, from its files, or guessed and then said so. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/ascend/capture.h"
#include "agent/importers/ascend/names.h"
#include "common/memory.h"

enum {
    FOLDERS_SEARCHED = 2,
    MAX_GUESSES_TOLD = 4,
};

typedef enum {
    STATED,
    BY_NAME,
    BY_DEVICE,
    UNKNOWN,
} clue;

typedef struct {
    cw_ascend_capture *capture;
    clue basis;
    int64_t number; /* The rank that the clue suggests. */
    const char *host;
} candidate;

static int64_t rank_of_folder(const char *root)
{
    char *path = cw_strdup(root ? root : ""), *slash;
    int64_t rank = CW_NULL;
    for (int up = 0; up < FOLDERS_SEARCHED && rank == CW_NULL && (slash = strrchr(path, '/'));
         up++) {
        rank = cw_ascend_named_rank(path);
        *slash = '\0';
    }
    free(path);
    return rank;
}

static candidate weigh(const cw_ascend_import *import, cw_ascend_capture *capture)
{
    const char *host = cw_symbols_text(&import->names, capture->facts.host);
    host = host ? host : "";
    if (capture->facts.rank != CW_NULL)
        return (candidate){capture, STATED, capture->facts.rank, host};
    int64_t named = cw_or(capture->number, rank_of_folder(capture->root));
    if (named != CW_NULL)
        return (candidate){capture, BY_NAME, named, host};
    if (capture->facts.device != CW_NULL && !capture->is_single)
        return (candidate){capture, BY_DEVICE, capture->facts.device, host};
    return (candidate){capture, UNKNOWN, 0, host};
}

static int by_certainty(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->basis != b->basis)
        return a->basis < b->basis ? -1 : 1;
    int order = strcmp(a->host, b->host);
    return order ? order : (a->capture > b->capture) - (a->capture < b->capture);
}

static bool are_on_different_devices(const cw_ascend_facts *a, const cw_ascend_facts *b)
{
    return (a->device != CW_NULL && b->device != CW_NULL && a->device != b->device) ||
           (a->host != CW_NULL && b->host != CW_NULL && a->host != b->host);
}

/* Whether two captures cannot be of one rank, which records one thing at a time. */
static bool are_simultaneous(const cw_ascend_capture *a, const cw_ascend_capture *b)
{
    bool is_timed = a->extent.first_ns != CW_NULL && b->extent.first_ns != CW_NULL;
    bool same_steps = a->extent.first_step == b->extent.first_step;
    return cw_ascend_contradict(a, b) &&
           (is_timed ? cw_ascend_times_overlap(&a->extent, &b->extent) : same_steps);
}

/* `earlier` has the surer clue. Without any, a different time may just be another host's clock. */
static bool may_share_rank(const candidate *earlier, const candidate *later)
{
    const cw_ascend_capture *a = earlier->capture, *b = later->capture;
    if (later->basis == STATED)
        return true;
    if (are_on_different_devices(&a->facts, &b->facts) || are_simultaneous(a, b))
        return false;
    if (later->basis != UNKNOWN || cw_ascend_share_a_file(a, b))
        return true;
    if (a->is_single && b->is_single)
        return true;
    return earlier->basis == UNKNOWN &&
           !(cw_ascend_topics_given(a, false) & cw_ascend_topics_given(b, false));
}

static bool is_open_to(const candidate *first, const candidate *each, int64_t rank)
{
    for (const candidate *earlier = first; earlier < each; earlier++) {
        if (earlier->capture->rank == rank && !may_share_rank(earlier, each))
            return false;
    }
    return true;
}

/* No rank is lower than its place in a group, and in the group of all ranks they are equal. */
static int64_t highest_place(const cw_ascend_capture *capture)
{
    int64_t highest = 0;
    CW_EACH (const cw_ascend_part, part, &capture->parts) {
        CW_EACH (const cw_ascend_place, place, &part->places.items)
            highest = cw_max(highest, place->local_rank);
    }
    return highest;
}

static void tell_guess(cw_ascend_import *import, const candidate *each)
{
    static const char *const reasons[] = {
        [BY_NAME] = "from the name of its file or folder",
        [BY_DEVICE] = "from its device",
        [UNKNOWN] = "for want of any sign",
    };
    const cw_ascend_capture *capture = each->capture;
    const char *reason = capture->rank == each->number ? reasons[each->basis]
                         : capture->rank == highest_place(capture)
                             ? "from its place in a group"
                             : "to keep it apart from another capture";
    CW_ASCEND_WARN(import,
                   "%s: no file states its rank; guessing %" PRId64 " %s; --rank sets another",
                   capture->name, capture->rank, reason);
}

static void guess(cw_ascend_import *import, const cw_array *candidates)
{
    int64_t devices = 1; /* On one host, so that a second host's follow the first's. */
    CW_EACH (const candidate, each, candidates)
        devices = each->basis == BY_DEVICE ? cw_max(devices, each->number + 1) : devices;
    size_t guesses = 0;
    CW_EACH (const candidate, each, candidates) {
        int64_t rank = each->number;
        int64_t lowest = each->basis >= BY_DEVICE ? highest_place(each->capture) : 0;
        while (each->basis != STATED &&
               (rank < lowest || !is_open_to(candidates->items, each, rank)))
            rank += each->basis == BY_DEVICE && candidates->count > 1 ? devices : 1;
        each->capture->rank = rank % CW_MAX_RANKS;
        bool is_sure = each->basis == STATED || (each->capture->is_single && !rank);
        import->run->totals.unranked += !is_sure && each->basis != BY_NAME;
        if (!is_sure && guesses++ < MAX_GUESSES_TOLD)
            tell_guess(import, each);
    }
    if (guesses > MAX_GUESSES_TOLD)
        CW_ASCEND_WARN(import, "the ranks of %zu more captures are guesses too",
                       guesses - MAX_GUESSES_TOLD);
}

static bool are_of_different_ranks(const candidate *a, const candidate *b)
{
    return (b->basis <= BY_NAME && a->number != b->number) ||
           (b->basis != STATED &&
            are_on_different_devices(&a->capture->facts, &b->capture->facts)) ||
           are_simultaneous(a->capture, b->capture);
}

static cw_error *impose(const cw_array *candidates, int64_t rank)
{
    CW_EACH (const candidate, each, candidates) {
        for (const candidate *earlier = candidates->items; earlier < each; earlier++) {
            if (are_of_different_ranks(earlier, each))
                return cw_error_new(CW_USAGE,
                                    "--rank is for one rank's files, but %s and %s are of "
                                    "different ranks; import them one at a time",
                                    earlier->capture->name, each->capture->name);
        }
        each->capture->rank = rank;
    }
    return NULL;
}

cw_error *cw_ascend_assign_ranks(cw_ascend_import *import)
{
    const cw_import_options *options = import->run->options;
    cw_array candidates = {0};
    cw_error *error = NULL;
    CW_EACH (cw_ascend_capture, capture, &import->captures) {
        if (capture->is_merged && options->has_rank && !error)
            error = cw_error_new(CW_USAGE, "--rank is for one rank's files, but %s merges many",
                                 capture->name);
        if (!capture->is_merged && !capture->is_dropped)
            *CW_PUSH(&candidates, candidate) = weigh(import, capture);
    }
    cw_array_sort(&candidates, sizeof(candidate), by_certainty);
    if (!options->has_rank)
        guess(import, &candidates);
    else if (!error)
        error = impose(&candidates, options->rank);
    cw_array_free(&candidates);
    return error;
}
