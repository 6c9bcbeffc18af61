#include "proto/bits.h"
#include "proto/series.h"
#include "proto/series_model.h"

typedef struct {
    history past;
    const cw_array *symbols;
    const cw_field *fields;
    bool failed;
} decoder;

CW_INLINE void get_fixed(decoder *d, cw_bit_reader *in, size_t place, cw_op *op)
{
    int64_t *value = (int64_t *)op + place;
    if (!cw_get_bits(in, 1)) {
        *value = CW_NULL;
        return;
    }
    uint64_t code = cw_get_code(in, 2);
    if (d->fields[place].type != CW_FIELD_SYMBOL)
        *value = (int64_t)((uint64_t)cw_or(*value, 0) + (uint64_t)cw_unzigzag(code));
    else if (code < d->symbols->count)
        *value = *CW_AT(d->symbols, cw_symbol, code);
    else
        d->failed = true;
}

/* The series that lies so far before the end of them all. */
CW_INLINE uint32_t counted_back(decoder *d, uint64_t back)
{
    bool exists = back - 1 < d->past.series.count;
    d->failed |= !exists;
    return exists ? (uint32_t)(d->past.series.count - back) : 0;
}

/* Also gives `op` what is the same in all the new series. */
CW_INLINE uint32_t get_series(decoder *d, cw_bit_reader *in, cw_op *op)
{
    uint32_t number = counted_back(d, cw_get_code(in, 2) + 1);
    const series *model = series_at(&d->past, number);
    uint64_t changes = cw_get_code(in, 3);
    uint64_t form = model->form ^ (changes & 1 ? cw_get_code(in, 2) : 0);
    d->failed |= changes >> (FIXED + 1) || form >> (VARYING + FORM_SHIFT);
    *op = *model->latest;
    for (changes >>= 1; changes && !d->failed; changes &= changes - 1)
        get_fixed(d, in, fixed_places[__builtin_ctzll(changes)], op);
    for (uint32_t gone = (model->form & ~(uint32_t)form) >> FORM_SHIFT; gone; gone &= gone - 1)
        ((int64_t *)op)[varying_places[__builtin_ctz(gone)]] = CW_NULL;
    return add_series(&d->past, number, (uint32_t)cw_low_bits(form, VARYING + FORM_SHIFT), op);
}

/* Of the fields that are not lively, `surprises` have their errors in `codes`. */
CW_INLINE void get_fields(cw_bit_reader *in, const history *h, series *s, uint32_t surprises,
                          const uint64_t *codes, cw_op *op)
{
    const cw_op *before = op_before(h, op->rank);
    uint32_t known = s->form >> FORM_SHIFT, lively = s->lively;
#pragma GCC unroll 16
    for (size_t field = 0; field < VARYING; field++) {
        if (!(known >> field & 1))
            continue;
        uint64_t miss = centre_of(s, field);
        if (lively >> field & 1) {
            uint64_t code = cw_get_code(in, order_of(s, field));
            learn(s, field, code);
            miss += (uint64_t)cw_unzigzag(code);
        } else if (surprises >> field & 1) {
            miss += (uint64_t)cw_unzigzag(codes[field]);
        }
        ((uint64_t *)op)[varying_places[field]] =
            predict(field, h, s, op, before) + (is_in_units(field, s) ? miss * CW_UNIT_NS : miss);
    }
}

/* One that begins a series, or has errors in fields that are not lively. */
CW_TUNED static cw_bit_reader get_unusual_op(decoder *d, cw_bit_reader in, bool is_first, cw_op *op)
{
    uint32_t number = is_first ? get_series(d, &in, op) : counted_back(d, cw_get_code(&in, 2));
    series *s = series_at(&d->past, number);
    if (!is_first)
        *op = *s->latest;
    uint64_t stated = cw_get_code(&in, 3), codes[VARYING];
    uint32_t surprises = (uint32_t)stated & s->form >> FORM_SHIFT & ~s->lively;
    d->failed |= surprises != stated;
    for (uint32_t left = surprises; left; left &= left - 1)
        codes[__builtin_ctz(left)] = cw_get_any(&in);
    get_fields(&in, &d->past, s, surprises, codes, op);
    if (surprises)
        learn_surprises(s, op, is_first, surprises, codes);
    note_op(&d->past, number, op);
    return in;
}

CW_TUNED bool cw_series_decode(cw_cursor bytes, const cw_array *symbols, cw_op *ops, size_t count)
{
    if (cw_cursor_left(&bytes) < CW_BITS_SLACK)
        return false;
    cw_bit_reader in = {bytes.at, 0, (cw_cursor_left(&bytes) - CW_BITS_SLACK) * 8};
    decoder d = {.symbols = symbols, .fields = cw_kind_schema(CW_OP)->fields};
    history *h = &d.past;
    history_init(h, count);
    for (cw_op *op = ops; op < ops + count; op++) {
        uint64_t lead = cw_get_code(&in, 0);
        if (lead == NEW_SERIES || lead == SURPRISING) {
            in = get_unusual_op(&d, in, lead == NEW_SERIES, op);
            continue;
        }
        uint32_t number =
            lead ? counted_back(&d, lead - SURPRISING) : series_at(h, h->number)->follower;
        series *s = series_at(h, number);
        *op = *s->latest;
        get_fields(&in, h, s, 0, NULL, op);
        note_op(h, number, op);
    }
    cw_array_free(&h->series);
    return !d.failed && in.at <= in.end;
}
