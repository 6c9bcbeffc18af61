#include "aggregator/analysis/ranges.h"

#include <string.h>

#include "common/number.h"

/* The index of the first range whose end is at least `end`. */
static size_t first_reaching(const cw_array *ranges, int64_t end)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (CW_AT(ranges, cw_range, middle)->end < end)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void cw_ranges_add(cw_array *set, cw_range range, cw_array *fresh)
{
    if (range.first >= range.end)
        return;
    size_t first = first_reaching(set, range.first), after = first;
    cw_range merged = range;
    int64_t covered = range.first;
    for (; after < set->count && CW_AT(set, cw_range, after)->first <= range.end; after++) {
        cw_range old = *CW_AT(set, cw_range, after);
        if (old.first > covered)
            *CW_PUSH(fresh, cw_range) = (cw_range){covered, old.first};
        covered = old.end;
        merged = (cw_range){cw_min(merged.first, old.first), cw_max(merged.end, old.end)};
    }
    if (covered < range.end)
        *CW_PUSH(fresh, cw_range) = (cw_range){covered, range.end};

    size_t tail = set->count - after;
    cw_array_reserve(set, sizeof(cw_range), 1);
    memmove(CW_AT(set, cw_range, first + 1), CW_AT(set, cw_range, after), tail * sizeof(cw_range));
    *CW_AT(set, cw_range, first) = merged;
    set->count = first + 1 + tail;
}

bool cw_ranges_contain(const cw_array *ranges, int64_t position)
{
    size_t index = position == INT64_MAX ? ranges->count : first_reaching(ranges, position + 1);
    return index < ranges->count && CW_AT(ranges, cw_range, index)->first <= position;
}

bool cw_ranges_meet(const cw_array *ranges, cw_range range)
{
    if (range.first >= range.end)
        return false;
    size_t index = first_reaching(ranges, range.first + 1);
    return index < ranges->count && CW_AT(ranges, cw_range, index)->first < range.end;
}

int64_t cw_ranges_size(const cw_array *ranges)
{
    int64_t size = 0;
    CW_EACH (const cw_range, range, ranges)
        size += range->end - range->first;
    return size;
}

static void append(cw_array *ranges, int64_t first, int64_t end)
{
    if (ranges && first < end)
        *CW_PUSH(ranges, cw_range) = (cw_range){first, end};
}

void cw_ranges_split(const cw_array *set, cw_range range, cw_array *inside, cw_array *outside)
{
    int64_t reached = range.first;
    for (size_t i = first_reaching(set, range.first); i < set->count; i++) {
        const cw_range *part = CW_AT(set, cw_range, i);
        if (part->first >= range.end)
            break;
        int64_t first = cw_max(part->first, reached);
        append(outside, reached, first);
        reached = part->end < range.end ? part->end : range.end;
        append(inside, first, reached);
    }
    append(outside, reached, range.end);
}

int64_t cw_ranges_missing(const cw_array *set)
{
    return set->count ? CW_AT(set, cw_range, set->count - 1)->end - cw_ranges_size(set) : 0;
}

void cw_ranges_encode(const cw_array *ranges, cw_array *bytes)
{
    cw_put_varint(bytes, ranges->count);
    CW_EACH (const cw_range, range, ranges) {
        cw_put_signed(bytes, range->first);
        cw_put_signed(bytes, range->end);
    }
}

void cw_ranges_decode(cw_cursor *cursor, cw_array *ranges)
{
    ranges->count = 0;
    for (uint64_t count = cw_get_varint(cursor); count && !cursor->failed; count--) {
        cw_range *range = CW_PUSH(ranges, cw_range);
        range->first = cw_get_signed(cursor);
        range->end = cw_get_signed(cursor);
    }
}
