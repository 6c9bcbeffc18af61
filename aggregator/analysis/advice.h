/* The rules of advice that look at single operations. docs/views.md states them. */
#pragma once

#include "aggregator/analysis/op_traffic.h"

#define CW_ALIGNMENT_BYTES 512
#define CW_RETRANSMISSION_NS INT64_C(4000000000)
#define CW_SMALL_SDMA_BYTES 16000000
#define CW_SMALL_RDMA_BYTES 1000000
#define CW_SMALL_PERCENT 20      /* Of operations; more small ones than this are too many. */
#define CW_CONTENTION_PERCENT 80 /* Of the reference. */

typedef enum {
    CW_RULE_ALIGNMENT,
    CW_RULE_RETRANSMISSION,
    CW_RULE_RELAY_RETRY,
    CW_RULE_SMALL_SDMA,
    CW_RULE_SMALL_RDMA,
    CW_RULE_CONTENTION,
    CW_RULE_COUNT,
} cw_rule;

/* One operation on one rank that meets a rule's condition. */
typedef struct {
    cw_op op;
    cw_op_traffic traffic; /* The part that the rule is about. */
    int64_t cost_ns;       /* CW_NULL if it was not timed. */
} cw_case;

typedef struct {
    int64_t rank;
    int64_t cost_ns;
} cw_rank_cost;

enum {
    CW_KEPT_CASES = 5
};

typedef struct {
    int64_t examined;    /* Operations, once on each rank, that have what the rule needs, */
    int64_t cases;       /* and those that meet its condition, */
    int64_t time_ns;     /* with their summed time on links */
    int64_t timed_bytes; /* and its bytes. */
    cw_map ranks;        /* cw_rank_cost */
    cw_case worst[CW_KEPT_CASES]; /* Costliest first; as many as there are cases. */
} cw_finding;

typedef struct {
    const cw_references *references; /* Borrowed. */
    cw_finding findings[CW_RULE_COUNT];
    cw_symbols symbols; /* Of the worst cases. */
    int64_t relayed, retried;
    int64_t matmuls;
    int64_t apart_bytes, apart_ns;      /* Timed SDMA traffic that met no matmul. */
    double lowest_limit, highest_limit; /* The GB/s below which contention was assumed. */
    bool has_hccl_names;
    cw_map ranks; /* Private. */
} cw_advisor;

void cw_advisor_init(cw_advisor *advisor, const cw_references *references);
void cw_advisor_free(cw_advisor *advisor);

/* A rank's kernels come in order of time, and before any operation that they start during. */
void cw_advisor_add_kernel(cw_advisor *advisor, const cw_compute *kernel, const char *name);
void cw_advisor_add_op(cw_advisor *advisor, const cw_resolved_op *resolved);

/* Frees memory once every operation to come ends after all kernels so far began. */
void cw_advisor_forget_kernels(cw_advisor *advisor);

/* Of the ranks with timed SDMA traffic, how many have named kernels, or how many have none. */
int64_t cw_advisor_count_ranks(const cw_advisor *advisor, bool with_kernels);

bool cw_rule_fires(const cw_advisor *advisor, cw_rule rule);

/* Ranks run side by side, so a finding costs the job what it costs its worst rank. Both fields are
 * CW_NULL if no case was timed. */
cw_rank_cost cw_finding_cost(const cw_finding *finding);
