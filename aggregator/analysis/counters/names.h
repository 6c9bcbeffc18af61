/* What the names of RapidsMPF's statistics mean. Its JSON has neither formatters nor units. */
#pragma once

#include "aggregator/analysis/counters/statistic.h"

typedef enum {
    CW_OF_ANOTHER_LIBRARY,
    CW_OF_NO_CONCERN,
    CW_OF_SPILLED_BYTES,
    CW_OF_SPILLING_TIME,
    CW_OF_TIMEOUTS,
    CW_OF_TIMED_OUT_TIME,
    CW_OF_OVERBOOKED_BYTES,
    CW_OF_HOST_RECEIVED_BYTES,
    CW_OF_SHUFFLE_SENT_BYTES,
    CW_OF_SHUFFLE_RECEIVED_BYTES,
    CW_TOPIC_COUNT,
} cw_topic;

cw_topic cw_topic_of(const char *name);

/* Fills in the style and the unit where the source gave none, and spells the known units "bytes"
 * and "seconds". `symbols` has the statistic's texts and gets the unit's. */
void cw_statistic_interpret(cw_statistic *statistic, cw_symbols *symbols);

const char *cw_style_name(int64_t style);
