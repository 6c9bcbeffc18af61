/* Files arriving counters in their ranks' pages. They pass the windows by, for their times may be
 * on another clock than the rank's events, and their totals outlive those. */
#pragma once

#include "aggregator/data/counter_pages.h"

enum {
    CW_MAX_COUNTER_NAMES = 1024, /* Of one rank. */
    CW_MAX_COUNTER_NAME_SIZE = 1024,
};

/* Stores `counters` (cw_counter) and empties the array. `symbols` has their text, and gets that of
 * the pages. Those past a limit are counted as lost. Commit before the next call. */
CW_MUST_USE cw_error *cw_file_counters(cw_dataset *dataset, cw_array *counters, cw_symbols *symbols,
                                       cw_write *write);
