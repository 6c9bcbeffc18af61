#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"
#include "common/json_sink.h"
#include "common/map.h"
#include "common/memory.h"
#include "common/moment.h"
#include "common/suggest.h"
#include "tests/support.h"

TEST(sums_pass_over_the_unknown_and_never_wrap)
{
    assert_int_equal(cw_minus(CW_NULL + 1, 1), CW_NULL + 1);
    assert_true(cw_sum(CW_NULL, CW_NULL) == CW_NULL);
    assert_int_equal(cw_sum(CW_NULL, -4), -4);
    assert_int_equal(cw_sum(INT64_MAX - 1, 5), INT64_MAX);
    assert_true(cw_sum(CW_NULL + 1, -5) != CW_NULL);
    assert_int_equal(cw_min(CW_NULL, 3), 3);
    assert_int_equal(cw_min(3, CW_NULL), 3);
    assert_true(cw_minus(3, CW_NULL) == CW_NULL);
}

TEST(a_map_counts_as_an_array_does)
{
    typedef struct {
        int64_t high, low, count;
    } item;
    enum {
        SIDE = 70
    };
    static int64_t counts[SIDE][SIDE];
    cw_map map = CW_MAP(item, 2);
    uint64_t seed = 1;
    for (int i = 0; i < 9000; i++) {
        int64_t high = (int64_t)random_below(&seed, SIDE), low = (int64_t)random_below(&seed, SIDE);
        ((item *)cw_map_insert(&map, (int64_t[]){high - 9, low << 40}, NULL))->count++;
        counts[high][low]++;
    }
    cw_map_sort(&map);
    size_t next = 0;
    for (int64_t high = 0; high < SIDE; high++) {
        for (int64_t low = 0; low < SIDE; low++) {
            const item *found = cw_map_find(&map, (int64_t[]){high - 9, low << 40});
            assert_int_equal(found ? found->count : 0, counts[high][low]);
            if (found)
                assert_ptr_equal(found, CW_AT(&map.items, item, next++));
        }
    }
    assert_int_equal(next, map.items.count);
    cw_map_free(&map);
}

TEST(moments_are_read_in_every_form)
{
    const int64_t now = 1772373600 * CW_SECOND; /* 2026-03-01 14:00 UTC, by date(1). */
    const struct {
        const char *text;
        int64_t after_now_ns;
    } cases[] = {
        {"10m", -600 * CW_SECOND}, {"-1.5h", -5400 * CW_SECOND},
        {"@1772373600", 0},        {"1772373600000000007", 7},
        {"2026-03-01T14:00Z", 0},  {"2026-03-01 15:00:02.25+01:00", 2250 * CW_MILLISECOND},
        {"2026-03-01T09:00", 0},   {"2026-03-01", -9 * CW_SECOND * 3600},
    };
    setenv("TZ", "EST5", 1);
    tzset();
    int64_t time_ns;
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        assert_ok(cw_parse_moment(cases[i].text, now, &time_ns));
        assert_int_equal(time_ns - now, cases[i].after_now_ns);
    }
    const char *wrong[] = {"", "m", "soon", "2026-02-30", "10 m", "@99999999999", "1e400d", "nans"};
    for (size_t i = 0; i < CW_COUNT(wrong); i++)
        assert_fails(cw_parse_moment(wrong[i], now, &time_ns), CW_USAGE, "is not a time");
}

static void assert_suggests(const char *wanted, size_t count, const char *expected)
{
    static const char *const names[] = {"llama-70b", "llama-7b", "team-a/bert"};
    char *hint = cw_suggest(wanted, names, count);
    assert_string_equal(hint, expected);
    free(hint);
}

TEST(near_names_are_suggested_nearest_first)
{
    assert_suggests("lama-7b", 3, "did you mean 'llama-7b' or 'llama-70b'?");
    assert_suggests("lalma-7b", 3, "did you mean 'llama-7b' or 'llama-70b'?");
    assert_suggests("bert", 3, "did you mean 'team-a/bert'?");
    assert_suggests("resnet", 2, "known: 'llama-7b', 'llama-70b'");
    assert_suggests("resnet", 0, "there are none");
}

TEST(json_keeps_every_digit_and_character)
{
    const cw_value fields[] = {
        cw_keyed("a", cw_int(INT64_MAX)),
        cw_keyed("b", cw_real(0.1 + 0.2)),
        cw_keyed("c", cw_real(0.3)),
        cw_keyed("d", cw_real(NAN)),
        cw_keyed("e\"", cw_text("\x1b\\\xc3\xa9")),
        cw_keyed("f", cw_list(NULL, 0)),
    };
    cw_value object = cw_object(fields, CW_COUNT(fields));
    cw_array text = {0};
    cw_json_append(&text, &object);
    cw_array_append(&text, "", 1);
    assert_string_equal(text.items,
                        "{\"a\":9223372036854775807,\"b\":0.30000000000000004,\"c\":0.3,"
                        "\"d\":null,\"e\\\"\":\"\\u001b\\\\\xc3\xa9\",\"f\":[]}");
    cw_array_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_pass_over_the_unknown_and_never_wrap),
        cmocka_unit_test(a_map_counts_as_an_array_does),
        cmocka_unit_test(moments_are_read_in_every_form),
        cmocka_unit_test(near_names_are_suggested_nearest_first),
        cmocka_unit_test(json_keeps_every_digit_and_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
