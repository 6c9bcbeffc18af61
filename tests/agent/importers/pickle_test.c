/* The expected values are what Python's pickle.loads() gives for the same bytes. */
#include "agent/importers/recorder/pickle.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/array.h"
#include "common/memory.h"
#include "tests/support.h"

#define BYTES(literal) ((cw_bytes){literal, sizeof(literal) - 1})

static cw_json_choice take_all(void *context, const cw_json_path *path, cw_json_type type)
{
    (void)context, (void)path, (void)type;
    return CW_JSON_TAKE;
}

static cw_json_choice enter_all(void *context, const cw_json_path *path, cw_json_type type)
{
    (void)context, (void)path, (void)type;
    return CW_JSON_ENTER;
}

static void print_value(FILE *out, const cw_json *value)
{
    static const char *const forms[] = {"None", "False", "True", "", "'", "[", "{"};
    fprintf(out, "%s%s%s%s", value->key.data, value->key.size ? ":" : "", forms[value->type],
            value->text.data);
    CW_JSON_EACH (child, value)
        print_value(out, child);
    fputs(value->type >= CW_JSON_ARRAY ? ") " : " ", out);
}

static cw_error *print_taken(void *out, const cw_json_path *path, const cw_json *value)
{
    for (size_t i = 0; i < path->depth; i++)
        fprintf(out, "%s/", path->keys[i]);
    print_value(out, value);
    return NULL;
}

static cw_error *ignore_taken(void *context, const cw_json_path *path, const cw_json *value)
{
    (void)context, (void)path, (void)value;
    return NULL;
}

static cw_error *damage_of(cw_bytes pickle, const cw_json_reader *reader)
{
    cw_input *input = cw_input_over(pickle);
    cw_error *damage;
    assert_ok(cw_pickle_stream(input, reader, &damage));
    cw_input_close(input);
    return damage;
}

static void assert_reads(cw_bytes pickle, bool enters, const char *expected)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert_ok(
        damage_of(pickle, &(cw_json_reader){out, enters ? enter_all : take_all, print_taken}));
    fclose(out);
    assert_string_equal(text, expected);
    free(text);
}

/* Whether it is taken whole or entered. */
static void assert_refused(cw_bytes pickle, const char *words)
{
    assert_fails(damage_of(pickle, &(cw_json_reader){NULL, take_all, ignore_taken}), CW_CORRUPT,
                 words);
    assert_fails(damage_of(pickle, &(cw_json_reader){NULL, enter_all, ignore_taken}), CW_CORRUPT,
                 words);
}

TEST(numbers_keep_their_sign_and_all_their_digits)
{
    assert_reads(BYTES("\x80\x02](K\xffM\xff\xffJ\xff\xff\xff\xff\x8a\x00\x8a\x01\x80"
                       "\x8a\x05\x00\x00\x00\x80\x00\x8a\x08\xff\xff\xff\xff\xff\xff\xff\x7f"
                       "\x8b\x02\x00\x00\x00\x00\xffG?\xf8\x00\x00\x00\x00\x00\x00"
                       "e."),
                 false, "[255 65535 -1 0 -128 2147483648 9223372036854775807 -256 1.5 ) ");
}

TEST(numbers_that_do_not_fit_are_null)
{
    assert_reads(BYTES("\x80\x02\x8a\x09\x00\x00\x00\x00\x00\x00\x00\x00\x01"
                       "G\x7f\xf8\x00\x00\x00\x00\x00\x00G\x7f\xf0\x00\x00\x00\x00\x00\x00\x87."),
                 false, "[None None None ) ");
}

TEST(containers_of_every_protocol)
{
    /* {"a": (None, True), 7: [False], "s": {1}, "b": b"x", "t": ()} */
    cw_bytes pickle = BYTES("\x80\x04\x95\x00\x00\x00\x00\x00\x00\x00\x00}\x94(\x8c\x01"
                            "aN\x88\x86K\x07]\x89"
                            "aX\x01\x00\x00\x00s\x8f(K\x01\x90\x8c\x01"
                            "bC\x01xu\x8c\x01t)s.");
    assert_reads(pickle, false, "{a:[None True ) 7:[False ) s:[1 ) b:'x t:[) ) ");
    assert_reads(pickle, true, "a//None a//True 7//False s//1 b/'x ");
}

TEST(the_memo_shares_a_value_that_is_filled_later)
{
    assert_reads(BYTES("\x80\x02]r\xff\xff\xff\xff]q\x01"
                       "ah\x01K\x05"
                       "aa."),
                 false, "[[5 ) [5 ) ) ");
    assert_reads(BYTES("\x80\x04\x8c\x01x\x94\x8c\x01y\x94j\x00\x00\x00\x00\x87."), false,
                 "['x 'y 'x ) ");
}

TEST(no_opcode_that_imports_or_calls_is_accepted)
{
    for (const char *code = "c\x93\x82\x83\x84Rbio\x81\x92PQ"; *code; code++) {
        const char pickle[] = {'\x80', 4, 'N', 'N', *code, '.'};
        assert_refused((cw_bytes){pickle, sizeof pickle}, "byte 4: it would import or call");
    }
}

TEST(flawed_programs_are_refused)
{
    assert_refused(BYTES("\x80\x06N."), "newer than 5");
    assert_refused(BYTES("\x80\x02\xfe."), "unknown opcode");
    assert_refused(BYTES("\x80\x02."), "a value is missing");
    assert_refused(BYTES("\x80\x02N(N\x86."), "a value is missing");
    assert_refused(BYTES("\x80\x02}(Nu."), "a value is missing");
    assert_refused(BYTES("\x80\x02(Ne."), "a value is missing");
    assert_refused(BYTES("\x80\x02]Ne."), "a mark is missing");
    assert_refused(BYTES("\x80\x02K\x01Na."), "cannot hold them");
    assert_refused(BYTES("\x80\x02h\x03."), "has not stored");
    assert_refused(BYTES("\x80\x04\x8d\xff\xff\xff\xff\xff\xff\xff\xff."), "limit of 16 MiB");
}

TEST(a_cut_anywhere_is_noticed)
{
    cw_bytes whole = BYTES("\x80\x02}X\x02\x00\x00\x00ok\x8a\x02\x01\x02s.");
    for (size_t size = 0; size < whole.size; size++) {
        char *words = cw_format("cut short after %zu bytes", size);
        assert_refused((cw_bytes){whole.data, size}, words);
        free(words);
    }
}

TEST(a_list_that_contains_itself_is_refused)
{
    assert_refused(BYTES("\x80\x02]q\x00h\x00"
                         "a."),
                   "contains itself");
}

/* Starts with `first`, which leaves one value, and then has `step` so many times. */
static void assert_repetition_refused(cw_bytes first, cw_bytes step, int times, const char *words)
{
    cw_array pickle = {0};
    cw_array_append(&pickle, first.data, first.size);
    for (int i = 0; i < times; i++)
        cw_array_append(&pickle, step.data, step.size);
    cw_array_append(&pickle, ".", 1);
    assert_refused((cw_bytes){pickle.items, pickle.count}, words);
    cw_array_free(&pickle);
}

TEST(deep_nesting_is_refused)
{
    assert_repetition_refused(BYTES("\x80\x02N"), BYTES("\x85"), 1000000, "limit of 128 levels");
}

TEST(a_memo_bomb_is_refused)
{
    /* x = (x, x), fifty times over. */
    assert_repetition_refused(BYTES("\x80\x02N"), BYTES("q\x00h\x00\x86"), 50, "too much data");
}

TEST(long_text_counts_each_time_that_it_is_recalled)
{
    enum {
        TEXT_SIZE = 1 << 20
    };
    cw_array first = {0};
    cw_array_append(&first, "\x80\x02]X\x00\x00\x10\x00", 8);
    memset(cw_array_grow(&first, 1, TEXT_SIZE), 'x', TEXT_SIZE);
    cw_array_append(&first, "q\x01\x61", 3);
    assert_repetition_refused((cw_bytes){first.items, first.count}, BYTES("h\x01\x61"), 10000,
                              "too much data");
    cw_array_free(&first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_keep_their_sign_and_all_their_digits),
        cmocka_unit_test(numbers_that_do_not_fit_are_null),
        cmocka_unit_test(containers_of_every_protocol),
        cmocka_unit_test(the_memo_shares_a_value_that_is_filled_later),
        cmocka_unit_test(no_opcode_that_imports_or_calls_is_accepted),
        cmocka_unit_test(flawed_programs_are_refused),
        cmocka_unit_test(a_cut_anywhere_is_noticed),
        cmocka_unit_test(a_list_that_contains_itself_is_refused),
        cmocka_unit_test(deep_nesting_is_refused),
        cmocka_unit_test(a_memo_bomb_is_refused),
        cmocka_unit_test(long_text_counts_each_time_that_it_is_recalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
