/* The layout of incidents, on rows that are made up here. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/cli/capture.h"

static const cw_column columns[] = {
    {.name = "id"},
    {.name = "job"},
    {.name = "kind"},
    {.name = "state"},
    {.name = "summary"},
    {.name = "onset_at"},
    {.name = "onset_step"},
    {.name = "recoverable_percent"},
    {.name = "device_hours_lost"},
    {.name = "devices"},
    {.name = "links"},
    {.name = "victims"},
    {.name = "chain"},
    {.name = "confidence"},
    {.name = "next_step"},
};

static void begin(capture *list, size_t width)
{
    cw_output_options options = {.layout = CW_LAYOUT_INCIDENTS, .terminal.width = width};
    capture_begin(list, options, columns, CW_COUNT(columns));
}

static void add_slow_rank(capture *list, const char *state, cw_value victims)
{
    cw_value card[] = {cw_keyed("rank", cw_int(5)), cw_keyed("host", cw_text("n\033[2J")),
                       cw_keyed("device", cw_int(1)), cw_keyed("pod", NOTHING)};
    cw_value hop[] = {cw_keyed("rank", cw_int(0)),      cw_keyed("waits_for", cw_int(5)),
                      cw_keyed("group", cw_text("dp")), cw_keyed("op", cw_text("all_reduce")),
                      cw_keyed("seq", cw_int(7)),       cw_keyed("wait_ms", cw_real(12.5))};
    cw_value device = cw_object(card, CW_COUNT(card)), chain = cw_object(hop, CW_COUNT(hop));
    ROW(list, cw_text("00000000ab"), cw_text("llama"), cw_text("slow_rank"), cw_text(state),
        cw_text("Rank 5 is slow."), cw_int(INT64_C(86400000000000)), cw_int(20), cw_real(41.6),
        cw_real(12.34), cw_list(&device, 1), cw_list(NULL, 0), victims, cw_list(&chain, 1),
        cw_text("high"), cw_text("Drain it."));
}

TEST(one_alone_is_shown_in_full)
{
    static cw_value victims[4095];
    for (int64_t i = 0; i < (int64_t)CW_COUNT(victims); i++)
        victims[i] = cw_int(i + (i >= 5));
    capture list;
    begin(&list, 0);
    add_slow_rank(&list, "open", cw_list(victims, CW_COUNT(victims)));
    assert_captured(&list,
                    "OPEN  slow_rank in llama  id 00000000ab\n"
                    "  Rank 5 is slow.\n"
                    "  Culprit     rank 5 on n\\x1b[2J, device 1\n"
                    "  Since       1970-01-02 00:00:00, step 20\n"
                    "  Cost        42% of step time, 12.3 device-hours\n"
                    "  Confidence  high\n"
                    "  Victims     4095 ranks: 0-4, 6-4095\n"
                    "  Chain       rank 0 waits 12.5 ms for rank 5 in all_reduce#7 of group dp\n"
                    "  Next step   Drain it.\n");
}

TEST(what_is_unknown_is_left_out)
{
    cw_value ends[] = {cw_int(3), cw_int(4)}, link = cw_list(ends, 2);
    capture list;
    begin(&list, 0);
    ROW(&list, cw_text("00000000cd"), cw_text("llama"), cw_text("slow_link"), cw_text("closed"),
        cw_text("A link is slow."), NOTHING, cw_int(9), NOTHING, NOTHING, NOTHING,
        cw_list(&link, 1), NOTHING, NOTHING, NOTHING, NOTHING);
    assert_captured(&list, "CLOSED  slow_link in llama  id 00000000cd\n"
                           "  A link is slow.\n"
                           "  Link        rank 3 to rank 4\n"
                           "  Since       step 9\n");
}

TEST(scattered_victims_fit_a_narrow_window)
{
    static cw_value victims[3000];
    for (int64_t i = 0; i < (int64_t)CW_COUNT(victims); i++)
        victims[i] = cw_int(i * i);
    capture list;
    begin(&list, 30);
    add_slow_rank(&list, "open", cw_list(victims, CW_COUNT(victims)));
    char *text = capture_end(&list);
    assert_contains(text, "3000 ranks: 0, 1, 4,");
    assert_contains(text, "more\n");
    size_t lines = 0;
    for (char *rest = text; rest; lines++)
        assert_true(strlen(strsep(&rest, "\n")) <= 30);
    assert_true(lines < 30);
    free(text);
}

TEST(a_long_list_is_cut_and_says_so)
{
    capture list;
    begin(&list, 0);
    for (int i = 0; i < 1000; i++)
        add_slow_rank(&list, i < 2 ? "open" : "closed", NOTHING);
    char *text = capture_end(&list);
    assert_contains(text, "\n2 open and 998 closed, of which 7 are shown.");
    assert_null(strstr(text, "Chain"));
    assert_null(strstr(strstr(text, "CLOSED"), "Next step"));
    free(text);
}

int main(void)
{
    setenv("TZ", "UTC", 1);
    tzset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_alone_is_shown_in_full),
        cmocka_unit_test(what_is_unknown_is_left_out),
        cmocka_unit_test(scattered_victims_fit_a_narrow_window),
        cmocka_unit_test(a_long_list_is_cut_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
