#include "aggregator/analysis/match.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "proto/op_types.h"
#include "proto/varint.h"

enum {
    NO_COMMON_END = 1, /* Some member's end was not observed, or need not wait for the others. */
    UNEVEN = 2,        /* Members differ in size. */
    CONFLICT = 4,      /* Members differ in type, or one used the number twice. */
};

bool cw_op_is_paired(const cw_op *op)
{
    if (op->space != CW_NULL)
        return op->space == CW_SPACE_PAIR;
    return cw_op_type_is_p2p(cw_op_type_of(op->type));
}

static bool receives(const cw_op *op)
{
    return cw_op_type_of(op->type) == CW_RECV;
}

cw_match_key cw_match_key_of(const cw_op *op, const cw_membership *member)
{
    /* From the lowest bit: 6 for the origin, 2 for the kind of space, then its function or pair. */
    uint64_t kind = CW_SPACE_GROUP, detail = 0;
    if (cw_op_is_paired(op)) {
        bool local = cw_or(op->flags, 0) & CW_PEER_IS_LOCAL;
        uint64_t self = (uint64_t)cw_or(local ? member->local_rank : op->rank, CW_MAX_RANKS);
        uint64_t peer = (uint64_t)cw_or(op->peer, CW_MAX_RANKS);
        kind = CW_SPACE_PAIR;
        detail = receives(op) ? peer << 25 | self : self << 25 | peer;
    } else if (op->space == CW_SPACE_FUNCTION) {
        kind = CW_SPACE_FUNCTION;
        detail = (uint64_t)op->type;
    }
    return (cw_match_key){op->group, (int64_t)(detail << 8 | kind << 6 | (uint64_t)op->origin),
                          op->seq / CW_PAGE_MATCHES};
}

static void widen(cw_match_page *page, size_t width)
{
    int32_t *slices = cw_resize(NULL, width * CW_PAGE_MATCHES, sizeof *slices);
    for (size_t row = 0; row < CW_PAGE_MATCHES; row++) {
        for (size_t slot = 0; slot < width; slot++)
            slices[row * width + slot] =
                slot < page->width ? page->slices[row * page->width + slot] : CW_NO_SLICE;
    }
    free(page->slices);
    page->slices = slices;
    page->width = width;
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
    if (cw_or(op->flags, 0) & (CW_END_UNOBSERVED | CW_NOT_SYNCHRONISING))
        match->flags |= NO_COMMON_END;
    if (op->type != match->type)
        match->flags |= CONFLICT;
    if (op->bytes != CW_NULL && op->bytes != cw_or(match->bytes, op->bytes))
        match->flags |= UNEVEN;
    match->bytes = cw_or(match->bytes, op->bytes);
}

bool cw_match_add(cw_match_page *page, const cw_op *op, const cw_membership *member, int64_t slice,
                  size_t reporting)
{
    bool paired = cw_op_is_paired(op);
    size_t slot = paired ? receives(op) : (size_t)member->slot;
    if (slot >= page->width)
        widen(page, paired ? 2 : (size_t)cw_max((int64_t)reporting, (int64_t)page->width * 2));
    cw_match *match = &page->matches[cw_match_index(op)], before = *match;
    int32_t *accounted = &page->slices[cw_match_index(op) * page->width + slot];
    if (paired) {
        /* No summary depends on the other end of a message, so only its arrival is kept. */
        match->seen += *accounted == CW_NO_SLICE;
        *accounted = 0;
        return false;
    }
    fold_member(match, op);
    if (*accounted == CW_NO_SLICE) {
        *accounted = (int32_t)slice;
        match->seen++;
    } else if (*accounted != slice) {
        match->flags |= CONFLICT;
    }
    return (size_t)match->seen == reporting && memcmp(match, &before, sizeof before) != 0;
}

bool cw_match_is_comparable(const cw_match *match, const cw_group *group)
{
    return match && (size_t)match->seen == group->reporting.count && !(match->flags & CONFLICT);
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

/* Neighbouring matches mostly share their type and size, so these are stored as differences. */
void cw_match_page_encode(const cw_match_page *page, cw_array *bytes)
{
    cw_match previous = {0};
    cw_put_varint(bytes, page->width);
    for (size_t i = 0; i < CW_PAGE_MATCHES; i++) {
        const cw_match *match = &page->matches[i];
        cw_put_varint(bytes, (uint64_t)match->seen);
        if (!match->seen)
            continue;
        cw_put_varint(bytes, (uint64_t)match->flags);
        cw_put_varint(bytes, (uint64_t)match->shortest_ns);
        cw_put_varint(bytes, (uint64_t)match->last_rank);
        cw_put_varint(bytes, (uint64_t)(match->type ^ previous.type));
        cw_put_varint(bytes, (uint64_t)(match->bytes ^ previous.bytes));
        previous = *match;
        const int32_t *row = page->slices + i * page->width;
        for (size_t slot = 0, run; slot < page->width; slot += run) {
            for (run = 1; slot + run < page->width && row[slot + run] == row[slot]; run++)
                continue;
            cw_put_varint(bytes, run);
            cw_put_varint(bytes, row[slot] == CW_NO_SLICE ? 0 : cw_zigzag(row[slot]) + 1);
        }
    }
}

static void decode_slices(cw_cursor *cursor, int32_t *row, size_t width)
{
    for (size_t slot = 0; slot < width && !cursor->failed;) {
        uint64_t run = cw_get_varint(cursor), slice = cw_get_varint(cursor);
        cursor->failed |= run > width - slot;
        for (; run && !cursor->failed; run--)
            row[slot++] = slice ? (int32_t)cw_unzigzag(slice - 1) : CW_NO_SLICE;
    }
}

cw_error *cw_match_page_decode(const void *data, size_t size, cw_match_page *page)
{
    cw_cursor cursor = cw_cursor_over(data, size);
    uint64_t width = cw_get_varint(&cursor);
    cursor.failed |= width > 2 * CW_MAX_RANKS;
    if (!cursor.failed)
        widen(page, width);
    cw_match previous = {0};
    for (size_t i = 0; i < CW_PAGE_MATCHES && !cursor.failed; i++) {
        cw_match *match = &page->matches[i];
        match->seen = (int32_t)cw_get_varint(&cursor);
        if (!match->seen)
            continue;
        match->flags = (int32_t)cw_get_varint(&cursor);
        match->shortest_ns = (int64_t)cw_get_varint(&cursor);
        match->last_rank = (int64_t)cw_get_varint(&cursor);
        match->type = (int64_t)cw_get_varint(&cursor) ^ previous.type;
        match->bytes = (int64_t)cw_get_varint(&cursor) ^ previous.bytes;
        previous = *match;
        decode_slices(&cursor, page->slices + i * width, width);
    }
    return cursor.failed ? cw_error_new(CW_FAILED, "a stored page of matches is damaged") : NULL;
}

void cw_match_page_free(cw_match_page *page)
{
    free(page->slices);
}
