/* The `args` of a trace's events: every field of a record that its source gave. */
#pragma once

#include "aggregator/analysis/places.h"
#include "aggregator/analysis/split.h"
#include "common/table.h"

/* Zeroed, it is empty. The fields borrow their text from the record's symbols. */
typedef struct {
    cw_array fields;
    cw_array summed, summed_fields; /* What a field about summed transfers points to. */
} cw_trace_args;

/* Each replaces the fields, and returns them as an object that lasts until the next call. */
cw_value cw_args_of(cw_trace_args *args, const cw_value *fields, size_t count);
cw_value cw_op_args(cw_trace_args *args, const cw_resolved_op *resolved, cw_places *places);
cw_value cw_task_args(cw_trace_args *args, const cw_task *task, const char *op_name,
                      const cw_symbols *symbols, cw_places *places);

void cw_trace_args_free(cw_trace_args *args);

/* Of keyed values, leaving out those that are null. */
#define CW_ARGS(args, ...)                                                                         \
    cw_args_of(args, (const cw_value[]){__VA_ARGS__},                                              \
               sizeof((const cw_value[]){__VA_ARGS__}) / sizeof(cw_value))
