/* The advice view's parts: advice.c gathers the facts, and advice_words.c says what they mean. */
#pragma once

#include "aggregator/analysis/advice.h"
#include "aggregator/analysis/spread.h"
#include "common/table.h"

typedef enum {
    CW_HARDWARE_ANY,
    CW_HARDWARE_ASCEND,
    CW_HARDWARE_NVIDIA,
} cw_hardware;

typedef struct {
    /* From rollups, by cw_link_class. */
    cw_spread spreads[CW_LINK_RDMA + 1];
    bool has_traffic[CW_LINK_RDMA + 1];
    int64_t longest_ns; /* Of any operation. */
    cw_hardware hardware;
    /* From raw events. */
    cw_advisor advisor;
} cw_advice_facts;

typedef enum {
    CW_ADVICE_INFO,
    CW_ADVICE_FOUND,
    CW_ADVICE_CLEAR,
    CW_ADVICE_NO_DATA,
} cw_advice_status;

/* One row. The three texts are owned, and may be NULL. */
typedef struct {
    const char *rule;
    cw_link_class link_class;
    cw_advice_status status;
    const cw_finding *finding; /* Set if it was found. */
    cw_rank_cost cost;
    char *evidence, *cost_text, *suggestion;
    cw_array figures; /* cw_value, each with its key. */
} cw_advice;

/* For CW_LINK_UNKNOWN, the row that says that there is nothing to describe. */
cw_advice cw_describe_bandwidth(const cw_advice_facts *facts, cw_link_class link_class);
cw_advice cw_describe_rule(const cw_advice_facts *facts, cw_rule rule);
void cw_advice_free(cw_advice *advice);
