/* The aggregator's flags for retention. */
#pragma once

#include "common/options.h"

/* Fills a cw_policy. */
extern const cw_option_group cw_retention_options;
