#include "aggregator/analysis/overlap.h"

static void take_reported(const int64_t *reported_ns, cw_overlap *overlap)
{
    overlap->basis = CW_REPORTED_BASIS;
    overlap->computing_ns = reported_ns[CW_METRIC_COMPUTING];
    overlap->communication_ns = cw_or(reported_ns[CW_METRIC_COMMUNICATION], 0);
    overlap->overlapped_ns = cw_or(reported_ns[CW_METRIC_OVERLAPPED], 0);
    overlap->not_overlapped_ns = cw_minus(overlap->communication_ns, overlap->overlapped_ns);
    overlap->free_ns = reported_ns[CW_METRIC_FREE];
    overlap->stage_ns = reported_ns[CW_METRIC_STAGE];
    overlap->bubble_ns = reported_ns[CW_METRIC_BUBBLE];
    overlap->preparing_ns = reported_ns[CW_METRIC_PREPARING];
    overlap->span_ns =
        overlap->stage_ns != CW_NULL
            ? cw_sum(overlap->stage_ns, overlap->bubble_ns)
            : cw_sum(cw_sum(overlap->computing_ns, overlap->not_overlapped_ns), overlap->free_ns);
}

static void take_recorded(const cw_activity *activity, const cw_rank *rank, bool all_operations,
                          cw_overlap *overlap)
{
    if (rank->samples_compute != CW_NULL)
        return;
    if (rank->compute_origin != CW_NULL) {
        overlap->basis = CW_MEASURED;
        /* Without a mark, compute that states no step cannot be placed in one. */
        overlap->computing_ns = activity->mark_start_ns == CW_NULL
                                    ? activity->computing_ns
                                    : cw_or(activity->computing_ns, 0);
        /* A range of time can take a kernel and leave out the operation that it overlaps. */
        overlap->overlapped_ns =
            cw_min(cw_or(activity->overlapped_ns, 0), overlap->communication_ns);
    } else if (activity->opaque == 0) {
        overlap->basis = CW_INFERRED;
        overlap->overlapped_ns = activity->outside_ns;
    } else {
        return;
    }
    overlap->not_overlapped_ns = overlap->communication_ns - overlap->overlapped_ns;
    int64_t rest_ns =
        all_operations ? cw_max(0, overlap->span_ns - overlap->not_overlapped_ns) : CW_NULL;
    if (overlap->basis == CW_INFERRED)
        overlap->computing_ns = rest_ns; /* The library cannot tell computing from idling. */
    else if (rest_ns != CW_NULL && overlap->computing_ns != CW_NULL)
        overlap->free_ns = cw_max(0, rest_ns - overlap->computing_ns);
}

cw_overlap cw_overlap_of(const cw_activity *activity, const cw_catalog *catalog,
                         bool all_operations)
{
    return cw_overlap_on(activity, cw_map_find(&catalog->ranks, &activity->rank), all_operations);
}

cw_overlap cw_overlap_on(const cw_activity *activity, const cw_rank *rank, bool all_operations)
{
    int64_t recorded_ns = cw_or(cw_minus(activity->last_ns, activity->first_ns), 0);
    cw_overlap overlap = {.span_ns = cw_or(activity->watched_ns, recorded_ns),
                          .computing_ns = CW_NULL,
                          .communication_ns = cw_or(activity->communication_ns, 0),
                          .overlapped_ns = CW_NULL,
                          .not_overlapped_ns = CW_NULL,
                          .free_ns = CW_NULL,
                          .stage_ns = CW_NULL,
                          .bubble_ns = CW_NULL,
                          .preparing_ns = activity->preparing_ns,
                          .basis = CW_NULL};
    if (all_operations && activity->reported_ns[CW_METRIC_COMPUTING] != CW_NULL) {
        take_reported(activity->reported_ns, &overlap);
        return overlap;
    }
    /* What a dump has pending takes nothing from the times that a profiler has measured. */
    if (activity->unplaced > 0 ||
        (activity->unplaced == 0 && activity->communication_ns == CW_NULL)) {
        overlap.communication_ns = CW_NULL;
        return overlap;
    }
    take_recorded(activity, rank, all_operations, &overlap);
    if (all_operations) {
        overlap.bubble_ns = cw_or(activity->receive_ns, 0);
        overlap.stage_ns = cw_max(0, overlap.span_ns - overlap.bubble_ns);
    }
    if (activity->unseen > 0)
        overlap.free_ns = overlap.stage_ns = CW_NULL;
    return overlap;
}

cw_overlap cw_measured_overlap_of(const cw_activity *activity, const cw_catalog *catalog,
                                  bool all_operations)
{
    cw_overlap overlap = cw_overlap_of(activity, catalog, all_operations);
    if (activity->sampled_ns <= 0 || overlap.communication_ns == CW_NULL)
        return overlap;
    overlap.basis = CW_MEASURED;
    overlap.span_ns = activity->sampled_ns;
    overlap.computing_ns = cw_or(activity->computing_ns, 0);
    overlap.communication_ns = cw_or(activity->sampled_communication_ns, 0);
    overlap.overlapped_ns = cw_min(cw_or(activity->overlapped_ns, 0), overlap.communication_ns);
    overlap.not_overlapped_ns = overlap.communication_ns - overlap.overlapped_ns;
    if (all_operations)
        overlap.free_ns = cw_max(
            0, cw_minus(overlap.span_ns, cw_sum(overlap.computing_ns, overlap.not_overlapped_ns)));
    return overlap;
}

static int by_rank_and_step(const void *left, const void *right)
{
    const cw_activity *a = left, *b = right;
    return a->rank != b->rank ? cw_compare(a->rank, b->rank) : cw_compare(a->step, b->step);
}

void cw_sort_activities(cw_array *activities)
{
    const cw_activity *all = activities->items;
    size_t in_order = 1;
    while (in_order < activities->count && by_rank_and_step(&all[in_order - 1], &all[in_order]) < 0)
        in_order++;
    if (in_order < activities->count)
        cw_array_sort(activities, sizeof(cw_activity), by_rank_and_step);
}
