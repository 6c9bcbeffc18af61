#include "proto/series.h"

#include <assert.h>
#include <stdlib.h>

#include "common/memory.h"
#include "proto/bits.h"
#include "proto/varint.h"

/* The fields that vary within a series. Their order is part of the format, and a prediction may use
 * the fields before its own. NEXT is the series of the following operation. */
enum {
    START,
    END,
    SEQ,
    STEP,
    BYTES,
    ORDER,
    ENQUEUE,
    BLOCKED,
    OUTSIDE,
    COUNT,
    CONNECTION,
    TRANSIT,
    WAIT,
    SYNC,
    VARYING,
    NEXT = VARYING,
    CODED,
};

#define AT(member) (offsetof(cw_op, member) / sizeof(int64_t))
static const size_t places[VARYING] = {AT(start_ns),   AT(end_ns), AT(seq),        AT(step),
                                       AT(bytes),      AT(order),  AT(enqueue_ns), AT(blocked_ns),
                                       AT(outside_ns), AT(count),  AT(connection), AT(transit_ns),
                                       AT(wait_ns),    AT(sync_ns)};

enum {
    COARSE = 1000, /* Many traces give microseconds. */
    COARSE_BITS = 10,
};

/* A series' misses in one field exceed `least` by some units, whose number is coded in `order`. */
typedef struct {
    uint64_t least;
    uint32_t unit; /* 1 or COARSE; 0 if they are all `least`, and take no bits. */
    uint32_t order;
} spread;

typedef struct {
    unsigned known;   /* A bit for each varying field that is not CW_NULL. */
    bool blocks;      /* Its head blocked for as long as it lasted. */
    unsigned element; /* The logarithm of its head's bytes for each of `count`. */
    size_t latest;    /* Its latest operation so far. */
} series;

static uint64_t field_of(const cw_op *op, size_t field)
{
    return ((const uint64_t *)op)[places[field]];
}

static unsigned known_fields(const cw_op *op)
{
    unsigned known = 0;
#pragma GCC unroll 16
    for (size_t field = 0; field < VARYING; field++)
        known |= (unsigned)((int64_t)field_of(op, field) != CW_NULL) << field;
    return known;
}

static uint64_t length_of(const cw_op *op)
{
    return field_of(op, END) - field_of(op, START);
}

static series series_headed_by(const cw_op *head)
{
    series s = {known_fields(head), field_of(head, BLOCKED) == length_of(head)};
    while (head->count > 0 && head->bytes >> s.element > head->count)
        s.element++;
    return s;
}

/* `like` is the operation before it in its series, and `before` the one before it on its rank.
 * The arithmetic wraps, so a prediction from nonsense costs bits and stays exact. */
__attribute__((always_inline)) static inline uint64_t
predict(size_t field, const series *s, const cw_op *op, const cw_op *like, const cw_op *before)
{
    uint64_t free_from = (uint64_t)cw_or(before->end_ns, before->start_ns);
    switch (field) {
    case START:
        return free_from;
    case END:
    case ENQUEUE:
        return field_of(op, START);
    case SEQ:
    case STEP:
    case ORDER:
    case CONNECTION:
        return field_of(like, field);
    case BLOCKED:
        return s->blocks ? length_of(op) : 0;
    case OUTSIDE:
        return before->outside_ns == CW_NULL
                   ? field_of(like, OUTSIDE)
                   : field_of(before, OUTSIDE) + field_of(op, START) - free_from;
    case COUNT:
        return field_of(op, BYTES) >> s->element;
    default:
        return 0;
    }
}

/* For an operation that is not the first of its series. */
static const cw_op *op_before(const cw_op *op, const cw_op *like)
{
    return op[-1].rank == like->rank ? op - 1 : like;
}

typedef struct {
    uint32_t spread; /* Among those of all series. */
    uint64_t value;
} miss;

typedef struct {
    int64_t least, most;
    uint32_t count, bits;
    bool is_fine; /* Not all exceed the least by a multiple of COARSE. */
} misses_seen;

typedef struct {
    const cw_op *ops;
    cw_array series;
    cw_array seen;   /* misses_seen, CODED for each series. */
    cw_array misses; /* In the order of the stream. */
    uint32_t *slots; /* A hash table of series: one more than the number of each. */
    size_t slot_count;
} encoder;

static const size_t fixed_places[] = {AT(position),  AT(origin), AT(rank),  AT(group),  AT(type),
                                      AT(peer),      AT(space),  AT(flags), AT(stream), AT(dtype),
                                      AT(algorithm), AT(name),   AT(epoch), AT(model),  AT(caller)};

_Static_assert(sizeof(cw_op) == (VARYING + CW_COUNT(fixed_places)) * sizeof(int64_t),
               "a new field is fixed within a series, so that older chunks read as before");

static bool is_alike(const cw_op *a, const cw_op *b)
{
    uint64_t difference = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < CW_COUNT(fixed_places); i++)
        difference |=
            ((const uint64_t *)a)[fixed_places[i]] ^ ((const uint64_t *)b)[fixed_places[i]];
    return !difference;
}

static uint64_t hash_of(const cw_op *op, unsigned known)
{
    uint64_t hash = known;
#pragma GCC unroll 16
    for (size_t i = 0; i < CW_COUNT(fixed_places); i++)
        hash = (hash << 21 | hash >> 43) + ((const uint64_t *)op)[fixed_places[i]];
    return (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Finds the operation's series, or adds one that it is the head of. */
static size_t series_of(encoder *e, size_t index)
{
    const cw_op *op = &e->ops[index];
    unsigned known = known_fields(op);
    size_t at = hash_of(op, known) >> __builtin_clzll(e->slot_count - 1);
    for (; e->slots[at]; at = (at + 1) & (e->slot_count - 1)) {
        const series *s = CW_AT(&e->series, series, e->slots[at] - 1);
        if (s->known == known && is_alike(op, &e->ops[s->latest]))
            return e->slots[at] - 1;
    }
    series *added = CW_PUSH(&e->series, series);
    *added = series_headed_by(op);
    added->latest = index;
    for (size_t field = 0; field < CODED; field++)
        *CW_PUSH(&e->seen, misses_seen) = (misses_seen){INT64_MAX, INT64_MIN};
    e->slots[at] = (uint32_t)e->series.count;
    return e->series.count - 1;
}

static miss *note_miss(encoder *e, miss *next, size_t number, size_t field, uint64_t value)
{
    *next = (miss){(uint32_t)(number * CODED + field), value};
    misses_seen *seen = CW_AT(&e->seen, misses_seen, next->spread);
    seen->least = (int64_t)value < seen->least ? (int64_t)value : seen->least;
    seen->most = cw_max(seen->most, (int64_t)value);
    return next + 1;
}

static void find_misses(encoder *e, size_t count, cw_array *heads)
{
    for (size_t i = 0, previous = 0; i < count; i++) {
        const cw_op *op = &e->ops[i];
        size_t number = series_of(e, i);
        miss *first = cw_array_grow(&e->misses, sizeof(miss), CODED), *next = first;
        if (i)
            next = note_miss(e, next, previous, NEXT, number - previous);
        previous = number;
        series *s = CW_AT(&e->series, series, number);
        const cw_op *like = &e->ops[s->latest];
        if (like == op) {
            *CW_PUSH(heads, cw_op) = *op;
        } else {
            const cw_op *before = op_before(op, like);
#pragma GCC unroll 16
            for (size_t field = 0; field < VARYING; field++) {
                if (s->known >> field & 1)
                    next = note_miss(e, next, number, field,
                                     field_of(op, field) - predict(field, s, op, like, before));
            }
        }
        s->latest = i;
        e->misses.count -= CODED - (size_t)(next - first);
    }
}

/* Leaves the misses that take bits, as what they exceed the least by. */
static void measure_misses(encoder *e)
{
    miss *kept = e->misses.items;
    CW_EACH (const miss, each, &e->misses) {
        misses_seen *seen = CW_AT(&e->seen, misses_seen, each->spread);
        *kept = (miss){each->spread, each->value - (uint64_t)seen->least};
        seen->count++;
        seen->is_fine = seen->is_fine || kept->value % COARSE;
        seen->bits += 63 - (uint32_t)__builtin_clzll(kept->value | 1);
        kept += seen->least != seen->most;
    }
    e->misses.count = (size_t)(kept - (miss *)e->misses.items);
}

/* Also leaves each spread's order in `bits`. */
static void put_spreads(encoder *e, cw_array *bytes)
{
    for (size_t number = 0; number < e->series.count; number++) {
        misses_seen *seen = CW_AT(&e->seen, misses_seen, number * CODED);
        uint64_t missed = 0;
        for (size_t field = 0; field < CODED; field++)
            missed |= (uint64_t)(seen[field].count && (seen[field].least || seen[field].most))
                      << field;
        cw_put_varint(bytes, missed);
        for (; missed; missed &= missed - 1) {
            misses_seen *each = &seen[__builtin_ctzll(missed)];
            each->bits = (each->bits + each->count / 2) / each->count;
            if (!each->is_fine)
                each->bits = each->bits > COARSE_BITS ? each->bits - COARSE_BITS : 0;
            cw_put_signed(bytes, each->least);
            cw_put_varint(bytes,
                          each->least == each->most ? 0 : 2 * each->bits + each->is_fine + 1);
        }
    }
}

static void put_misses(const encoder *e, cw_array *bytes)
{
    cw_array_reserve(bytes, 1, e->misses.count * CW_MAX_CODE_SIZE + CW_BITS_SLACK + 1);
    cw_bit_writer writer = {CW_AT(bytes, uint8_t, bytes->count)};
    const misses_seen *seen = e->seen.items;
    CW_EACH (const miss, each, &e->misses) {
        const misses_seen *of = &seen[each->spread];
        cw_put_code(&writer, of->is_fine ? each->value : each->value / COARSE, of->bits);
    }
    uint8_t *end = memset(cw_finish_bits(&writer), 0, CW_BITS_SLACK);
    bytes->count = (size_t)(end - (uint8_t *)bytes->items) + CW_BITS_SLACK;
}

void cw_series_encode(const cw_array *ops, cw_array *heads, cw_array *bytes)
{
    assert(ops->count <= CW_MAX_SERIES_OPS);
    if (!ops->count)
        return;
    encoder e = {ops->items, .slot_count = 64};
    while (e.slot_count < ops->count * 2)
        e.slot_count *= 2;
    e.slots = cw_alloc(e.slot_count * sizeof *e.slots);
    cw_array_reserve(&e.misses, sizeof(miss), ops->count * (VARYING / 2));
    find_misses(&e, ops->count, heads);
    measure_misses(&e);
    cw_put_varint(bytes, ops->count);
    put_spreads(&e, bytes);
    put_misses(&e, bytes);
    free(e.slots);
    cw_array_free(&e.series);
    cw_array_free(&e.seen);
    cw_array_free(&e.misses);
}

static void get_spreads(cw_cursor *cursor, spread *spreads)
{
    uint64_t missed = cw_get_varint(cursor);
    cursor->failed |= missed >> CODED != 0;
    for (; missed && !cursor->failed; missed &= missed - 1) {
        uint64_t least = (uint64_t)cw_get_signed(cursor), form = cw_get_varint(cursor);
        cursor->failed |= form > 2 * CW_MAX_CODE_ORDER + 2;
        uint32_t unit = form % 2 ? COARSE : form > 0;
        spreads[__builtin_ctzll(missed)] = (spread){least, unit, (uint32_t)(form - 1) / 2};
    }
}

__attribute__((always_inline)) static inline uint64_t get_miss(cw_bit_reader *reader,
                                                               const spread *of)
{
    return of->least + (of->unit ? of->unit * cw_get_code(reader, of->order) : 0);
}

static bool get_ops(cw_bit_reader reader, series *all, const spread *spreads, const cw_array *heads,
                    cw_op *ops, size_t count)
{
    size_t number = 0, begun = 0;
    for (size_t i = 0; i < count; i++) {
        if (i)
            number += get_miss(&reader, &spreads[number * CODED + NEXT]);
        if (number > begun || number == heads->count)
            return false;
        series *s = &all[number];
        cw_op *op = &ops[i];
        if (number == begun) {
            *op = *CW_AT(heads, cw_op, begun++);
        } else {
            const cw_op *like = &ops[s->latest], *before = op_before(op, like);
            *op = *like;
#pragma GCC unroll 16
            for (size_t field = 0; field < VARYING; field++) {
                if (s->known >> field & 1)
                    ((uint64_t *)op)[places[field]] =
                        predict(field, s, op, like, before) +
                        get_miss(&reader, &spreads[number * CODED + field]);
            }
        }
        s->latest = i;
    }
    return reader.at <= reader.end && begun == heads->count;
}

cw_error *cw_series_decode(const void *data, size_t size, const cw_array *heads, cw_array *ops)
{
    if (!size && !heads->count)
        return NULL;
    cw_cursor cursor = cw_cursor_over(data, size);
    uint64_t count = cw_get_varint(&cursor);
    series *all = cw_resize(NULL, heads->count, sizeof *all);
    spread *spreads = cw_alloc(heads->count * CODED * sizeof *spreads);
    for (size_t number = 0; number < heads->count; number++) {
        all[number] = series_headed_by(CW_AT(heads, cw_op, number));
        get_spreads(&cursor, spreads + number * CODED);
    }
    size_t before = ops->count, left = cw_cursor_left(&cursor);
    bool is_whole = !cursor.failed && count <= CW_MAX_SERIES_OPS && left >= CW_BITS_SLACK &&
                    get_ops((cw_bit_reader){cursor.at, 0, (left - CW_BITS_SLACK) * 8}, all, spreads,
                            heads, cw_array_grow(ops, sizeof(cw_op), count), count);
    free(all);
    free(spreads);
    if (is_whole)
        return NULL;
    ops->count = before;
    return cw_error_new(CW_CORRUPT, "damaged series of operations");
}
