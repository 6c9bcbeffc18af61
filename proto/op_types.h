/* What the well-known operation types and links imply. Any other name is allowed and implies
 * nothing. */
#pragma once

#include "proto/symbols.h"

typedef enum {
    CW_ALL_REDUCE,
    CW_ALL_GATHER,
    CW_REDUCE_SCATTER,
    CW_ALLTOALL,
    CW_ALLTOALLV,
    CW_BROADCAST,
    CW_REDUCE,
    CW_GATHER,
    CW_SCATTER,
    CW_BARRIER,
    CW_SEND,
    CW_RECV,
    CW_BATCH_SEND_RECV,
    CW_OTHER_TYPE,
} cw_op_type;

typedef enum {
    CW_LINK_UNKNOWN,
    CW_LINK_LOCAL, /* Inside one device. */
    CW_LINK_SDMA,  /* Inside one node. */
    CW_LINK_RDMA,  /* Between nodes. */
} cw_link_class;

/* Private. A type is looked up several times for each operation. Symbols are hashes, and those of
 * the well-known types differ in their low bits, which place them here. */
typedef struct {
    cw_symbol symbol;
    cw_op_type type; /* CW_OTHER_TYPE in a free slot. */
} cw_type_slot;

enum {
    CW_TYPE_SLOTS = 64
};

extern cw_type_slot cw_type_slots[CW_TYPE_SLOTS];

static inline cw_type_slot *cw_type_slot_of(cw_symbol type)
{
    return &cw_type_slots[(uint64_t)type % CW_TYPE_SLOTS];
}

static inline cw_op_type cw_op_type_of(cw_symbol type)
{
    const cw_type_slot *slot = cw_type_slot_of(type);
    return slot->symbol == type ? slot->type : CW_OTHER_TYPE;
}

/* The one spelling of a well-known type. */
const char *cw_op_type_name(cw_op_type type);

/* The one spelling for `name` as libraries write it (AllReduce, allreduce, all-to-all, bcast), or
 * `name` itself if it is no well-known type. */
const char *cw_op_type_spelling(const char *name);

/* Whether no member can finish before the last has arrived, and all then finish together. */
static inline bool cw_op_type_synchronises(cw_op_type type)
{
    return type == CW_ALL_REDUCE || type == CW_ALL_GATHER || type == CW_REDUCE_SCATTER ||
           type == CW_ALLTOALL || type == CW_BARRIER;
}

static inline bool cw_op_type_is_p2p(cw_op_type type)
{
    return type == CW_SEND || type == CW_RECV || type == CW_BATCH_SEND_RECV;
}

/* Inside a node: nvlink, hccs, sio, pcie, shm, p2p for NVLink or PCIe, and sdma where the source
 * says no more. Between nodes: rdma and tcp. Inside a device: local. */
cw_link_class cw_link_class_of(cw_symbol link);
