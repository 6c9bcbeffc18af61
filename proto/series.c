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
    USUAL_LENGTH = 8, /* Of a series, on the short side. */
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
    int64_t least, most;
    uint32_t bits;
    bool is_fine; /* Not all exceed the least by a multiple of COARSE. */
} misses_seen;

/* A series while it is encoded. Each of its operations has a row of misses: one for each known
 * field unless it is the head, and then NEXT's unless it is the last of all. */
typedef struct {
    series is;
    size_t head;
    uint32_t count;
    uint32_t follower;                         /* The series that came after it last time. */
    uint32_t width;                            /* Of a row, without NEXT. */
    uint32_t coded;                            /* How many of those take bits, */
    uint8_t columns[VARYING], fields[VARYING]; /* and which they are. */
    misses_seen seen[CODED];
} growing;

typedef struct {
    const cw_op *ops;
    size_t count;
    cw_array series;   /* growing */
    uint32_t *numbers; /* Each operation's series. */
    uint64_t *misses;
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

static bool continues(const encoder *e, size_t number, const cw_op *op, unsigned known)
{
    const series *s = &CW_AT(&e->series, growing, number)->is;
    return s->known == known && is_alike(op, &e->ops[s->latest]);
}

static void add_series(encoder *e, size_t head)
{
    growing *added = CW_PUSH(&e->series, growing);
    added->is = series_headed_by(&e->ops[head]);
    added->head = head;
    added->count = added->coded = added->follower = 0;
    added->width = (uint32_t)__builtin_popcount(added->is.known);
    for (size_t field = 0; field < CODED; field++)
        added->seen[field] = (misses_seen){INT64_MAX, INT64_MIN};
}

/* Finds the operation's series, or adds one that it is the head of. */
static uint32_t series_of(encoder *e, size_t index)
{
    const cw_op *op = &e->ops[index];
    unsigned known = known_fields(op);
    uint32_t guess = index ? CW_AT(&e->series, growing, e->numbers[index - 1])->follower : 0;
    if (index && continues(e, guess, op, known))
        return guess;
    size_t at = hash_of(op, known) >> __builtin_clzll(e->slot_count - 1);
    for (; e->slots[at]; at = (at + 1) & (e->slot_count - 1)) {
        if (continues(e, e->slots[at] - 1, op, known))
            return e->slots[at] - 1;
    }
    add_series(e, index);
    e->slots[at] = (uint32_t)e->series.count;
    return e->slots[at] - 1;
}

static uint64_t noted(misses_seen *seen, uint64_t miss)
{
    seen->least = (int64_t)miss < seen->least ? (int64_t)miss : seen->least;
    seen->most = cw_max(seen->most, (int64_t)miss);
    return miss;
}

static void find_misses(encoder *e)
{
    uint64_t *next = e->misses;
    for (size_t i = 0; i < e->count; i++) {
        uint32_t number = e->numbers[i] = series_of(e, i);
        if (i) {
            growing *previous = CW_AT(&e->series, growing, e->numbers[i - 1]);
            previous->follower = number;
            *next++ = noted(&previous->seen[NEXT], (uint64_t)number - e->numbers[i - 1]);
        }
        growing *s = CW_AT(&e->series, growing, number);
        if (s->count++) {
            const series is = s->is;
            const cw_op *op = &e->ops[i], *like = &e->ops[is.latest], *before = op_before(op, like);
#pragma GCC unroll 16
            for (size_t field = 0; field < VARYING; field++) {
                if (is.known >> field & 1)
                    *next++ = noted(&s->seen[field],
                                    field_of(op, field) - predict(field, &is, op, like, before));
            }
        }
        s->is.latest = i;
    }
}

static bool takes_bits(const misses_seen *seen)
{
    return seen->least < seen->most;
}

static void list_coded(growing *s)
{
    uint8_t column = 0;
    for (unsigned left = s->is.known; left; left &= left - 1, column++) {
        s->columns[s->coded] = column;
        s->fields[s->coded] = (uint8_t)__builtin_ctz(left);
        s->coded += takes_bits(&s->seen[s->fields[s->coded]]);
    }
}

typedef void excess_fn(void *context, misses_seen *of, uint64_t excess);

/* Gives each miss that takes bits, as what it exceeds the least by, in the order of the stream. */
__attribute__((always_inline)) static inline void each_excess(const encoder *e, excess_fn *take,
                                                              void *context)
{
    const uint64_t *row = e->misses;
    const uint32_t *numbers = e->numbers;
    growing *all = e->series.items;
    for (size_t i = 0, count = e->count; i < count; i++) {
        growing *s = &all[numbers[i]];
        if (s->head != i) {
            for (size_t c = 0, coded = s->coded; c < coded; c++) {
                misses_seen *of = &s->seen[s->fields[c]];
                take(context, of, row[s->columns[c]] - (uint64_t)of->least);
            }
            row += s->width;
        }
        if (i + 1 < count && takes_bits(&s->seen[NEXT]))
            take(context, &s->seen[NEXT], *row - (uint64_t)s->seen[NEXT].least);
        row++;
    }
}

__attribute__((always_inline)) static inline void measure(void *context, misses_seen *of,
                                                          uint64_t excess)
{
    (void)context;
    if (!of->is_fine)
        of->is_fine = excess % COARSE;
    of->bits += 63 - (uint32_t)__builtin_clzll(excess | 1);
}

/* Also leaves each spread's order in `bits`. */
static void put_spreads(growing *s, bool is_last, cw_array *bytes)
{
    uint64_t missed = 0;
    for (size_t field = 0; field < CODED; field++) {
        const misses_seen *seen = &s->seen[field];
        missed |= (uint64_t)(seen->least <= seen->most && (seen->least | seen->most)) << field;
    }
    cw_array_reserve(bytes, 1, (size_t)(2 * CODED + 1) * CW_MAX_VARINT_SIZE);
    uint8_t *at = cw_varint_write(CW_AT(bytes, uint8_t, bytes->count), missed);
    for (; missed; missed &= missed - 1) {
        misses_seen *each = &s->seen[__builtin_ctzll(missed)];
        at = cw_varint_write(at, cw_zigzag(each->least));
        if (takes_bits(each)) {
            uint32_t count = s->count - (each != &s->seen[NEXT] || is_last);
            each->bits = (each->bits + count / 2) / count;
            if (!each->is_fine)
                each->bits = each->bits > COARSE_BITS ? each->bits - COARSE_BITS : 0;
        }
        at = cw_varint_write(at, takes_bits(each) ? 2 * each->bits + each->is_fine + 1 : 0);
    }
    bytes->count = (size_t)(at - (uint8_t *)bytes->items);
}

__attribute__((always_inline)) static inline void put_excess(void *writer, misses_seen *of,
                                                             uint64_t excess)
{
    cw_put_code(writer, of->is_fine ? excess : excess / COARSE, of->bits);
}

static void put_misses(const encoder *e, size_t most_codes, cw_array *bytes)
{
    cw_array_reserve(bytes, 1, most_codes * CW_MAX_CODE_SIZE + CW_BITS_SLACK + 1);
    cw_bit_writer writer = {CW_AT(bytes, uint8_t, bytes->count)};
    each_excess(e, put_excess, &writer);
    uint8_t *end = memset(cw_finish_bits(&writer), 0, CW_BITS_SLACK);
    bytes->count = (size_t)(end - (uint8_t *)bytes->items) + CW_BITS_SLACK;
}

void cw_series_encode(const cw_array *ops, cw_array *heads, cw_array *bytes)
{
    assert(ops->count <= CW_MAX_SERIES_OPS);
    if (!ops->count)
        return;
    encoder e = {ops->items, ops->count, .slot_count = 64};
    while (e.slot_count < e.count * 2)
        e.slot_count *= 2;
    e.slots = cw_alloc(e.slot_count * sizeof *e.slots);
    e.numbers = cw_resize(NULL, e.count, sizeof *e.numbers);
    e.misses = cw_resize(NULL, e.count, CODED * sizeof *e.misses);
    cw_array_reserve(&e.series, sizeof(growing), e.count / USUAL_LENGTH + 1);
    find_misses(&e);

    size_t most_codes = 0;
    cw_array_reserve(heads, sizeof(cw_op), e.series.count);
    CW_EACH (growing, s, &e.series) {
        *CW_PUSH(heads, cw_op) = e.ops[s->head];
        list_coded(s);
        most_codes += (size_t)s->count * (s->coded + 1);
    }
    each_excess(&e, measure, NULL);
    cw_put_varint(bytes, e.count);
    CW_EACH (growing, s, &e.series)
        put_spreads(s, s->is.latest == e.count - 1, bytes);
    put_misses(&e, most_codes, bytes);
    free(e.slots);
    free(e.numbers);
    free(e.misses);
    cw_array_free(&e.series);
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
