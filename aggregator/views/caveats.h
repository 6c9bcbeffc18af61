/* What a reader must know of figures about groups whose members were not all captured. */
#pragma once

#include "aggregator/analysis/places.h"
#include "aggregator/views/request.h"

/* Zeroed, it has nothing to say. */
typedef struct {
    bool has_inferred_ranks; /* See cw_places.has_inferred. */
    bool has_unplaced_peers;
    bool has_unsized_groups;
    bool has_untimed_ops;
} cw_caveats;

/* Notes a figure of the group that has this basis. */
void cw_caveats_add_split(cw_caveats *caveats, const cw_group *group, int64_t basis);

CW_MUST_USE cw_error *cw_caveats_note(const cw_caveats *caveats, cw_request *request);
