#include <stdlib.h>

#include "cli/progress.h"
#include "common/clock.h"
#include "tests/support.h"

/* Reads 10 MB a second, reporting every 100 ms. */
static void assert_shown(bool on_terminal, int tenths, uint64_t total, const char *expected)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    cw_progress_line line = cw_progress_begin(stream, on_terminal, 0);
    for (int i = 1; i <= tenths; i++)
        cw_progress_update(&line, (uint64_t)i * 1000000, total, 100 * CW_MILLISECOND * i);
    cw_progress_stage(&line, "analysing", 100 * CW_MILLISECOND * tenths);
    cw_progress_clear(&line);
    fclose(stream);
    assert_string_equal(text, expected);
    free(text);
}

TEST(a_short_task_shows_nothing)
{
    assert_shown(true, 2, 0, "");
    assert_shown(false, 19, 0, "");
}

TEST(a_log_gets_a_plain_line_now_and_then)
{
    assert_shown(false, 200, 200000000,
                 "commwatch: read 20.0 of 200.0 MB (10%), 18 s left\n"
                 "commwatch: read 120.0 of 200.0 MB (60%), 8 s left\n"
                 "commwatch: analysing\n");
}

TEST(a_terminal_gets_one_line_that_is_wiped)
{
    assert_shown(true, 4, 0,
                 "\rread 3.0 MB (10.0 MB/s)\033[K\rread 4.0 MB (10.0 MB/s)\033[K"
                 "\ranalysing\033[K\r\033[K");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_task_shows_nothing),
        cmocka_unit_test(a_log_gets_a_plain_line_now_and_then),
        cmocka_unit_test(a_terminal_gets_one_line_that_is_wiped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
