#include "aggregator/analysis/match.h"

#include "proto/op_types.h"

void cw_match_page_init(cw_match_page *page)
{
    *page = (cw_match_page){
        .members = CW_MAP(cw_match_member, 1), .first_slice = CW_NULL, .last_slice = CW_NULL};
}

void cw_match_page_free(cw_match_page *page)
{
    cw_map_free(&page->members);
}

static bool receives(const cw_op *op)
{
    return cw_op_type_of(op->type) == CW_RECV;
}

static unsigned sender_bit(const cw_op *op)
{
    return 2 * (unsigned)(op->seq % CW_MESSAGES_PER_MATCH);
}

int64_t cw_match_members_seen(const cw_match *match, const cw_op *op)
{
    return cw_op_is_paired(op) ? __builtin_popcount(match->flags >> sender_bit(op) & 3)
                               : match->seen;
}

bool cw_match_key_of(const cw_op *op, cw_match_key *key)
{
    int64_t space = cw_match_space_of(op);
    if (space == CW_NULL)
        return false;
    *key = (cw_match_key){op->group, space, cw_match_page_number(op)};
    return op->end_ns != CW_NULL;
}

cw_match_member *cw_match_page_member(cw_match_page *page, int64_t rank)
{
    cw_array *members = &page->members.items;
    bool added;
    cw_match_member *member = cw_map_insert(&page->members, &rank, &added);
    page->last_member = (size_t)(member - CW_AT(members, cw_match_member, 0));
    for (size_t i = 0; added && i < CW_PAGE_MATCHES; i++)
        member->slices[i] = CW_NO_SLICE;
    return member;
}

/* A round files one rank's operations after another's. */
static cw_match_member *member_of(cw_match_page *page, int64_t rank)
{
    const cw_array *members = &page->members.items;
    if (page->last_member < members->count &&
        CW_AT(members, cw_match_member, page->last_member)->rank == rank)
        return CW_AT(members, cw_match_member, page->last_member);
    return cw_match_page_member(page, rank);
}

/* The prime makes it differ whenever one time moves by a round number. The forms of one capture
 * round their times differently, and are no second use of a number. */
static uint8_t digest_of(const cw_op *op)
{
    if (cw_origin_is_profile(op->origin))
        return 0;
    return (uint8_t)(((uint64_t)op->start_ns + 3 * (uint64_t)op->end_ns) % 251);
}

/* Returns whether it has changed. */
static bool fold_member(cw_match *match, const cw_op *op)
{
    int64_t duration = op->end_ns - op->start_ns;
    if (!match->seen)
        *match = (cw_match){0, 0, duration, op->rank, op->type, op->bytes};
    /* Without a branch, as it is a matter of chance. */
    bool is_last = (duration < match->shortest_ns) |
                   ((duration == match->shortest_ns) & (op->rank < match->last_rank));
    match->shortest_ns ^= (match->shortest_ns ^ duration) & -(int64_t)is_last;
    match->last_rank ^= (match->last_rank ^ op->rank) & -(int64_t)is_last;
    uint32_t flags = match->flags;
    if (cw_has_flag(op->flags, CW_END_UNOBSERVED | CW_NOT_SYNCHRONISING))
        match->flags |= CW_MATCH_NO_COMMON_END;
    if (op->type != match->type)
        match->flags |= CW_MATCH_CONFLICT;
    if (op->bytes == match->bytes || op->bytes == CW_NULL)
        return is_last | (flags != match->flags);
    if (match->bytes == CW_NULL) {
        match->bytes = op->bytes;
        return true;
    }
    match->flags |= CW_MATCH_UNEVEN;
    return is_last | (flags != match->flags);
}

bool cw_match_add(cw_match_page *page, const cw_op *op, int64_t slice, int64_t reporting)
{
    size_t index = cw_match_index(op);
    cw_match *match = &page->matches[index];
    page->first_slice = cw_min(page->first_slice, slice);
    page->last_slice = cw_max(page->last_slice, slice);
    if (cw_op_is_paired(op)) {
        match->flags |= UINT32_C(1) << (sender_bit(op) + receives(op));
        return false;
    }
    bool has_changed = fold_member(match, op);
    cw_match_member *member = member_of(page, op->rank);
    if (member->slices[index] == CW_NO_SLICE) {
        member->slices[index] = (int32_t)slice;
        member->digests[index] = digest_of(op);
        match->seen++;
        has_changed = true;
        page->changed_leaves |= cw_leaf_bit(page->last_member / CW_LEAF_MEMBERS);
    } else if (member->slices[index] != slice || member->digests[index] != digest_of(op)) {
        has_changed |= !(match->flags & CW_MATCH_CONFLICT);
        match->flags |= CW_MATCH_CONFLICT;
    }
    return match->seen == reporting && has_changed;
}
