#include "cli/suite/pattern.h"

#include <string.h>

enum {
    PERIOD = 4093, /* A prime, so that a misplaced block does not land in step. */
    MOST_TERMS = 32,
    LARGEST_TERM = 8, /* Sums reach 256, up to which bfloat16 has every whole number. */
    LARGEST_VALUE = MOST_TERMS * LARGEST_TERM,
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash + value + 1) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

static int draw(const cw_pattern *pattern, int rank, int peer, size_t place, int largest)
{
    uint64_t hash = mix(mix(mix(mix(0, pattern->group), rank), peer), place);
    return 1 + (int)((hash >> 32) % (uint64_t)largest);
}

/* Ranks take turns: at each place, every `stride`-th has a term and the others add 0. */
static int value_at(const cw_pattern *pattern, size_t place)
{
    if (pattern->kind == CW_PATTERN_MESSAGE)
        return draw(pattern, pattern->rank, pattern->peer, place, LARGEST_VALUE);
    int stride = (pattern->ranks + MOST_TERMS - 1) / MOST_TERMS, turn = (int)place % stride;
    if (pattern->kind == CW_PATTERN_TERM)
        return pattern->rank % stride == turn ? draw(pattern, pattern->rank, 0, place, LARGEST_TERM)
                                              : 0;
    int sum = 0;
    for (int rank = turn; rank < pattern->ranks; rank += stride)
        sum += draw(pattern, rank, 0, place, LARGEST_TERM);
    return sum;
}

static size_t period_within(size_t count)
{
    return count < PERIOD ? count : PERIOD;
}

void cw_pattern_fill(const cw_pattern *pattern, void *elements, size_t count)
{
    size_t size = pattern->element->size;
    for (size_t i = 0; i < period_within(count); i++)
        pattern->element->store(elements, i,
                                (float)value_at(pattern, (pattern->first + i) % PERIOD));
    for (size_t i = PERIOD; i < count; i += PERIOD)
        memcpy((char *)elements + i * size, elements, period_within(count - i) * size);
}

int64_t cw_pattern_count_wrong(const cw_pattern *pattern, const void *elements, size_t count)
{
    float expected[PERIOD]; /* Room for a period of any type. */
    size_t size = pattern->element->size;
    int64_t wrong = 0;
    cw_pattern_fill(pattern, expected, period_within(count));
    for (size_t i = 0; i < count; i += PERIOD) {
        const char *found = (const char *)elements + i * size;
        size_t bytes = period_within(count - i) * size;
        if (memcmp(found, (const char *)expected, bytes) == 0)
            continue;
        for (size_t at = 0; at < bytes; at += size)
            wrong += memcmp(found + at, (const char *)expected + at, size) != 0;
    }
    return wrong;
}
