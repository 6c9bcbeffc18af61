#include "aggregator/analysis/match.h"

#include <string.h>

#include "proto/op_types.h"
#include "proto/varint.h"

enum {
    NO_COMMON_END = 1, /* Some member's end was not observed, or need not wait for the others. */
    UNEVEN = 2,        /* Members differ in size. */
    CONFLICT = 4,      /* Members differ in type, or one used the number twice. */
};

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

static cw_match_member *member_of(cw_match_page *page, int64_t rank)
{
    cw_array *members = &page->members.items;
    if (page->last_member < members->count &&
        CW_AT(members, cw_match_member, page->last_member)->rank == rank)
        return CW_AT(members, cw_match_member, page->last_member);
    bool added;
    cw_match_member *member = cw_map_insert(&page->members, &rank, &added);
    page->last_member = (size_t)(member - CW_AT(members, cw_match_member, 0));
    for (size_t i = 0; added && i < CW_PAGE_MATCHES; i++)
        member->slices[i] = CW_NO_SLICE;
    return member;
}

/* The prime makes it differ whenever one time moves by a round number. The forms of one capture
 * round their times differently, and are no second use of a number. */
static uint8_t digest_of(const cw_op *op)
{
    if (cw_origin_is_profile(op->origin))
        return 0;
    return (uint8_t)(((uint64_t)op->start_ns % 251 + 3 * ((uint64_t)op->end_ns % 251)) % 251);
}

static void fold_member(cw_match *match, const cw_op *op)
{
    int64_t duration = op->end_ns - op->start_ns;
    if (!match->seen)
        *match = (cw_match){0, 0, duration, op->rank, op->type, op->bytes};
    if (duration < match->shortest_ns ||
        (duration == match->shortest_ns && op->rank < match->last_rank)) {
        match->shortest_ns = duration;
        match->last_rank = op->rank;
    }
    if (cw_has_flag(op->flags, CW_END_UNOBSERVED | CW_NOT_SYNCHRONISING))
        match->flags |= NO_COMMON_END;
    if (op->type != match->type)
        match->flags |= CONFLICT;
    if (op->bytes != CW_NULL && op->bytes != cw_or(match->bytes, op->bytes))
        match->flags |= UNEVEN;
    match->bytes = cw_or(match->bytes, op->bytes);
}

static uint64_t leaf_bit(size_t leaf)
{
    return UINT64_C(1) << leaf % 64;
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
    cw_match before = *match;
    fold_member(match, op);
    cw_match_member *member = member_of(page, op->rank);
    if (member->slices[index] == CW_NO_SLICE) {
        member->slices[index] = (int32_t)slice;
        member->digests[index] = digest_of(op);
        match->seen++;
        page->changed_leaves |= leaf_bit(page->last_member / CW_LEAF_MEMBERS);
    } else if (member->slices[index] != slice || member->digests[index] != digest_of(op)) {
        match->flags |= CONFLICT;
    }
    return match->seen == reporting &&
           (match->seen != before.seen || memcmp(match, &before, sizeof before) != 0);
}

bool cw_match_is_comparable(const cw_match *match, const cw_group *group)
{
    return match && match->seen == group->reporting && !(match->flags & CONFLICT);
}

int64_t cw_match_transit(const cw_match *match, const cw_group *group)
{
    if (!match || match->seen != group->size || match->flags & (CONFLICT | NO_COMMON_END))
        return CW_NULL;
    cw_op_type type = cw_op_type_of(match->type);
    if (!cw_op_type_synchronises(type) || (type == CW_ALLTOALL && match->flags & UNEVEN))
        return CW_NULL;
    return match->shortest_ns;
}

/* Members mostly share a slice, so slices are stored as runs; then the digests of those seen. */
static void encode_slices(const cw_match_member *members, size_t count, size_t index,
                          cw_array *bytes)
{
    for (size_t first = 0, end; first < count; first = end) {
        int32_t slice = members[first].slices[index];
        for (end = first; end < count && members[end].slices[index] == slice; end++)
            continue;
        cw_put_varint(bytes, end - first);
        cw_put_varint(bytes, slice == CW_NO_SLICE ? 0 : cw_zigzag(slice) + 1);
        if (slice == CW_NO_SLICE)
            continue;
        uint8_t *digests = cw_array_grow(bytes, 1, end - first);
        for (size_t i = first; i < end; i++)
            *digests++ = members[i].digests[index];
    }
}

static void encode_members(const cw_match_page *page, size_t leaf, cw_array *bytes)
{
    size_t first = leaf * CW_LEAF_MEMBERS, count = page->members.items.count - first;
    count = count < CW_LEAF_MEMBERS ? count : CW_LEAF_MEMBERS;
    cw_put_varint(bytes, count);
    if (!count)
        return;
    const cw_match_member *members = CW_AT(&page->members.items, cw_match_member, first);
    for (size_t i = 0; i < count; i++)
        cw_put_signed(bytes, members[i].rank - (i ? members[i - 1].rank : 0));
    size_t used = CW_PAGE_MATCHES;
    while (used && !page->matches[used - 1].seen)
        used--;
    cw_put_varint(bytes, used);
    for (size_t i = 0; i < used; i++)
        encode_slices(members, count, i, bytes);
}

/* Neighbouring matches mostly share their type and size, so these are stored as differences. */
static void encode_matches(const cw_match_page *page, cw_array *bytes)
{
    cw_match previous = {0};
    for (size_t i = 0; i < CW_PAGE_MATCHES; i++) {
        const cw_match *match = &page->matches[i];
        cw_put_varint(bytes, (uint64_t)match->seen);
        cw_put_varint(bytes, match->flags);
        if (!match->seen)
            continue;
        cw_put_varint(bytes, (uint64_t)match->shortest_ns);
        cw_put_varint(bytes, (uint64_t)match->last_rank);
        cw_put_varint(bytes, (uint64_t)(match->type ^ previous.type));
        cw_put_varint(bytes, (uint64_t)(match->bytes ^ previous.bytes));
        previous = *match;
    }
}

void cw_match_page_encode_changes(cw_match_page *page, cw_leaf_fn *put, void *context)
{
    size_t members = page->members.items.count;
    size_t leaf_count = members ? (members - 1) / CW_LEAF_MEMBERS + 1 : 1;
    cw_array bytes = {0};
    cw_array_reserve(&bytes, 1, sizeof page->matches * 3 / 4);
    cw_put_varint(&bytes, leaf_count);
    encode_matches(page, &bytes);
    for (size_t leaf = 0; leaf < leaf_count; leaf++) {
        if (leaf && !(page->changed_leaves & leaf_bit(leaf)))
            continue;
        encode_members(page, leaf, &bytes);
        if (!leaf) {
            cw_put_signed(&bytes, page->first_slice);
            cw_put_signed(&bytes, page->last_slice);
        }
        put(context, leaf, &bytes);
        bytes.count = 0;
    }
    page->changed_leaves = 0;
    cw_array_free(&bytes);
}

static void decode_slices(cw_cursor *cursor, cw_match_member *members, size_t count, size_t index)
{
    for (size_t done = 0; done < count && !cursor->failed;) {
        uint64_t run = cw_get_varint(cursor), slice = cw_get_varint(cursor);
        const uint8_t *digests = cw_get_span(cursor, slice ? run : 0).at;
        cursor->failed |= run > count - done;
        for (size_t i = 0; slice && i < run && !cursor->failed; i++) {
            members[done + i].slices[index] = (int32_t)cw_unzigzag(slice - 1);
            members[done + i].digests[index] = digests[i];
        }
        done += run;
    }
}

static void decode_members(cw_cursor *cursor, cw_match_page *page)
{
    size_t first = page->members.items.count;
    int64_t rank = 0;
    for (uint64_t left = cw_get_varint(cursor); left && !cursor->failed; left--) {
        rank = cw_sum(rank, cw_get_signed(cursor));
        member_of(page, rank);
    }
    size_t count = page->members.items.count - first;
    uint64_t used = count ? cw_get_varint(cursor) : 0;
    cursor->failed |= used > CW_PAGE_MATCHES;
    for (size_t i = 0; i < used && !cursor->failed; i++)
        decode_slices(cursor, CW_AT(&page->members.items, cw_match_member, first), count, i);
}

static void decode_matches(cw_cursor *cursor, cw_match_page *page)
{
    cw_match previous = {0};
    for (size_t i = 0; i < CW_PAGE_MATCHES && !cursor->failed; i++) {
        cw_match *match = &page->matches[i];
        match->seen = (int32_t)cw_get_varint(cursor);
        match->flags = (uint32_t)cw_get_varint(cursor);
        if (!match->seen)
            continue;
        match->shortest_ns = (int64_t)cw_get_varint(cursor);
        match->last_rank = (int64_t)cw_get_varint(cursor);
        match->type = (int64_t)cw_get_varint(cursor) ^ previous.type;
        match->bytes = (int64_t)cw_get_varint(cursor) ^ previous.bytes;
        previous = *match;
    }
}

cw_error *cw_match_page_decode(const void *data, size_t size, size_t leaf, cw_match_page *page,
                               size_t *leaf_count)
{
    cw_cursor cursor = cw_cursor_over(data, size);
    if (!leaf) {
        *leaf_count = cw_get_varint(&cursor);
        decode_matches(&cursor, page);
    }
    cursor.failed |= *leaf_count > CW_MAX_RANKS / CW_LEAF_MEMBERS ||
                     page->members.items.count != leaf * CW_LEAF_MEMBERS;
    decode_members(&cursor, page);
    if (!leaf && cw_cursor_left(&cursor)) {
        page->first_slice = cw_get_signed(&cursor);
        page->last_slice = cw_get_signed(&cursor);
    }
    return cursor.failed ? cw_error_new(CW_FAILED, "a stored page of matches is damaged") : NULL;
}
