/* Reads operations from raw events for views that list them rank by rank, in bounded memory. */
#pragma once

#include "aggregator/analysis/split.h"
#include "aggregator/views/request.h"

typedef struct {
    /* Copies what it needs. Operations come window by window, in no order that is of use. */
    cw_error *(*hold)(void *context, const cw_resolved_op *resolved);
    /* Sorts and writes what is held: all to come is of later ranks, or ended later. */
    cw_error *(*write_held)(void *context);
    void *context;
    int64_t most_held; /* Operations; only one rank's share of one window can exceed it. */
    int64_t least_ns;  /* If above 0, ranks and windows without so long a one are not read. */
} cw_op_lister;

CW_MUST_USE cw_error *cw_list_ops(cw_request *request, const cw_op_lister *lister);

/* The order of `ops`: by rank, then by end. It takes pointers to cw_op. */
int cw_compare_listed_ops(const void *left, const void *right);
