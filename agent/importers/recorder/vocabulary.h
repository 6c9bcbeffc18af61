/* PyTorch's words for operations, tensors, groups and stack frames, and ours for the same things.
 * Text goes into `symbols`. */
#pragma once

#include "agent/importers/json_line.h"
#include "proto/model.h"

/* What a name such as "nccl:_all_gather_base" or "nccl:send 0->3" says. */
typedef struct {
    cw_symbol backend;
    cw_symbol type;
    int64_t local_peer; /* A message's other end, as a place in the group. */
    bool is_message;
    bool reports_end;  /* A device's library does. On others an entry is only ever retired. */
    bool closes_batch; /* If entries with its numbers come before it. */
    bool is_part;      /* It is never issued but in a batch. */
} cw_recorded_call;

typedef struct {
    int64_t count, bytes; /* Of the buffer that cw_op.bytes means. */
    cw_symbol dtype;
} cw_recorded_size;

cw_recorded_call cw_recorded_call_of(const char *name, cw_symbols *symbols);

/* Our word for a type such as "BFloat16", or else `name` itself and no size. It may be NULL. */
const char *cw_recorded_dtype(const char *name, int64_t *element_size);

/* Of two sizes. CW_NULL if either is unknown, or the result too large. */
int64_t cw_recorded_product(int64_t a, int64_t b);

cw_recorded_size cw_recorded_size_of(const cw_json *entry, cw_symbol type, cw_symbols *symbols);

/* "step (train.py:34)": the innermost frame of the job's own code. `frames` may be NULL. */
cw_symbol cw_recorded_caller(const cw_json *frames, cw_symbols *symbols);

/* Static text such as "tp" for a group of this description, or NULL. */
const char *cw_recorded_role(const char *description);
