/* The step of a job that marks none: the period of one rank's calls. */
#pragma once

#include "aggregator/analysis/slow/queues.h"

/* A step ends with every `stride`th call of one sequence space. */
typedef struct {
    cw_symbol group; /* CW_NULL if no period was found. */
    int64_t space;
    int64_t stride;
    int64_t first_seq; /* Of the call that ends the first step, */
    cw_symbol type;    /* and what such a call is like; */
    int64_t bytes;     /* CW_NULL if that varies. */
} cw_rhythm;

/* Finds it in the queue's first calls. Returns the start of the last one that it used, or
 * CW_FOREVER if it would have used more than there are. */
int64_t cw_rhythm_find(cw_queues *queues, cw_queue *queue, const cw_catalog *catalog,
                       cw_rhythm *rhythm);
