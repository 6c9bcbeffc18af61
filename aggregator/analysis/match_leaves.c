/* The stored form of a page of matches. docs/formats.md gives the bytes. */
#include "aggregator/analysis/match.h"
#include "common/speed.h"
#include "proto/bits.h"
#include "proto/unit.h"
#include "proto/varint.h"

enum {
    MOST_MATCH_SIZE = 7 * (CW_MAX_CODE_SIZE + 1),
    MOST_MEMBER_SIZE = (CW_PAGE_MATCHES + 1) * (CW_MAX_VARINT_SIZE + 2),
};

static const cw_match no_match;

static bool is_like(const cw_match *a, const cw_match *b)
{
    return a->seen == b->seen && a->flags == b->flags && a->type == b->type && a->bytes == b->bytes;
}

static uint64_t in_units(int64_t length_ns, bool is_coarse)
{
    return (uint64_t)(is_coarse ? length_ns / CW_UNIT_NS : length_ns);
}

static unsigned order_for(const cw_match *like, bool is_coarse)
{
    return cw_top_bit(in_units(like->shortest_ns, is_coarse));
}

/* A job repeats its calls, so most matches are like an earlier one of their page. */
CW_INLINE void put_match(cw_bit_writer *out, const cw_match *match, size_t index, bool is_coarse)
{
    size_t back = 1;
    while (back <= index && !is_like(match, match - back))
        back++;
    bool is_new = back > index;
    const cw_match *like = !index ? &no_match : is_new ? match - 1 : match - back;
    cw_put_code(out, back - 1, 0);
    if (is_new) {
        cw_put_code(out, (uint64_t)match->seen, 1);
        cw_put_any(out, match->flags);
    }
    if (!match->seen)
        return;
    if (is_new) {
        cw_put_any(out, (uint64_t)(match->type ^ like->type));
        cw_put_any(out, (uint64_t)(match->bytes ^ like->bytes));
        cw_put_any(out, in_units(match->shortest_ns, is_coarse));
    } else {
        cw_put_code(out, in_units(match->shortest_ns, is_coarse), order_for(like, is_coarse));
    }
    cw_put_code(out, cw_zigzag(match->last_rank - like->last_rank), 0);
}

CW_TUNED static void put_matches(const cw_match_page *page, cw_array *bytes)
{
    uint8_t codes[CW_PAGE_MATCHES * MOST_MATCH_SIZE + CW_BITS_SLACK];
    cw_bit_writer out = {codes};
    bool is_coarse = true;
    for (size_t i = 0; i < CW_PAGE_MATCHES && is_coarse; i++)
        is_coarse = page->matches[i].shortest_ns % CW_UNIT_NS == 0;
    cw_put_bits(&out, is_coarse, 1);
    for (size_t i = 0; i < CW_PAGE_MATCHES; i++)
        put_match(&out, &page->matches[i], i, is_coarse);
    cw_put_bytes(bytes, codes, (size_t)(cw_finish_bits(&out) - codes));
}

/* Its slices in runs, each with its digests. */
static uint8_t *write_member(uint8_t *at, const cw_match_member *member, int64_t first_slice)
{
    for (size_t first = 0, end; first < CW_PAGE_MATCHES; first = end) {
        int32_t slice = member->slices[first];
        for (end = first + 1; end < CW_PAGE_MATCHES && member->slices[end] == slice; end++)
            continue;
        *at++ = (uint8_t)(end - first);
        at = cw_varint_write(at, slice == CW_NO_SLICE ? 0 : cw_zigzag(slice - first_slice) + 1);
        if (slice != CW_NO_SLICE)
            at = mempcpy(at, member->digests + first, end - first);
    }
    return at;
}

static void put_members(const cw_match_page *page, size_t leaf, cw_array *bytes)
{
    size_t first = leaf * CW_LEAF_MEMBERS, count = page->members.items.count - first;
    count = count < CW_LEAF_MEMBERS ? count : CW_LEAF_MEMBERS;
    cw_put_signed(bytes, page->first_slice);
    cw_array_reserve(bytes, 1, count * MOST_MEMBER_SIZE);
    uint8_t *at = CW_AT(bytes, uint8_t, bytes->count);
    for (size_t i = 0; i < count; i++) {
        const cw_match_member *member = CW_AT(&page->members.items, cw_match_member, first + i);
        at = cw_varint_write(at, cw_zigzag(member->rank - (i ? member[-1].rank : 0)));
        at = write_member(at, member, page->first_slice);
    }
    bytes->count = (size_t)(at - (uint8_t *)bytes->items);
}

void cw_match_page_encode_changes(cw_match_page *page, cw_leaf_fn *put, void *context)
{
    size_t leaf_count = cw_match_page_leaves(page);
    cw_array bytes = {0};
    cw_array_reserve(&bytes, 1, (size_t)16 * MOST_MEMBER_SIZE);
    cw_put_varint(&bytes, leaf_count);
    cw_put_signed(&bytes, page->last_slice);
    put_matches(page, &bytes);
    for (size_t leaf = 0; leaf < leaf_count; leaf++) {
        if (leaf && !(page->changed_leaves & cw_leaf_bit(leaf)))
            continue;
        put_members(page, leaf, &bytes);
        put(context, leaf, &bytes);
        bytes.count = 0;
    }
    page->changed_leaves = 0;
    cw_array_free(&bytes);
}

static bool get_match(cw_bit_reader *in, cw_match *match, size_t index, bool is_coarse)
{
    uint64_t between = cw_get_code(in, 0), back = between < index ? between + 1 : 0;
    if (between > index)
        return false;
    const cw_match *like = !index ? &no_match : back ? match - back : match - 1;
    match->seen = back ? like->seen : (int32_t)cw_get_code(in, 1);
    match->flags = back ? like->flags : (uint32_t)cw_get_any(in);
    if (!match->seen)
        return true;
    match->type = like->type ^ (int64_t)(back ? 0 : cw_get_any(in));
    match->bytes = like->bytes ^ (int64_t)(back ? 0 : cw_get_any(in));
    uint64_t shortest = back ? cw_get_code(in, order_for(like, is_coarse)) : cw_get_any(in);
    match->shortest_ns = (int64_t)(is_coarse ? shortest * CW_UNIT_NS : shortest);
    match->last_rank = cw_sum(like->last_rank, cw_unzigzag(cw_get_code(in, 0)));
    return true;
}

static void get_matches(cw_cursor *cursor, cw_match_page *page)
{
    uint8_t codes[CW_PAGE_MATCHES * MOST_MATCH_SIZE + CW_BITS_SLACK];
    cw_cursor stored = cw_get_bytes(cursor);
    size_t size = cw_cursor_left(&stored);
    cursor->failed |= size > sizeof codes - CW_BITS_SLACK;
    if (cursor->failed)
        return;
    memset(mempcpy(codes, stored.at, size), 0, CW_BITS_SLACK);
    cw_bit_reader in = {codes, 0, size * 8};
    bool is_coarse = cw_get_bits(&in, 1);
    for (size_t i = 0; i < CW_PAGE_MATCHES; i++)
        cursor->failed |= !get_match(&in, &page->matches[i], i, is_coarse);
    cursor->failed |= in.at > in.end;
}

static void get_member(cw_cursor *cursor, cw_match_member *member, int64_t first_slice)
{
    for (size_t done = 0; done < CW_PAGE_MATCHES && !cursor->failed;) {
        uint64_t run = cw_get_varint(cursor), slice = cw_get_varint(cursor);
        const uint8_t *digests = cw_get_span(cursor, slice ? run : 0).at;
        cursor->failed |= run > CW_PAGE_MATCHES - done;
        for (size_t i = 0; slice && i < run && !cursor->failed; i++) {
            member->slices[done + i] = (int32_t)cw_sum(first_slice, cw_unzigzag(slice - 1));
            member->digests[done + i] = digests[i];
        }
        done += run;
    }
}

cw_error *cw_match_page_decode(const void *data, size_t size, size_t leaf, cw_match_page *page,
                               size_t *leaf_count)
{
    cw_cursor cursor = cw_cursor_over(data, size);
    if (!leaf) {
        *leaf_count = cw_get_varint(&cursor);
        page->last_slice = cw_get_signed(&cursor);
        get_matches(&cursor, page);
    }
    cursor.failed |= *leaf_count > CW_MAX_RANKS / CW_LEAF_MEMBERS ||
                     page->members.items.count != leaf * CW_LEAF_MEMBERS;
    int64_t first_slice = cw_get_signed(&cursor), rank = 0;
    page->first_slice = cw_min(page->first_slice, first_slice);
    while (cw_cursor_left(&cursor) && !cursor.failed) {
        rank = cw_sum(rank, cw_get_signed(&cursor));
        get_member(&cursor, cw_match_page_member(page, rank), first_slice);
    }
    return cursor.failed ? cw_error_new(CW_FAILED, "a stored page of matches is damaged") : NULL;
}
