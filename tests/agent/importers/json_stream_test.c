#include "agent/importers/json_stream.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/importers/decimal.h"
#include "agent/importers/scratch.h"
#include "common/memory.h"
#include "tests/support.h"

static cw_json_choice choose(void *context, const cw_json_path *path, cw_json_type type)
{
    (void)context;
    (void)type;
    if (!path->depth)
        return CW_JSON_ENTER;
    return strcmp(path->keys[0], "skip") == 0 ? CW_JSON_SKIP : CW_JSON_TAKE;
}

static cw_error *list_value(void *listing, const cw_json_path *path, const cw_json *value)
{
    fprintf(listing, "%s:", path->keys[0]);
    for (const cw_json *each = value; each < value + value->span; each++)
        fprintf(listing, "%s=%s/%u,", each->key.data,
                each->type == CW_JSON_NULL ? "null" : each->text.data, each->span);
    return NULL;
}

/* Checks what is taken from `padding` spaces and `size` bytes of `text`. Returns the damage. */
static cw_error *read_json(int padding, const char *text, size_t size, const char *expected)
{
    FILE *file;
    char *path, *taken;
    assert_ok(cw_scratch_open(&file, &path));
    fprintf(file, "%*s%.*s", padding, "", (int)size, text);
    fclose(file);
    cw_input *input;
    assert_ok(cw_input_open(path, 0, &input));
    size_t taken_size;
    FILE *listing = open_memstream(&taken, &taken_size);
    cw_error *damage;
    assert_ok(cw_json_stream(input, &(cw_json_reader){listing, choose, list_value}, &damage));
    fclose(listing);
    assert_string_equal(taken, expected);
    cw_input_close(input);
    unlink(path);
    free(path);
    free(taken);
    return damage;
}

TEST(values_are_whole_wherever_a_chunk_ends)
{
    const char *text = "{\"a\":{\"x\":NaN,\"y\":[1.50,-Infinity]},\"skip\":[NaN,{\"z\":1}],"
                       "\"b\":Infinity,\"c\":\"\\u00e9\"}";
    for (size_t before = 0; before < strlen(text); before++)
        assert_ok(read_json((64 << 10) - (int)before, text, strlen(text),
                            "a:=/5,x=null/1,y=/3,=1.50/1,=null/1,b:=null/1,c:=\xc3\xa9/1,"));
}

TEST(a_cut_keeps_only_what_was_complete)
{
    const char *text = "[{\"a\":1},234,{\"b\":\"c\"}]";
    const char *listings[] = {"", ":=/2,a=1/1,", ":=/2,a=1/1,:=234/1,",
                              ":=/2,a=1/1,:=234/1,:=/2,b=c/1,"};
    for (size_t size = 0; size < strlen(text); size++) {
        char *words = cw_format("cut short after %zu bytes", size);
        const char *listing = listings[(size >= 8) + (size >= 13) + (size >= 22)];
        assert_fails(read_json(0, text, size, listing), CW_CORRUPT, words);
        free(words);
    }
}

TEST(other_faults_say_where_they_are)
{
    assert_fails(read_json(0, "[1,Nope]", 8, ":=1/1,"), CW_CORRUPT, "not valid JSON near byte 4");
    assert_fails(read_json(0, "{NaN:1}", 7, ""), CW_CORRUPT, "not valid JSON");
    char deep[1000];
    memset(deep, '[', sizeof deep);
    assert_fails(read_json(0, deep, sizeof deep, ""), CW_CORRUPT, "limit of 128 levels");
}

TEST(decimals_are_scaled_exactly)
{
    static const struct {
        const char *text;
        int64_t ns;
    } cases[] = {
        {"1736408883709301.271\t", INT64_C(1736408883709301271)},
        {"1.7364088837093012e+15", INT64_C(1736408883709301200)},
        {"0.0005", 1},
        {"-0.00049999999999999999999999999", 0},
        {" -.5", -500},
        {"1e-999999999999", 0},
        {"0e999999999999", 0},
        {"9223372036854775.807", INT64_MAX},
        {"9223372036854775.8075", CW_NULL},
        {"99999999999999999999", CW_NULL},
        {"1,5", CW_NULL},
        {"N/A", CW_NULL},
        {"", CW_NULL},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        cw_bytes text = {cases[i].text, strlen(cases[i].text)};
        assert_int_equal(cw_decimal_scaled(text, CW_US_TO_NS), cases[i].ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_whole_wherever_a_chunk_ends),
        cmocka_unit_test(a_cut_keeps_only_what_was_complete),
        cmocka_unit_test(other_faults_say_where_they_are),
        cmocka_unit_test(decimals_are_scaled_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
