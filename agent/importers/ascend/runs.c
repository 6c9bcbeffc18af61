/* What to make of several captures of one rank: copies, successive cycles, or different runs. */
#include <inttypes.h>
#include <stdlib.h>

#include "agent/importers/ascend/capture.h"

/* Farther apart than this, the same step is not put down to the hosts' clocks. */
#define MAX_SKEW_NS (INT64_C(600) * 1000 * 1000 * 1000)

static bool is_timed(const cw_ascend_capture *capture)
{
    return capture->extent.first_ns != CW_NULL;
}

static bool has_lower_steps(const cw_ascend_capture *a, const cw_ascend_capture *b)
{
    return a->extent.last_step != CW_NULL && a->extent.last_step < b->extent.first_step;
}

static bool are_one_capture(const cw_ascend_capture *a, const cw_ascend_capture *b)
{
    if (has_lower_steps(a, b) || has_lower_steps(b, a))
        return false;
    if (is_timed(a) && is_timed(b))
        return cw_ascend_times_overlap(&a->extent, &b->extent);
    if (a->ended_ns != CW_NULL && b->ended_ns != CW_NULL)
        return a->ended_ns == b->ended_ns;
    return !cw_ascend_contradict(a, b);
}

static bool is_older(const cw_ascend_capture *a, const cw_ascend_capture *b)
{
    int64_t first = cw_or(a->extent.last_ns, a->ended_ns);
    int64_t second = cw_or(b->extent.last_ns, b->ended_ns);
    if (first != CW_NULL && second != CW_NULL && first != second)
        return first < second;
    /* The profiler's names for folders end in a time. */
    return has_lower_steps(a, b) || (!has_lower_steps(b, a) && a < b);
}

static void absorb(cw_ascend_import *import, cw_ascend_capture *capture, cw_ascend_capture *copy)
{
    if (cw_ascend_contradict(capture, copy))
        CW_ASCEND_WARN(import,
                       "%s: left out: it differs from %s, which is also of rank %" PRId64
                       " at that time; --rank imports it as another rank",
                       copy->name, capture->name, capture->rank);
    CW_EACH (const cw_ascend_part, part, &copy->parts)
        *cw_ascend_add_part(capture, part->form) = *part;
    copy->parts.count = 0;
    CW_EACH (const cw_ascend_place, place, &copy->places.items) {
        cw_ascend_place *own = cw_ascend_place_in(&capture->places, place->group, place->rank);
        *own = own->roster == CW_NULL ? *place : *own;
    }
    cw_ascend_learn(&capture->facts, &copy->facts);
    cw_ascend_extend(&capture->extent, &copy->extent);
    capture->versions = cw_or(capture->versions, copy->versions);
    capture->settings = cw_or(capture->settings, copy->settings);
    copy->is_dropped = true;
    cw_ascend_choose_forms(capture);
}

static void leave_out(cw_ascend_import *import, cw_ascend_capture *old,
                      const cw_ascend_capture *new)
{
    old->is_dropped = true;
    CW_ASCEND_WARN(import,
                   "%s: left out: it is of an earlier run than %s; import it under another --job",
                   old->name, new->name);
}

/* With it go the ranks that only its run has. */
static void leave_out_run(cw_ascend_import *import, cw_ascend_capture *old,
                          const cw_ascend_capture *new)
{
    old->is_dropped = true;
    size_t others = 0;
    CW_EACH (cw_ascend_capture, other, &import->captures) {
        if (!other->is_dropped && cw_ascend_times_overlap(&other->extent, &old->extent) &&
            !cw_ascend_times_overlap(&other->extent, &new->extent)) {
            other->is_dropped = true;
            others++;
        }
    }
    leave_out(import, old, new);
    if (others)
        CW_ASCEND_WARN(import, "%zu more capture%s of that earlier run left out", others,
                       others == 1 ? "" : "s");
}

static void join_copies(cw_ascend_import *import, cw_ascend_capture *a, cw_ascend_capture *b)
{
    if (are_one_capture(a, b))
        absorb(import, a, b);
}

/* Within a run, steps only rise. */
static void keep_newer_run(cw_ascend_import *import, cw_ascend_capture *a, cw_ascend_capture *b)
{
    cw_ascend_capture *old = is_older(a, b) ? a : b, *new = old == a ? b : a;
    if (!has_lower_steps(old, new))
        leave_out_run(import, old, new);
}

static void for_pairs_of_one_rank(cw_ascend_import *import,
                                  void (*act)(cw_ascend_import *, cw_ascend_capture *,
                                              cw_ascend_capture *))
{
    CW_EACH (cw_ascend_capture, later, &import->captures) {
        for (cw_ascend_capture *earlier = import->captures.items; earlier < later; earlier++) {
            if (earlier->rank == later->rank && later->rank != CW_NULL && !earlier->is_dropped &&
                !later->is_dropped)
                act(import, earlier, later);
        }
    }
}

static bool are_far_apart(const cw_ascend_extent *a, const cw_ascend_extent *b)
{
    return cw_minus(a->first_ns, b->last_ns) > MAX_SKEW_NS ||
           cw_minus(b->first_ns, a->last_ns) > MAX_SKEW_NS;
}

static void warn_of_strangers(cw_ascend_import *import)
{
    const cw_ascend_capture *first = NULL;
    CW_EACH (const cw_ascend_capture, capture, &import->captures) {
        if (capture->is_dropped || capture->is_merged || !is_timed(capture))
            continue;
        first = first ? first : capture;
        if (capture->extent.first_step == first->extent.first_step &&
            are_far_apart(&first->extent, &capture->extent)) {
            CW_ASCEND_WARN(import,
                           "%s and %s were recorded more than ten minutes apart, so they may be "
                           "of different runs; both are imported",
                           first->name, capture->name);
            return;
        }
    }
}

void cw_ascend_choose_runs(cw_ascend_import *import)
{
    for_pairs_of_one_rank(import, join_copies);
    for_pairs_of_one_rank(import, keep_newer_run);
    warn_of_strangers(import);
}

/* Whether `merged` has times for steps that `other` recorded at another time. */
static bool is_of_other_run(const cw_ascend_capture *merged, const cw_ascend_capture *other)
{
    return is_timed(merged) && is_timed(other) && !has_lower_steps(merged, other) &&
           !has_lower_steps(other, merged) &&
           !cw_ascend_times_overlap(&merged->extent, &other->extent);
}

void cw_ascend_check_merged(cw_ascend_import *import, cw_ascend_capture *merged)
{
    const cw_ascend_capture *stranger = NULL;
    bool has_company = false;
    for (cw_ascend_capture *other = import->captures.items; other < merged; other++) {
        if (other->is_merged && !other->is_dropped && is_of_other_run(merged, other)) {
            bool is_old = is_older(merged, other);
            leave_out(import, is_old ? merged : other, is_old ? other : merged);
        }
    }
    CW_EACH (const cw_ascend_capture, other, &import->captures) {
        if (other->is_merged || other->is_dropped)
            continue;
        stranger = is_of_other_run(merged, other) ? other : stranger;
        has_company |= cw_ascend_times_overlap(&merged->extent, &other->extent);
    }
    if (stranger && !has_company && !merged->is_dropped) {
        merged->is_dropped = true;
        CW_ASCEND_WARN(import, "%s: left out: it is of another run than %s", merged->name,
                       stranger->name);
    }
}
