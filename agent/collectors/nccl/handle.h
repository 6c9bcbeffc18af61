/* What the plugin gives NCCL to hold. NCCL passes handles back late, twice and, under PXN, in
 * another process, so each is an integer that is checked before use and never a pointer.
 *
 *   bits        63-60 | 59 ...................................................... 0
 *   context      kind | global rank 20 | seal of communicator and rank 28 | index 12
 *   launch       kind | as the context
 *   call         kind | hash of the stream 16 | time 44
 *   operation    kind | type 4 | number 30                  | generation 12 | slot 14
 *   channel      kind | trust 2 | channel 8                 | generation 12 | slot 14
 *   proxy op     kind | flow 4                              | generation 12 | slot 14
 *   proxy step   kind | serial 30 | flow 4                  | generation 12 | slot 14
 *
 * A context and an operation's handle together say enough for another process to report on it. */
#pragma once

#include <stdint.h>

typedef uint64_t cw_handle; /* 0 asks NCCL to say no more of the event. */

typedef enum {
    CW_HANDLE_FOREIGN, /* Not made by this plugin: any pointer has these bits clear. */
    CW_HANDLE_INERT,   /* Stands for nothing, where NULL would make NCCL leave out the children. */
    CW_HANDLE_CONTEXT,
    CW_HANDLE_LAUNCH,
    CW_HANDLE_CALL,
    CW_HANDLE_OPERATION,
    CW_HANDLE_CHANNEL,
    CW_HANDLE_PROXY_OP,
    CW_HANDLE_PROXY_STEP,
} cw_handle_kind;

enum {
    CW_HANDLE_KIND_SHIFT = 60,
    CW_SLOT_BITS = 14,
    CW_REFERENCE_BITS = CW_SLOT_BITS + 12, /* A slot and its generation. */
    CW_NUMBER_BITS = 30,
};

static inline uint64_t cw_low_bits(uint64_t value, unsigned count)
{
    return value & ((UINT64_C(1) << count) - 1);
}

static inline cw_handle cw_handle_make(cw_handle_kind kind, uint64_t bits)
{
    return (uint64_t)kind << CW_HANDLE_KIND_SHIFT | cw_low_bits(bits, CW_HANDLE_KIND_SHIFT);
}

static inline cw_handle_kind cw_handle_kind_of(cw_handle handle)
{
    return (cw_handle_kind)(handle >> CW_HANDLE_KIND_SHIFT);
}

/* A handle that refers to the same operation as `parent`. */
static inline cw_handle cw_handle_child(cw_handle parent, cw_handle_kind kind, uint64_t detail)
{
    return cw_handle_make(kind,
                          detail << CW_REFERENCE_BITS | cw_low_bits(parent, CW_REFERENCE_BITS));
}

static inline uint64_t cw_handle_detail(cw_handle handle)
{
    return cw_low_bits(handle, CW_HANDLE_KIND_SHIFT) >> CW_REFERENCE_BITS;
}

/* Each bit of `value` has a part in the result. */
static inline uint64_t cw_hash_bits(uint64_t value, unsigned count)
{
    return value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - count);
}
