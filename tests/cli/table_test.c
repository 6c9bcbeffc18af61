#include <stdlib.h>
#include <string.h>

#include "tests/cli/capture.h"

static const cw_column columns[] = {
    {"host", CW_VALUE_TEXT, "", "", false},      {"rank", CW_VALUE_INT, "", "", false},
    {"wait_ms", CW_VALUE_REAL, "ms", "", false}, {"pod", CW_VALUE_TEXT, "", "", true},
    {"operators", CW_VALUE_LIST, "", "", false},
};

static void begin(capture *table, bool wide)
{
    capture_begin(table, (cw_output_options){.wide = wide}, columns, CW_COUNT(columns));
}

TEST(columns_line_up_under_their_units)
{
    capture table;
    begin(&table, false);
    ROW(&table, cw_text("节点一"), cw_int(7), cw_real(1234.56789), cw_text("p"), NOTHING);
    ROW(&table, cw_text("a\033b"), cw_int(12345), NOTHING, cw_text("p"), NOTHING);
    assert_captured(&table, "host     rank      wait\n"
                            "                     ms\n"
                            "节点一      7  1234.568\n"
                            "a\\x1bb  12345         -\n");
}

TEST(wide_and_empty_columns_need_asking_for)
{
    capture table;
    begin(&table, false);
    ROW(&table, cw_text("a"), cw_int(1), NOTHING, cw_text("p"), NOTHING);
    assert_captured(&table, "host  rank\n"
                            "a        1\n");
    begin(&table, true);
    ROW(&table, cw_text("a"), cw_int(1), NOTHING, cw_text("p"), NOTHING);
    assert_captured(&table, "host  rank  wait  pod  operators\n"
                            "              ms\n"
                            "a        1     -  p    -\n");
}

TEST(seconds_show_three_digits_of_the_shortest)
{
    static const cw_column seconds[] = {{"latency_s", CW_VALUE_REAL, "s", "", false}};
    capture table;
    capture_begin(&table, (cw_output_options){0}, seconds, 1);
    ROW(&table, cw_real(61.5e-6));
    ROW(&table, cw_real(1.25));
    assert_captured(&table, "  latency\n"
                            "        s\n"
                            "0.0000615\n"
                            "1.2500000\n");
}

TEST(objects_are_lines_under_their_row)
{
    cw_value fields[] = {cw_keyed("name", cw_text("all_reduce")),
                         cw_keyed("difference_ms", cw_real(2.5)), cw_keyed("current_ms", NOTHING)};
    cw_value operators[] = {cw_object(fields, 3), cw_object(fields, 2)};
    capture table;
    begin(&table, false);
    ROW(&table, cw_text("a"), cw_int(1), NOTHING, NOTHING, cw_list(operators, 2));
    ROW(&table, cw_text("b"), cw_int(2), NOTHING, NOTHING, cw_list(operators, 0));
    assert_captured(&table, "host  rank\n"
                            "a        1\n"
                            "    all_reduce: difference 2.500 ms, current -\n"
                            "    all_reduce: difference 2.500 ms\n"
                            "b        2\n");
}

TEST(an_empty_answer_says_so)
{
    capture table;
    begin(&table, false);
    assert_captured(&table, "no rows\n");
}

TEST(a_long_table_streams_and_loses_no_late_value)
{
    capture table;
    begin(&table, false);
    for (int i = 0; i < 10000; i++)
        ROW(&table, cw_text("a"), cw_int(i), NOTHING, NOTHING, NOTHING);
    fflush(table.stream);
    assert_contains(table.text, " 9999 ");
    ROW(&table, cw_text("a-longer-name"), cw_int(10000), cw_real(0.5), NOTHING, NOTHING);
    char *text = capture_end(&table);
    assert_contains(text, "\na-longer-name  10000  0.500  -\n");
    free(text);
}

TEST(a_failed_write_stops_the_rows)
{
    FILE *full = fopen("/dev/full", "w");
    cw_output *output = cw_output_new(&(cw_output_options){.terminal.stream = full});
    cw_sink *sink = cw_output_sink(output);
    cw_error *error = sink->columns(sink, columns, 1);
    for (int i = 0; i < 100000 && !error; i++)
        error = sink->row(sink, (cw_value[]){cw_text("host")});
    assert_fails(error, CW_FULL, "No space left");
    cw_output_free(output);
    fclose(full);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_line_up_under_their_units),
        cmocka_unit_test(wide_and_empty_columns_need_asking_for),
        cmocka_unit_test(seconds_show_three_digits_of_the_shortest),
        cmocka_unit_test(objects_are_lines_under_their_row),
        cmocka_unit_test(an_empty_answer_says_so),
        cmocka_unit_test(a_long_table_streams_and_loses_no_late_value),
        cmocka_unit_test(a_failed_write_stops_the_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
