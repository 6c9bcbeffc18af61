#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "proto/bits.h"
#include "proto/series.h"
#include "tests/support.h"

typedef struct {
    cw_map symbols;
    cw_array bytes;
} packed;

static bool unpack(const packed *p, size_t size, cw_op *ops, size_t count)
{
    return cw_series_decode(cw_cursor_over(p->bytes.items, size), &p->symbols.items, ops, count);
}

static packed pack_and_compare(const cw_array *ops)
{
    packed p = {.symbols = CW_MAP(cw_symbol, 1)};
    cw_series_encode(ops->items, ops->count, &p.symbols, &p.bytes);
    cw_op *back = cw_alloc(ops->count * sizeof *back);
    assert_true(unpack(&p, p.bytes.count, back, ops->count));
    if (ops->count)
        assert_memory_equal(back, ops->items, ops->count * sizeof(cw_op));
    free(back);
    return p;
}

static void free_packed(packed *p)
{
    cw_map_free(&p->symbols);
    cw_array_free(&p->bytes);
}

static uint64_t any_bits(uint64_t *seed)
{
    uint64_t bits = random_below(seed, UINT32_MAX) << 32 | random_below(seed, UINT32_MAX);
    return bits >> random_below(seed, 64);
}

TEST(a_code_is_as_the_header_says)
{
    /* 9 + 2^2 is 1101 in binary: a zero, a one, and then 101 from the lowest bit. */
    uint8_t bytes[1 + CW_BITS_SLACK] = {0};
    cw_bit_writer writer = {.at = bytes};
    cw_put_code(&writer, 9, 2);
    assert_ptr_equal(cw_finish_bits(&writer), bytes + 1);
    assert_int_equal(bytes[0], 0x16);
}

TEST(every_number_returns_in_every_order)
{
    uint64_t seed = 1;
    for (unsigned order = 0; order <= CW_MAX_CODE_ORDER; order++) {
        uint64_t numbers[200] = {0, UINT64_MAX, UINT64_MAX - (UINT64_C(1) << order), 1};
        uint8_t bytes[2 * CW_COUNT(numbers) * CW_MAX_CODE_SIZE + CW_BITS_SLACK] = {0};
        cw_bit_writer writer = {.at = bytes};
        for (size_t i = 0; i < CW_COUNT(numbers); i++) {
            numbers[i] = i < 4 ? numbers[i] : any_bits(&seed);
            cw_put_code(&writer, numbers[i], order);
            cw_put_any(&writer, numbers[i]);
        }
        cw_bit_reader reader = {bytes, 0, (uint64_t)(cw_finish_bits(&writer) - bytes) * 8};
        for (size_t i = 0; i < CW_COUNT(numbers); i++) {
            assert_int_equal(cw_get_code(&reader, order), numbers[i]);
            assert_int_equal(cw_get_any(&reader), numbers[i]);
        }
        assert_in_range(reader.end - reader.at, 0, 7);
    }
}

/* Each field is constant, or takes a few values, or any. */
static cw_array random_ops(uint64_t *seed)
{
    static const int64_t few[] = {CW_NULL, CW_NULL + 1, 0, INT64_MAX};
    enum {
        FIELDS = sizeof(cw_op) / sizeof(int64_t)
    };
    cw_array ops = {0};
    size_t count = random_below(seed, 300);
    int64_t *rows = cw_array_grow(&ops, sizeof(cw_op), count);
    for (size_t f = 0; f < FIELDS; f++) {
        bool is_time = f == 3 || f == 4;
        uint64_t style = random_below(seed, is_time ? 3 : 16), constant = random_below(seed, 6);
        for (size_t i = 0; i < count; i++) {
            rows[i * FIELDS + f] = style == 0   ? (int64_t)any_bits(seed)
                                   : style == 1 ? few[random_below(seed, CW_COUNT(few))]
                                   : constant   ? (int64_t)constant
                                                : CW_NULL;
        }
    }
    return ops;
}

TEST(any_operations_return_exactly)
{
    for (uint64_t seed = 1, round = 0; round < 400; round++) {
        cw_array ops = random_ops(&seed);
        packed p = pack_and_compare(&ops);
        free_packed(&p);
        cw_array_free(&ops);
    }
}

/* Two blocking calls in turn, whose gaps and lengths each hold 10 random bits. */
static cw_array blocking_calls(int64_t count)
{
    cw_records records = {0};
    uint64_t seed = 7;
    for (int64_t i = 0, now_ns = 1790000000000000000, outside_ns = 0; i < count; i++) {
        cw_op *op = cw_records_add(&records, CW_OP);
        int64_t gap_ns = 50000 + (int64_t)random_below(&seed, 1024);
        op->rank = 3;
        op->type = i % 2;
        op->seq = op->order = i;
        op->count = 1000;
        op->bytes = 8000;
        op->outside_ns = outside_ns += gap_ns;
        op->blocked_ns = 900000 * (i % 2) + (int64_t)random_below(&seed, 1024);
        op->start_ns = now_ns + gap_ns;
        op->end_ns = now_ns = op->start_ns + op->blocked_ns;
    }
    return records.of[CW_OP];
}

TEST(only_what_cannot_be_predicted_takes_room)
{
    cw_array ops = blocking_calls(2000);
    packed p = pack_and_compare(&ops);
    /* A code takes up to two bits more than its number holds, and the series' own takes one. */
    assert_in_range(p.bytes.count * 8, 2 * 10 * ops.count, (2 * 12 + 1) * ops.count);
    free_packed(&p);
    cw_array_free(&ops);
}

TEST(a_call_that_shares_its_times_with_the_one_before_takes_a_bit)
{
    cw_array ops = blocking_calls(1000), pairs = {0};
    CW_EACH (cw_op, op, &ops) {
        op->blocked_ns = op->outside_ns = op->order = CW_NULL;
        cw_op twin = *CW_PUSH(&pairs, cw_op) = *op;
        twin.group = 7;
        *CW_PUSH(&pairs, cw_op) = twin;
    }
    packed alone = pack_and_compare(&ops), both = pack_and_compare(&pairs);
    assert_in_range((both.bytes.count - alone.bytes.count) * 8, 0, ops.count * 3 / 2);
    free_packed(&alone);
    free_packed(&both);
    cw_array_free(&ops);
    cw_array_free(&pairs);
}

TEST(times_in_microseconds_take_no_more_than_as_many_nanoseconds)
{
    cw_array ops = blocking_calls(1000);
    uint64_t seed = 3;
    CW_EACH (cw_op, op, &ops) {
        op->blocked_ns = op->outside_ns = CW_NULL;
        op->enqueue_ns = op->start_ns - (int64_t)random_below(&seed, 1024);
    }
    packed fine = pack_and_compare(&ops);
    int64_t first_ns = CW_AT(&ops, cw_op, 0)->start_ns;
    CW_EACH (cw_op, op, &ops) {
        op->start_ns = (op->start_ns - first_ns) * 1000;
        op->end_ns = (op->end_ns - first_ns) * 1000;
        op->enqueue_ns = (op->enqueue_ns - first_ns) * 1000;
    }
    packed coarse = pack_and_compare(&ops);
    assert_in_range(coarse.bytes.count, 0, fine.bytes.count * 21 / 20);
    for (size_t i = 0; i < ops.count; i += 7)
        CW_AT(&ops, cw_op, i)->enqueue_ns--;
    packed mixed = pack_and_compare(&ops);
    free_packed(&mixed);
    free_packed(&fine);
    free_packed(&coarse);
    cw_array_free(&ops);
}

TEST(calls_that_are_named_by_their_numbers_are_left_to_columns)
{
    cw_array ops = blocking_calls(100);
    assert_true(cw_series_would_repay(ops.items, ops.count));
    CW_EACH (cw_op, op, &ops)
        op->name = op->seq % 5;
    assert_true(cw_series_would_repay(ops.items, ops.count));
    CW_EACH (cw_op, op, &ops)
        op->name = op->seq;
    assert_false(cw_series_would_repay(ops.items, ops.count));
    cw_array_free(&ops);
}

/* By the rules of docs/formats.md. */
TEST(series_written_by_hand_are_read)
{
    uint8_t bytes[64] = {0};
    cw_bit_writer out = {.at = bytes};
    cw_put_code(&out, 1, 0);           /* A new series, */
    cw_put_code(&out, 0, 2);           /* after the blank one, */
    cw_put_code(&out, 1 | 2 | 8, 3);   /* with another form, rank and group: */
    cw_put_code(&out, 0x7ff8 << 2, 2); /* it knows only start, end and seq, */
    cw_put_bits(&out, 1, 1);
    cw_put_code(&out, 6, 2); /* rank 3, */
    cw_put_bits(&out, 1, 1);
    cw_put_code(&out, 1, 2); /* the second text. */
    cw_put_code(&out, 7, 3); /* All three have errors: */
    cw_put_any(&out, 200);   /* 100 after 0, which leaves the centre at 50 and the order at 6, */
    cw_put_any(&out, 16);    /* 8 after that, which leaves them at 4 and 3, */
    cw_put_any(&out, 1);     /* and 1 less than 0 + 1. */
    cw_put_code(&out, 0, 0); /* The same series again: */
    cw_put_code(&out, 3, 6); /* 2 before 108 + 50, */
    cw_put_code(&out, 2, 3); /* and 1 longer than 4. */
    size_t size = (size_t)(cw_finish_bits(&out) - bytes) + CW_BITS_SLACK;
    cw_op ops[2], expected;
    cw_array symbols = {.items = (cw_symbol[]){11, 22}, .count = 2};
    assert_true(cw_series_decode(cw_cursor_over(bytes, size), &symbols, ops, 2));
    cw_row_clear(cw_kind_schema(CW_OP), &expected);
    expected.rank = 3;
    expected.group = 22;
    for (expected.seq = 0; expected.seq < 2; expected.seq++) {
        expected.start_ns = expected.seq ? 156 : 100;
        expected.end_ns = expected.seq ? 161 : 108;
        assert_memory_equal(&ops[expected.seq], &expected, sizeof expected);
    }
}

TEST(damage_is_refused_or_names_only_known_symbols)
{
    cw_op back[50];
    cw_array ops = blocking_calls(CW_COUNT(back));
    packed p = pack_and_compare(&ops);
    for (size_t size = 0; size < p.bytes.count; size++)
        assert_false(unpack(&p, size, back, ops.count));
    for (size_t bit = 0; bit < p.bytes.count * 8; bit++) {
        *CW_AT(&p.bytes, uint8_t, bit / 8) ^= (uint8_t)(1U << bit % 8);
        bool is_read = unpack(&p, p.bytes.count, back, ops.count);
        for (size_t i = 0; i < ops.count && is_read; i++)
            assert_true(back[i].type == CW_NULL || cw_map_find(&p.symbols, &back[i].type));
        *CW_AT(&p.bytes, uint8_t, bit / 8) ^= (uint8_t)(1U << bit % 8);
    }
    free_packed(&p);
    cw_array_free(&ops);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_code_is_as_the_header_says),
        cmocka_unit_test(every_number_returns_in_every_order),
        cmocka_unit_test(any_operations_return_exactly),
        cmocka_unit_test(only_what_cannot_be_predicted_takes_room),
        cmocka_unit_test(a_call_that_shares_its_times_with_the_one_before_takes_a_bit),
        cmocka_unit_test(times_in_microseconds_take_no_more_than_as_many_nanoseconds),
        cmocka_unit_test(calls_that_are_named_by_their_numbers_are_left_to_columns),
        cmocka_unit_test(series_written_by_hand_are_read),
        cmocka_unit_test(damage_is_refused_or_names_only_known_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
