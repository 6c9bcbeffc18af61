#include "aggregator/analysis/overlap.h"

cw_overlap cw_overlap_of(const cw_activity *activity, const cw_catalog *catalog,
                         bool all_operations)
{
    cw_overlap overlap = {cw_or(cw_minus(activity->last_ns, activity->first_ns), 0),
                          CW_NULL,
                          cw_or(activity->communication_ns, 0),
                          CW_NULL,
                          CW_NULL,
                          CW_NULL,
                          CW_NULL};
    const cw_rank *rank = cw_map_find(&catalog->ranks, &activity->rank);
    if (rank->compute_origin != CW_NULL) {
        overlap.basis = CW_MEASURED;
        /* Without a mark, compute that states no step cannot be placed in one. */
        overlap.computing_ns = activity->mark_start_ns == CW_NULL
                                   ? activity->computing_ns
                                   : cw_or(activity->computing_ns, 0);
        /* A range of time can take a kernel and leave out the operation that it overlaps. */
        overlap.overlapped_ns = cw_min(cw_or(activity->overlapped_ns, 0), overlap.communication_ns);
    } else if (activity->opaque == 0) {
        overlap.basis = CW_INFERRED;
        overlap.overlapped_ns = activity->outside_ns;
    } else {
        return overlap;
    }
    overlap.not_overlapped_ns = overlap.communication_ns - overlap.overlapped_ns;
    int64_t rest_ns =
        all_operations ? cw_max(0, overlap.span_ns - overlap.not_overlapped_ns) : CW_NULL;
    if (overlap.basis == CW_INFERRED)
        overlap.computing_ns = rest_ns; /* The library cannot tell computing from idling. */
    else if (rest_ns != CW_NULL && overlap.computing_ns != CW_NULL)
        overlap.free_ns = cw_max(0, rest_ns - overlap.computing_ns);
    return overlap;
}
