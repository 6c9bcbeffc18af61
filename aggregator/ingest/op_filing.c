#include "aggregator/ingest/op_filing.h"

#include "aggregator/analysis/grid.h"
#include "aggregator/ingest/staging.h"
#include "common/memory.h"

enum {
    KNOWN_CALLS = 64
};

/* A rank repeats a few kinds of call. This holds what the first of one has looked up. */
typedef struct cw_known_call {
    int64_t rank, origin, peer, space, epoch, flags;
    cw_symbol group, type;

    bool is_set;
    bool numbers_ops;
    int64_t base_ns;
    int64_t from_slice; /* One before it may be frozen, or the member's first. */
    /* It may be out of date, but then the group is among the round's regrouped. */
    int64_t reporting;
    cw_match_key key;
    cw_match_page *page; /* Of that key, or NULL. It has changed, and so lasts the round. */
} known_call;

static known_call *place_of(cw_filing *filing, const cw_op *op)
{
    if (!filing->known_calls)
        filing->known_calls = cw_alloc(KNOWN_CALLS * sizeof(known_call));
    return &filing->known_calls[cw_call_hash(op) % KNOWN_CALLS];
}

static bool is_of_kind(const known_call *call, const cw_op *op)
{
    return call->is_set &&
           !((call->rank ^ op->rank) | (call->origin ^ op->origin) | (call->peer ^ op->peer) |
             (call->space ^ op->space) | (call->epoch ^ op->epoch) | (call->flags ^ op->flags) |
             (call->group ^ op->group) | (call->type ^ op->type));
}

static void stage_members(cw_filing *filing, const cw_match_page *page, size_t index)
{
    const cw_match_member *last = NULL;
    CW_EACH (const cw_match_member, member, &page->members.items) {
        if (!last || last->slices[index] != member->slices[index] ||
            cw_band_of(last->rank) != cw_band_of(member->rank))
            cw_stage_window(filing, member->rank, member->slices[index]);
        last = member;
    }
}

/* For an operation that has ended. */
static cw_error *match_op(cw_filing *filing, known_call *call, const cw_op *op, int64_t first_slice)
{
    int64_t slice = cw_filing_slice_of(filing, op->end_ns, call->base_ns);
    if (slice != first_slice)
        cw_stage_window(filing, op->rank, slice);
    if (!call->page || call->key.page != cw_match_page_number(op)) {
        if (!cw_match_key_of(op, &call->key))
            return NULL;
        CW_TRY(cw_match_cache_find(&filing->data.matches, &call->key, true, &call->page));
    }
    /* While members join, every match is complete again with each. All their windows are redone
     * anyway then, and walking them each time would take quadratic time. */
    if (cw_match_add(call->page, op, slice, call->reporting) &&
        !cw_map_find(&filing->regrouped, &op->group))
        stage_members(filing, call->page, cw_match_index(op));
    return NULL;
}

cw_error *cw_file_op(cw_filing *filing, const cw_op *op, const cw_rank *rank, int64_t slice)
{
    cw_membership *member = cw_stage_membership(filing, op->group, op->rank);
    cw_stage_origin(filing, &member->op_origin, (const cw_record *)op);
    if (!cw_op_is_paired(op)) {
        if (cw_catalog_note_collective(&filing->data.catalog, member, slice))
            cw_stage_group(filing, op->group);
    } else if (op->peer != CW_NULL && !cw_has_flag(op->flags, CW_PEER_IS_LOCAL)) {
        cw_stage_membership(filing, op->group, op->peer); /* It is a member, declared or not. */
    }
    if (op->end_ns == CW_NULL)
        return NULL;
    const cw_group *group = cw_map_find(&filing->data.catalog.groups, &op->group);
    known_call *call = place_of(filing, op);
    /* Each of a profiler's operations may widen its file's extent. */
    *call = (known_call){op->rank,
                         op->origin,
                         op->peer,
                         op->space,
                         op->epoch,
                         op->flags,
                         op->group,
                         op->type,
                         .is_set = !cw_origin_is_profile(op->origin),
                         .numbers_ops = rank->numbers_ops != CW_NULL,
                         .base_ns = rank->base_ns,
                         .from_slice = slice,
                         .reporting = group->reporting};
    return match_op(filing, call, op, slice);
}

cw_error *cw_file_known_op(cw_filing *filing, const cw_op *op, bool *is_filed)
{
    known_call *call = place_of(filing, op);
    *is_filed =
        is_of_kind(call, op) && op->end_ns != CW_NULL && (call->numbers_ops || op->step == CW_NULL);
    int64_t slice = *is_filed ? cw_filing_slice_of(filing, op->start_ns, call->base_ns) : CW_NULL;
    *is_filed &= slice >= call->from_slice;
    if (!*is_filed)
        return NULL;
    cw_stage_record(filing, CW_OP, (const cw_record *)op, slice);
    return match_op(filing, call, op, slice);
}
