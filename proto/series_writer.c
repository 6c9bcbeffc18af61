#include "common/memory.h"
#include "proto/bits.h"
#include "proto/series.h"
#include "proto/series_model.h"

enum {
    SLOT_BITS = 10,
    MOST_PROBES = 4, /* A series that is not found again costs only bits. */
    MODEL_BITS = 7,
    MOST_OP_SIZE = (VARYING + FIXED + 8) * (CW_MAX_CODE_SIZE + 1),
};

typedef struct {
    history past;
    cw_map *symbols;
    cw_op fixed;                      /* All bits are set in those fields. */
    uint32_t slots[1 << SLOT_BITS];   /* A hash table of series. */
    uint32_t models[1 << MODEL_BITS]; /* The latest series that is alike, by several hashes. */
} encoder;

/* Four fields at once. An operation's last overlaps the one before. */
typedef int64_t quad __attribute__((vector_size(32), aligned(8)));

enum {
    QUADS = (sizeof(cw_op) + sizeof(quad) - 1) / sizeof(quad)
};

CW_INLINE const quad *quad_at(const cw_op *op, size_t index)
{
    return index + 1 < QUADS ? (const quad *)op + index : (const quad *)(op + 1) - 1;
}

CW_INLINE uint64_t fixed_field(const cw_op *op, size_t index)
{
    return ((const uint64_t *)op)[fixed_places[index]];
}

/* The two bits of a form that are not for fields. */
CW_INLINE uint32_t manner_of(const cw_op *op, const cw_op *before)
{
    bool overlaps = op->start_ns < before->end_ns && op->rank == before->rank;
    bool is_coarse =
        (int64_t)(field_of(op, START) - predict_start(overlaps, before)) % CW_UNIT_NS == 0 &&
        (int64_t)(field_of(op, END) - predict_end(overlaps, op, before)) % CW_UNIT_NS == 0 &&
        (op->enqueue_ns == CW_NULL ||
         (int64_t)(field_of(op, ENQUEUE) - field_of(op, START)) % CW_UNIT_NS == 0);
    return is_coarse * COARSE | overlaps * OVERLAPS;
}

CW_INLINE uint32_t form_of(const cw_op *op, uint32_t manner)
{
    uint32_t known = 0;
#pragma GCC unroll 16
    for (size_t field = VARYING; field-- > 0;)
        known = 2 * known + ((int64_t)field_of(op, field) != CW_NULL);
    return known << FORM_SHIFT | manner;
}

CW_INLINE bool continues(const encoder *e, const series *s, const cw_op *op, uint32_t manner)
{
    quad differs = {0};
#pragma GCC unroll 8
    for (size_t i = 0; i < QUADS; i++) {
        quad a = *quad_at(op, i), b = *quad_at(s->latest, i);
        differs |= (a ^ b) & (*quad_at(&e->fixed, i) | (a == CW_NULL) | (b == CW_NULL));
    }
    return !(differs[0] | differs[1] | differs[2] | differs[3] |
             ((s->form ^ manner) & (OVERLAPS | COARSE)));
}

CW_INLINE size_t place_of(uint64_t hash, unsigned bits)
{
    return hash * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* The slot of its series, or else one for a new series, which then holds 0. */
CW_INLINE uint32_t *find_slot(encoder *e, const cw_op *op, uint32_t manner)
{
    uint64_t symbols = (uint64_t)(op->group ^ op->type) + (uint64_t)(op->name ^ op->caller);
    uint64_t hash = symbols + ((uint64_t)op->rank << 20) + ((uint64_t)op->peer << 40) + manner;
    size_t first = place_of(hash, SLOT_BITS);
    for (size_t i = 0; i < MOST_PROBES; i++) {
        uint32_t *slot = &e->slots[first ^ i];
        if (!*slot || continues(e, series_at(&e->past, *slot), op, manner))
            return slot;
    }
    e->slots[first] = 0;
    return &e->slots[first];
}

/* For the series that is about to be added. Its size tells a rank's uses of one type apart. */
CW_INLINE uint32_t choose_model(encoder *e, const cw_op *op, uint32_t form)
{
    uint64_t kind = (uint64_t)op->type + form, way = (uint64_t)cw_minus(op->peer, op->rank) << 32;
    const uint64_t hashes[] = {(uint64_t)op->type, kind, kind + way,
                               kind + way + ((uint64_t)op->bytes << 8) + (uint64_t)op->name};
    uint32_t best = e->past.number, added = (uint32_t)e->past.series.count;
    for (size_t i = 0; i < CW_COUNT(hashes); i++) {
        uint32_t *model = &e->models[place_of(hashes[i], MODEL_BITS)];
        if (*model && *model != added && series_at(&e->past, *model)->latest->type == op->type)
            best = *model;
        *model = added;
    }
    return best;
}

CW_INLINE void put_fixed(encoder *e, cw_bit_writer *out, const cw_op *op, const cw_op *like,
                         size_t i)
{
    int64_t value = (int64_t)fixed_field(op, i);
    cw_put_bits(out, value != CW_NULL, 1);
    if (value == CW_NULL)
        return;
    if (cw_kind_schema(CW_OP)->fields[fixed_places[i]].type == CW_FIELD_SYMBOL) {
        const cw_symbol *entry = cw_map_insert(e->symbols, &value, NULL);
        cw_put_code(out, (uint64_t)(entry - CW_AT(&e->symbols->items, cw_symbol, 0)), 2);
    } else {
        uint64_t base = (uint64_t)cw_or((int64_t)fixed_field(like, i), 0);
        cw_put_code(out, cw_zigzag((int64_t)((uint64_t)value - base)), 2);
    }
}

CW_TUNED static uint32_t put_series(encoder *e, cw_bit_writer *out, const cw_op *op,
                                    uint32_t manner)
{
    uint32_t form = form_of(op, manner), number = choose_model(e, op, form);
    const series *model = series_at(&e->past, number);
    uint32_t changes = form != model->form;
    for (size_t i = 0; i < FIXED; i++)
        changes |= (uint32_t)(fixed_field(op, i) != fixed_field(model->latest, i)) << (i + 1);
    cw_put_code(out, e->past.series.count - 1 - number, 2);
    cw_put_code(out, changes, 3);
    if (changes & 1)
        cw_put_code(out, form ^ model->form, 2);
    for (changes >>= 1; changes; changes &= changes - 1)
        put_fixed(e, out, op, model->latest, (size_t)__builtin_ctz(changes));
    return add_series(&e->past, number, form, op);
}

/* Returns a bit for each field that has an error. */
CW_INLINE uint32_t find_codes(const history *h, const series *s, const cw_op *op,
                              const cw_op *before, uint64_t *codes)
{
    uint32_t known = s->form >> FORM_SHIFT, wrong = 0;
#pragma GCC unroll 16
    for (size_t field = 0; field < VARYING; field++) {
        if (!(known & 1 << field))
            continue;
        uint64_t miss = field_of(op, field) - predict(field, h, s, op, before);
        if (is_in_units(field, s))
            miss = (uint64_t)((int64_t)miss / CW_UNIT_NS);
        codes[field] = cw_zigzag((int64_t)(miss - centre_of(s, field)));
        wrong |= (uint32_t)(codes[field] != 0) << field;
    }
    return wrong;
}

CW_TUNED static cw_bit_writer put_surprises(cw_bit_writer out, uint32_t fields,
                                            const uint64_t *codes)
{
    cw_put_code(&out, fields, 3);
    for (; fields; fields &= fields - 1)
        cw_put_any(&out, codes[__builtin_ctz(fields)]);
    return out;
}

CW_INLINE void put_error(cw_bit_writer *out, series *s, size_t field, uint64_t code)
{
    cw_put_code(out, code, order_of(s, field));
    learn(s, field, code);
}

CW_INLINE void put_op(encoder *e, cw_bit_writer *out, const cw_op *op)
{
    history *h = &e->past;
    const cw_op *before = op_before(h, op->rank);
    uint32_t manner = manner_of(op, before), *slot = find_slot(e, op, manner), number = *slot;
    uint32_t expected = series_at(h, h->number)->follower;
    bool is_first = !number;
    if (is_first) {
        cw_bit_writer copy = *out; /* Which lets the writer itself stay in registers. */
        cw_put_code(&copy, NEW_SERIES, 0);
        number = *slot = put_series(e, &copy, op, manner);
        *out = copy;
    }
    series *s = series_at(h, number);
    uint64_t codes[VARYING];
    codes[START] = codes[END] = 0; /* The compiler cannot tell that lively fields are known. */
    uint32_t surprises = find_codes(h, s, op, before, codes) & ~s->lively;
    uint64_t back = h->series.count - number;
    if (surprises && !is_first) {
        cw_put_code(out, SURPRISING, 0);
        cw_put_code(out, back, 2);
    } else if (!is_first) {
        cw_put_code(out, number == expected ? 0 : SURPRISING + back, 0);
    }
    if (surprises || is_first)
        *out = put_surprises(*out, surprises, codes);
    /* The times are mostly all that is lively, and are quicker without the loop. */
    if (s->lively & 1 << START)
        put_error(out, s, START, codes[START]);
    if (s->lively & 1 << END)
        put_error(out, s, END, codes[END]);
    for (uint32_t left = s->lively & ~(uint32_t)TIMES; left; left &= left - 1)
        put_error(out, s, (size_t)__builtin_ctz(left), codes[__builtin_ctz(left)]);
    if (surprises)
        learn_surprises(s, op, is_first, surprises, codes);
    note_op(h, number, op);
}

bool cw_series_would_repay(const cw_op *ops, size_t count)
{
    enum {
        SAMPLED = 32
    };
    size_t sampled = count < SAMPLED ? count : SAMPLED, repeats = 0;
    for (size_t i = 0; i < sampled; i++) {
        size_t before = i;
        while (before && (ops[before - 1].name != ops[i].name ||
                          (ops[i].name != CW_NULL && ops[before - 1].group != ops[i].group)))
            before--;
        repeats += before > 0;
    }
    return 4 * repeats >= sampled;
}

CW_TUNED void cw_series_encode(const cw_op *ops, size_t count, cw_map *symbols, cw_array *bytes)
{
    encoder e = {.symbols = symbols};
    history_init(&e.past, count);
    for (size_t i = 0; i < FIXED; i++)
        ((int64_t *)&e.fixed)[fixed_places[i]] = -1;
    cw_array_reserve(bytes, 1, MOST_OP_SIZE);
    cw_bit_writer out = {CW_AT(bytes, uint8_t, bytes->count)};
    const uint8_t *full = out.at;
    for (const cw_op *op = ops; op < ops + count; op++) {
        if (out.at >= full) {
            bytes->count = (size_t)(out.at - (uint8_t *)bytes->items);
            cw_array_reserve(bytes, 1, (size_t)4 * MOST_OP_SIZE);
            out.at = CW_AT(bytes, uint8_t, bytes->count);
            full = CW_AT(bytes, uint8_t, bytes->capacity - MOST_OP_SIZE);
        }
        put_op(&e, &out, op);
    }
    uint8_t *end = memset(cw_finish_bits(&out), 0, CW_BITS_SLACK);
    bytes->count = (size_t)(end - (uint8_t *)bytes->items) + CW_BITS_SLACK;
    cw_array_free(&e.past.series);
}
