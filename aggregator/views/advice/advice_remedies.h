/* What to try about a finding, and how to capture what a rule lacks. */
#pragma once

#include "aggregator/views/advice/advice.h"

extern const char cw_how_to_get_transfers[], cw_how_to_get_kernels[], cw_how_to_get_flags[];

/* The caller frees both. The second is NULL if the bandwidths leave nothing to try. */
char *cw_rule_remedy(cw_rule rule, cw_hardware hardware);
char *cw_bandwidth_remedy(const cw_spread *spread, cw_link_class link_class, cw_hardware hardware);
