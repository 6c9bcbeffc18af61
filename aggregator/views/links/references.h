/* What the views about links share: the parameter that sets reference bandwidths. */
#pragma once

#include "aggregator/analysis/bandwidth.h"
#include "aggregator/views/request.h"

#define CW_HOW_TO_TIME_LINKS                                                                       \
    "an Ascend capture at Level1 or above does, as do transfer records with a link and an end"

extern const cw_parameter cw_reference_parameter;

/* A link that is neither well known nor in the attempt is an error. Free the array in
 * `references` even if this fails. */
CW_MUST_USE cw_error *cw_read_references(cw_request *request, cw_references *references);
