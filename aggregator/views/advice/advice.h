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
    int64_t rank;
    int64_t elapsed_ns;
} cw_rank_elapsed;

typedef struct {
    /* From rollups, by cw_link_class. */
    cw_spread spreads[CW_LINK_RDMA + 1];
    bool has_traffic[CW_LINK_RDMA + 1];
    int64_t longest_ns; /* Of any operation. */
    cw_map elapsed;     /* cw_rank_elapsed: the sum of its operations. */
    cw_hardware hardware;
    /* From raw events. */
    cw_advisor advisor;
    bool is_partial; /* It has seen less than the rollups cover. */
} cw_advice_facts;

static inline int64_t cw_elapsed_of(const cw_advice_facts *facts, int64_t rank)
{
    const cw_rank_elapsed *known = cw_map_find(&facts->elapsed, &rank);
    return known ? known->elapsed_ns : CW_NULL;
}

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
    double cost_percent; /* Of that rank's elapsed time; NaN if unknown. */
    char *evidence, *cost_text, *suggestion;
    cw_array figures; /* cw_value, each with its key. */
} cw_advice;

/* For CW_LINK_UNKNOWN, the row that says that there is nothing to describe. */
cw_advice cw_describe_bandwidth(const cw_advice_facts *facts, cw_link_class link_class);
cw_advice cw_describe_rule(const cw_advice_facts *facts, cw_rule rule);
void cw_advice_free(cw_advice *advice);
