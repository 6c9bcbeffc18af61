#include "agent/collectors/nccl/pool.h"

/* Most jobs go round the first slots alone, which keeps the others out of memory. */
enum {
    USUAL_SLOTS = 1024,
    USUAL_PROBES = 4,
    SPARE_PROBES = 64,
};

cw_operation cw_pool[CW_POOL_SLOTS];

static _Atomic uint64_t usual_turn, spare_turn;
static uint64_t first_generation;

static bool claim(cw_operation *slot, cw_evict *evict, int64_t now_ns)
{
    if (!cw_latch_try(&slot->latch))
        return false;
    if (slot->phase != CW_PHASE_FREE && !evict(slot, now_ns)) {
        cw_pool_put_back(slot);
        return false;
    }
    uint64_t generation = slot->handle ? (slot->handle >> CW_SLOT_BITS) + 1 : first_generation;
    slot->handle = cw_handle_child(generation << CW_SLOT_BITS | (uint64_t)(slot - cw_pool),
                                   CW_HANDLE_OPERATION, 0);
    return true;
}

static uint64_t take_turn(_Atomic uint64_t *turn)
{
    return atomic_fetch_add_explicit(turn, 1, memory_order_relaxed);
}

cw_operation *cw_pool_claim(cw_evict *evict, int64_t now_ns)
{
    for (int probe = 0; probe < USUAL_PROBES; probe++) {
        cw_operation *slot = &cw_pool[take_turn(&usual_turn) % USUAL_SLOTS];
        if (claim(slot, evict, now_ns))
            return slot;
    }
    for (int probe = 0; probe < SPARE_PROBES; probe++) {
        uint64_t spare = take_turn(&spare_turn) % (CW_POOL_SLOTS - USUAL_SLOTS);
        if (claim(&cw_pool[USUAL_SLOTS + spare], evict, now_ns))
            return &cw_pool[USUAL_SLOTS + spare];
    }
    return NULL;
}

size_t cw_pool_extent(void)
{
    uint64_t extent = USUAL_SLOTS + CW_PEEK(spare_turn);
    return extent < CW_POOL_SLOTS ? extent : CW_POOL_SLOTS;
}

void cw_pool_reset(uint64_t seed)
{
    for (size_t i = 0; i < cw_pool_extent(); i++)
        cw_pool[i] = (cw_operation){0};
    first_generation = cw_hash_bits(seed, CW_REFERENCE_BITS - CW_SLOT_BITS);
}
