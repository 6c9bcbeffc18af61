/* What events say of a call. Each of a call's events says a part, and which part depends on the
 * release. */
#pragma once

#include "agent/importers/kineto/scan.h"

/* What is not said is CW_NULL. */
typedef struct {
    cw_symbol type;
    cw_symbol name;   /* Of its annotation. */
    int64_t count;    /* Elements, in the buffer that cw_op.bytes means, */
    int64_t is_share; /* or with 1 here, in one member's share of it. */
    cw_symbol dtype;
    int64_t element_size;
    int64_t seq;
    int64_t peer, local_peer;
    cw_symbol splits; /* The text of a list: what an all-to-all sends to each member. */
    cw_symbol group, description;
    int64_t group_uid; /* It means nothing outside the process. */
    int64_t group_size;
    cw_symbol ranks; /* The text of a list, which may be cut. */
    int64_t first_rank, rank_stride;
} cw_facts;

cw_facts cw_no_facts(void);

/* Takes from `more` what `facts` lacks. */
void cw_facts_fill(cw_facts *facts, const cw_facts *more);

/* From the args of record_param_comms, which its kernel may repeat. */
cw_facts cw_facts_of_record(cw_bytes args, bool is_lenient, cw_symbols *symbols);

/* From an annotation such as nccl:all_reduce, or an operator such as c10d::allreduce_, with the
 * shapes of its inputs if they were recorded. */
cw_facts cw_facts_of_call(cw_bytes name, cw_bytes args, bool is_lenient, cw_symbols *symbols);
