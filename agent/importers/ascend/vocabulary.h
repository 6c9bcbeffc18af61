/* Ascend's names for operators, groups, links and data types, and ours for the same things. Every
 * form of a capture goes through here, which is why their records match. */
#pragma once

#include "proto/model.h"

enum {
    CW_ASCEND_TYPE_SIZE = 96,
    CW_ASCEND_HASH_SIZE = 21,
};

/* A task's peer when it works on its own chip, and the value of any 32-bit id that is absent. */
#define CW_ASCEND_NONE INT64_C(4294967295)

/* CW_NULL for that, and for a negative id. */
static inline int64_t cw_ascend_id(int64_t value)
{
    return value < 0 || value == CW_ASCEND_NONE ? CW_NULL : value;
}

/* The parts of "hcom_allReduce__586_2_1@5862276093215481586". Names of 2023 lack the iteration, a
 * type such as "hcom_send_" or "allreduce" lacks all numbers, and any other text is just a type. */
typedef struct {
    char type[CW_ASCEND_TYPE_SIZE]; /* In our spelling; never empty. */
    char suffix[4];                 /* The last three digits of the group's hash, or "". */
    int64_t index;                  /* -1 if it began before the capture. CW_NULL if absent, */
    int64_t iteration;              /* as this may be. */
    size_t size;                    /* Of the name without "@hash". */
    const char *hash;               /* Points into the name, after the '@'; NULL if none. */
} cw_ascend_name;

cw_ascend_name cw_ascend_parse_name(const char *text);

/* Sets the operation's name, type, seq, step and epoch, and adds to its flags. `text` may have its
 * "@hash", which is not used; `step` may be CW_NULL. */
void cw_ascend_name_op(cw_op *op, const char *text, int64_t step, cw_symbols *symbols);

/* Whether a kernel of this name does communication's work, so that it is not compute. */
bool cw_ascend_kernel_communicates(const char *name);

/* The hash by which the vendor's files know the group with this id, such as "group_name_0". */
void cw_ascend_group_hash(const char *id, char hash[CW_ASCEND_HASH_SIZE]);

/* The same for a text that may be an id or, if it is all digits, the hash already. */
cw_symbol cw_ascend_group_named(const char *id_or_hash, cw_symbols *symbols);

/* Our name, as static text, for a link type or else a transport type, in any case: HCCS_SW is
 * "hccs", ROCE "rdma", ON_CHIP "local", SDMA "sdma". Either may be NULL, as is the result if
 * neither says anything. */
const char *cw_ascend_link(const char *link_type, const char *transport);

/* False for NULL and for the vendor's ways to say nothing: "", N/A, INVALID_TYPE, RESERVED. */
bool cw_ascend_is_stated(const char *text);

/* Our spelling of a data type ("float32" for FP32), else `name` itself, or NULL if not stated. */
const char *cw_ascend_dtype(const char *name);

/* cw_op.bytes from the vendor's element count, for `dtype` in either spelling. CW_NULL if anything
 * that it takes is unknown: the count of all_gather, reduce_scatter and alltoall is one member's,
 * so they take `group_size`. */
int64_t cw_ascend_bytes(cw_symbol type, int64_t count, const char *dtype, int64_t group_size);
