#include <stdlib.h>
#include <string.h>

#include "cli/render/cell.h"
#include "cli/render/text.h"
#include "tests/cli/capture.h"

static void assert_owned(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

static char *cell(cw_value value, const char *unit, int decimals)
{
    cw_array text = {0};
    cw_cell_add(&text, &value, unit, decimals);
    return cw_text_finish(&text);
}

static char *ranks(const int64_t *numbers, size_t count)
{
    cw_value items[16];
    for (size_t i = 0; i < count; i++)
        items[i] = cw_int(numbers[i]);
    return cell(cw_list(items, count), "", 0);
}

#define RANKS(...) ranks((int64_t[]){__VA_ARGS__}, CW_COUNT(((int64_t[]){__VA_ARGS__})))

TEST(what_a_terminal_would_obey_is_spelt_out)
{
    assert_owned(cw_safe_text("a\033[2Jb\r\n\t\177"), "a\\x1b[2Jb\\x0d\\n\\t\\x7f");
    assert_owned(cw_safe_text("\xc2\x9b|\xe2\x80\xa8"), "\\u009b|\\u2028");
    assert_owned(cw_safe_text("\x9b|\xc0\x9b|\xe4\xb8"), "\\x9b|\\xc0\\x9b|\\xe4\\xb8");
    assert_owned(cw_safe_text("nœud-节点"), "nœud-节点");
}

TEST(width_counts_columns)
{
    assert_int_equal(cw_text_width("node"), 4);
    assert_int_equal(cw_text_width("节点"), 4);
    assert_int_equal(cw_text_width("e\xcc\x81"), 1);
}

TEST(shortening_keeps_both_ends_and_whole_characters)
{
    char host[] = "gpu-cluster-east-017", wide[] = "节点节点节点", fits[] = "node-1";
    cw_text_shorten(host, 11);
    assert_string_equal(host, "gpu..st-017");
    cw_text_shorten(wide, 8);
    assert_string_equal(wide, "节..节点");
    cw_text_shorten(fits, 6);
    assert_string_equal(fits, "node-1");
}

TEST(lists_of_ranks_become_ranges)
{
    assert_owned(RANKS(0, 1, 2, 3, 4, 5, 6, 7, 16), "0-7,16");
    assert_owned(RANKS(0, 1, 4, 5, 6), "0,1,4-6");
    assert_owned(RANKS(3, 2, 1, 1), "3,2,1,1");
    assert_owned(RANKS(0, 8, 16, 24), "0,8,16,24");
    assert_owned(RANKS(1, 9, 17, 25, 33, 41, 49, 57, 65, 66), "1,9,...,65,66");
    assert_owned(RANKS(0, CW_NULL, 2), "0,-,2");
    assert_owned(ranks(NULL, 0), "none");
}

TEST(a_small_number_is_never_shown_as_zero)
{
    assert_owned(cell(cw_real(0.0004), "MB", 3), "<0.001");
    assert_owned(cell(cw_real(-0.0004), "MB", 3), ">-0.001");
    assert_owned(cell(cw_real(0), "MB", 3), "0.000");
    assert_owned(cell(cw_real(1e300), "MB", 3), "1.000e+300");
    assert_int_equal(cw_decimals_for("MB", 0.0004), 5);
    assert_int_equal(cw_decimals_for("%", 0.0004), 1);
    assert_int_equal(cw_decimals_for("ms", 250000), 1);
}

TEST(clipping_keeps_styles_and_whole_characters)
{
    char text[] = "a\033[1m节点b\033[0m";
    cw_text_clip(text, 4);
    assert_string_equal(text, "a\033[1m节\033[0m");
}

TEST(times_are_local)
{
    setenv("TZ", "EAST-2", 1);
    assert_owned(cell(cw_int(INT64_C(86461) * 1000000000), "time", 0), "1970-01-02 02:01:01");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_terminal_would_obey_is_spelt_out),
        cmocka_unit_test(width_counts_columns),
        cmocka_unit_test(shortening_keeps_both_ends_and_whole_characters),
        cmocka_unit_test(lists_of_ranks_become_ranges),
        cmocka_unit_test(a_small_number_is_never_shown_as_zero),
        cmocka_unit_test(clipping_keeps_styles_and_whole_characters),
        cmocka_unit_test(times_are_local),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
