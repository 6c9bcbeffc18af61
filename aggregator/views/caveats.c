#include "aggregator/views/caveats.h"

void cw_caveats_add_split(cw_caveats *caveats, const cw_group *group, int64_t basis)
{
    caveats->has_unsized_groups |= !group->states_size && cw_has_flag(basis, CW_INFERRED);
}

cw_error *cw_caveats_note(const cw_caveats *caveats, cw_request *request)
{
    if (caveats->has_unsized_groups)
        CW_TRY(cw_request_note(request,
                               "the source does not say how large its groups are, so the ranks "
                               "that reported are taken for all members; if others were not "
                               "captured, inferred transit is too high and wait too low"));
    if (caveats->has_untimed_ops)
        CW_TRY(cw_request_note(
            request, "operations whose source gives no duration are in none of the times; a Flight "
                     "Recorder dump has durations only from NCCL with TORCH_NCCL_ENABLE_TIMING=1"));
    if (caveats->has_inferred_ranks)
        CW_TRY(cw_request_note(request, "some peers were not captured; their ranks are inferred "
                                        "from the spacing of the members that were"));
    return caveats->has_unplaced_peers
               ? cw_request_note(request, "some peers are known only by their place in the group, "
                                          "which the view 'tasks' shows as local_peer")
               : NULL;
}
