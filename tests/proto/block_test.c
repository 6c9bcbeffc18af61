#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "proto/block.h"
#include "proto/column.h"
#include "proto/outline.h"
#include "tests/support.h"

static int64_t random_value(uint64_t *seed, uint64_t style, int64_t previous)
{
    static const int64_t extremes[] = {CW_NULL, CW_NULL + 1, -1, 0, INT64_MAX};
    switch (style) {
    case 0:
        return CW_NULL;
    case 1:
        return 42;
    case 2:
        return cw_or(previous, 1790000000000000000) + (int64_t)random_below(seed, 5000);
    case 3:
        return random_below(seed, 3) ? (int64_t)random_below(seed, 100) - 50 : CW_NULL;
    case 4:
        return cw_or(previous, 123) + 1000 * ((int64_t)random_below(seed, 5000) - 2500);
    default:
        return extremes[random_below(seed, CW_COUNT(extremes))];
    }
}

static void fill_randomly(cw_records *records, uint64_t *seed, uint64_t most_rows)
{
    static const char *const texts[] = {NULL, "", "tp-0", "all_reduce", "\xe6\x97\xa5\n"};
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        const cw_schema *schema = cw_kind_schema(kind);
        size_t count = random_below(seed, most_rows);
        for (size_t i = 0; i < count; i++)
            cw_records_add(records, kind);
        for (size_t f = 0; f < schema->field_count; f++) {
            uint64_t style = random_below(seed, 6);
            int64_t value = CW_NULL;
            for (size_t i = 0; i < count; i++) {
                value = schema->fields[f].type == CW_FIELD_SYMBOL
                            ? cw_symbols_add(&records->symbols,
                                             texts[random_below(seed, style % 5 + 1)])
                            : random_value(seed, style, value);
                ((int64_t *)cw_records_at(records, kind, i))[f] = value;
            }
        }
    }
}

static void encode_either_way(const cw_records *records, uint64_t *seed, cw_array *block)
{
    (random_below(seed, 2) ? cw_records_encode : cw_records_encode_for_transit)(records, block);
}

TEST(any_records_come_back_as_they_were)
{
    for (uint64_t round = 0; round < 120; round++) {
        uint64_t seed = round;
        cw_records sent = {0}, received = {0};
        cw_array block = {0};
        fill_randomly(&sent, &seed, round % 8 ? 40 : 5000);
        encode_either_way(&sent, &seed, &block);
        assert_ok(cw_records_decode(block.items, block.count, CW_MAX_BATCH_RECORDS, &received));
        for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
            size_t count = sent.of[kind].count;
            assert_int_equal(received.of[kind].count, count);
            if (count)
                assert_memory_equal(received.of[kind].items, sent.of[kind].items,
                                    count * cw_row_size(cw_kind_schema(kind)));
        }
        cw_records_free(&sent);
        cw_records_free(&received);
        cw_array_free(&block);
    }
}

/* Admission goes by the outline, and the worker by the decoder. */
TEST(the_outline_counts_what_the_decoder_gives_and_no_fewer_after_damage)
{
    for (uint64_t round = 0; round < 400; round++) {
        uint64_t seed = round;
        cw_records sent = {0}, received = {0};
        cw_array block = {0}, scratch = {0};
        fill_randomly(&sent, &seed, round % 50 ? 2 : 3000);
        cw_records_encode(&sent, &block);
        assert_int_equal(cw_block_outline_of(block.items, block.count, &scratch).rows,
                         cw_records_count(&sent));
        assert_int_equal(cw_block_content_size(block.items, block.count),
                         scratch.count ? scratch.count : block.count - 2);
        *CW_AT(&block, uint8_t, 2 + random_below(&seed, block.count - 2)) =
            (uint8_t)random_below(&seed, 256);
        cw_error_free(cw_records_decode(block.items, block.count, CW_MAX_BATCH_RECORDS, &received));
        assert_true(cw_block_outline_of(block.items, block.count, &scratch).rows >=
                    cw_records_count(&received));
        cw_records_free(&sent);
        cw_records_free(&received);
        cw_array_free(&block);
        cw_array_free(&scratch);
    }
}

/* The example of docs/formats.md, with a column and a table from a later release added. */
TEST(a_block_written_by_hand_is_read_and_what_is_unknown_is_skipped)
{
    /* clang-format off */
    const uint8_t block[] = {
        1, 0,                         /* Format 1, not compressed. */
        1, 2, 'd', 'p',               /* One text. */
        77, 2, 9, 9,                  /* An unknown table. */
        4, 26, 2,                     /* Operations: 26 bytes, two rows. */
        3, 2, 2, 6,                   /* rank: constant 3. */
        4, 4, 1, 0xc8, 1, 20,         /* start_ns: deltas 100, 10. */
        99, 3, 0, 2, 4,               /* An unknown column. */
        5, 3, 4, 1, 14,               /* end_ns: only the first, 7 after its start. */
        6, 3, 0, 0, 0,                /* group: text 0 in both. */
    };
    /* clang-format on */
    cw_records records = {0};
    assert_ok(cw_records_decode(block, sizeof block, 10, &records));
    assert_int_equal(cw_records_count(&records), 2);
    const cw_op *ops = records.of[CW_OP].items;
    assert_true(ops[0].rank == 3 && ops[0].start_ns == 100 && ops[0].end_ns == 107);
    assert_true(ops[1].rank == 3 && ops[1].start_ns == 110 && ops[1].end_ns == CW_NULL);
    assert_string_equal(cw_symbols_text(&records.symbols, ops[1].group), "dp");
    assert_string_equal(cw_record_fault(CW_OP, &ops[0]), "seq is missing");

    assert_fails(cw_records_decode(block, sizeof block, 1, &records), CW_CORRUPT,
                 "too many op rows");
    assert_fails(cw_records_decode(block, sizeof block - 1, 10, &records), CW_CORRUPT, "cut short");
    assert_fails(cw_records_decode("\2\0", 2, 10, &records), CW_CORRUPT, "format 1");
    assert_int_equal(cw_records_count(&records), 2);
    cw_records_free(&records);
}

static bool decodes(const uint8_t *column, size_t size, int64_t *values, size_t count)
{
    return cw_column_decode(cw_cursor_over(column, size), values, count);
}

TEST(even_columns_written_by_hand_are_read)
{
    int64_t values[5];
    const uint8_t above_minus_one[] = {3, 4, 1, 0, 0, 1, 1, 255, 255, 2, 0, 0, 1};
    assert_true(decodes(above_minus_one, sizeof above_minus_one, values, 5));
    assert_memory_equal(values, ((int64_t[]){-1, 256, 65534, 1, 255}), sizeof values);
    assert_false(decodes(above_minus_one, sizeof above_minus_one, values, 4));

    const uint8_t by_threes_from_ten[] = {7, 0x1d, 1, 6, 20};
    assert_true(decodes(by_threes_from_ten, sizeof by_threes_from_ten, values, 5));
    assert_memory_equal(values, ((int64_t[]){10, CW_NULL, 13, 16, 19}), sizeof values);

    const uint8_t too_wide[] = {3, 18, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    assert_false(decodes(too_wide, sizeof too_wide, values, 1));
}

TEST(a_column_in_units_written_by_hand_is_read)
{
    int64_t values[4];
    const uint8_t by_microseconds[] = {13, 0x0d, 14, 4, 2, 6};
    assert_true(decodes(by_microseconds, sizeof by_microseconds, values, 4));
    assert_memory_equal(values, ((int64_t[]){2007, CW_NULL, 3007, 6007}), sizeof values);
}

TEST(gaps_written_by_hand_are_read)
{
    /* clang-format off */
    const uint8_t block[] = {
        1, 0, 0,                      /* Format 1, not compressed, no texts. */
        6, 15, 3,                     /* Compute: 15 bytes, three rows. */
        63, 6, 0xc8, 1, 0, 0, 6, 3,   /* The first starts at 100; gaps of 0, 3 and -2. */
        5, 4, 0, 20, 10, 2,           /* end_ns: 10, 5 and 1 after the start. */
    };
    /* clang-format on */
    cw_records records = {0};
    assert_ok(cw_records_decode(block, sizeof block, 10, &records));
    assert_int_equal(cw_records_count(&records), 3);
    const cw_compute *kernels = records.of[CW_COMPUTE].items;
    assert_true(kernels[0].start_ns == 100 && kernels[0].end_ns == 110);
    assert_true(kernels[1].start_ns == 113 && kernels[1].end_ns == 118);
    assert_true(kernels[2].start_ns == 116 && kernels[2].end_ns == 117);
    cw_records_free(&records);
}

TEST(kernels_in_a_row_take_the_room_of_their_lengths_in_the_traces_unit)
{
    enum {
        COUNT = 5000
    };
    for (int64_t unit_ns = 1; unit_ns <= 1000; unit_ns *= 1000) {
        uint64_t seed = 1;
        cw_records sent = {0}, received = {0};
        cw_array block = {0};
        for (int64_t i = 0, now_ns = 1790000000000000123; i < COUNT; i++) {
            cw_compute *kernel = cw_records_add(&sent, CW_COMPUTE);
            kernel->start_ns = now_ns + 2 * unit_ns;
            kernel->end_ns = now_ns = kernel->start_ns + (int64_t)random_below(&seed, 64) * unit_ns;
        }
        cw_records_encode(&sent, &block);
        /* A length holds six random bits and takes at most its byte. A gap holds none. */
        assert_in_range(block.count * 8, 6 * COUNT, 8 * COUNT);
        assert_ok(cw_records_decode(block.items, block.count, COUNT, &received));
        assert_memory_equal(received.of[CW_COMPUTE].items, sent.of[CW_COMPUTE].items,
                            COUNT * sizeof(cw_compute));
        cw_records_free(&sent);
        cw_records_free(&received);
        cw_array_free(&block);
    }
}

/* Its readers were promised neither units nor gaps. */
TEST(a_plain_block_has_the_bytes_that_the_simplest_encodings_give)
{
    cw_records records = {0};
    for (int64_t i = 0; i < 8; i++) {
        cw_compute *kernel = cw_records_add(&records, CW_COMPUTE);
        kernel->start_ns = 1000 * i;
        kernel->end_ns = 1000 * (i + 1);
    }
    /* clang-format off */
    const uint8_t expected[] = {
        1, 0, 0, 6, 24, 8,
        4, 16, 1, 0, 0xd0, 15, 0xd0, 15, 0xd0, 15, 0xd0, 15, 0xd0, 15, 0xd0, 15, 0xd0, 15,
        5, 3, 2, 0xd0, 15,
    };
    /* clang-format on */
    cw_array block = {0};
    cw_block_encode_plainly(&(cw_block_table){cw_kind_schema(CW_COMPUTE), &records.of[CW_COMPUTE]},
                            &records.symbols, &block);
    assert_int_equal(block.count, sizeof expected);
    assert_memory_equal(block.items, expected, sizeof expected);
    cw_records_free(&records);
    cw_array_free(&block);
}

TEST(a_quick_column_takes_the_bytes_that_its_range_needs)
{
    enum {
        COUNT = 20,
        HEAD = 3, /* The encoding, the form and a least of 0. */
    };
    for (size_t width = 1; width <= 8; width++) {
        int64_t sent[COUNT], values[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            sent[i] = values[i] = i % 3 ? (INT64_MAX >> (64 - 8 * width)) - (int64_t)i : 0;
        cw_array column = {0};
        cw_column_encode(values, COUNT, CW_QUICK, &column);
        assert_int_equal(column.count, HEAD + COUNT * width);
        assert_true(decodes(column.items, column.count, values, COUNT));
        assert_memory_equal(values, sent, sizeof sent);
        cw_array_free(&column);
    }
}

TEST(a_damaged_block_gives_an_error_and_no_rows_or_rows_that_can_be_encoded)
{
    size_t refused = 0;
    for (uint64_t round = 0; round < 4000; round++) {
        uint64_t seed = round;
        cw_records records = {0};
        cw_array block = {0};
        fill_randomly(&records, &seed, round % 2 ? 2 : 14);
        encode_either_way(&records, &seed, &block);
        cw_records_free(&records);
        *CW_AT(&block, uint8_t, random_below(&seed, block.count)) =
            (uint8_t)random_below(&seed, 256);
        size_t size = round % 5 ? block.count : random_below(&seed, block.count);
        cw_error *error = cw_records_decode(block.items, size, CW_MAX_BATCH_RECORDS, &records);
        if (error) {
            assert_int_equal(cw_records_count(&records), 0);
            assert_fails(error, CW_CORRUPT, "block");
            refused++;
        }
        cw_records_encode(&records, &block);
        cw_records_free(&records);
        cw_array_free(&block);
    }
    assert_true(refused > 0);
}

TEST(text_is_made_clean_once)
{
    cw_symbols symbols = {0};
    /* A stray byte, an overlong slash, a surrogate, a good character and one that is cut off. */
    cw_symbol symbol = cw_symbols_add(&symbols, "a\xff\xc0\xaf\xed\xa0\x80\xc3\xa9\xe2\x82");
    assert_string_equal(cw_symbols_text(&symbols, symbol), "a??????\xc3\xa9??");
    assert_true(symbol == cw_symbol_of("a??????\xc3\xa9??"));
    assert_true(cw_symbols_add_bytes(&symbols, "tp\0rest", 7) == cw_symbol_of("tp"));
    cw_symbols_free(&symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_records_come_back_as_they_were),
        cmocka_unit_test(the_outline_counts_what_the_decoder_gives_and_no_fewer_after_damage),
        cmocka_unit_test(a_block_written_by_hand_is_read_and_what_is_unknown_is_skipped),
        cmocka_unit_test(even_columns_written_by_hand_are_read),
        cmocka_unit_test(a_column_in_units_written_by_hand_is_read),
        cmocka_unit_test(gaps_written_by_hand_are_read),
        cmocka_unit_test(kernels_in_a_row_take_the_room_of_their_lengths_in_the_traces_unit),
        cmocka_unit_test(a_plain_block_has_the_bytes_that_the_simplest_encodings_give),
        cmocka_unit_test(a_quick_column_takes_the_bytes_that_its_range_needs),
        cmocka_unit_test(a_damaged_block_gives_an_error_and_no_rows_or_rows_that_can_be_encoded),
        cmocka_unit_test(text_is_made_clean_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
