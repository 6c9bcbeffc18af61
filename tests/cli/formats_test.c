/* CSV, JSON and the report's layout. */
#include <stdlib.h>

#include "tests/cli/capture.h"

static const cw_column columns[] = {
    {"section", CW_VALUE_TEXT, "", "", false},
    {"text", CW_VALUE_TEXT, "", "", true},
};

static void begin(capture *self, cw_output_options options)
{
    capture_begin(self, options, columns, CW_COUNT(columns));
}

TEST(csv_quotes_and_keeps_every_digit)
{
    cw_value ranks[] = {cw_int(0), cw_int(1)}, fields[] = {cw_keyed("name", cw_text("x"))};
    capture csv;
    begin(&csv, (cw_output_options){.format = CW_FORMAT_CSV});
    ROW(&csv, cw_text("a,\"b\""), cw_text("two\nlines"));
    ROW(&csv, NOTHING, cw_text(""));
    ROW(&csv, cw_real(0.1 + 0.2), cw_int(-INT64_MAX));
    ROW(&csv, cw_list(ranks, 2), cw_object(fields, 1));
    assert_captured(&csv, "section,text\r\n"
                          "\"a,\"\"b\"\"\",\"two\nlines\"\r\n"
                          ",\"\"\r\n"
                          "0.30000000000000004,-9223372036854775807\r\n"
                          "\"[0,1]\",\"{\"\"name\"\":\"\"x\"\"}\"\r\n");
}

TEST(csv_holds_no_formula_and_no_escape)
{
    capture csv;
    begin(&csv, (cw_output_options){.format = CW_FORMAT_CSV});
    ROW(&csv, cw_text("=1+1"), cw_text("+1"));
    ROW(&csv, cw_text("-x"), cw_text(" @x"));
    ROW(&csv, cw_text("\t=1"), cw_text("a;=1\033"));
    assert_captured(&csv, "section,text\r\n"
                          "'=1+1,'+1\r\n"
                          "'-x,' @x\r\n"
                          "\"'\t=1\",\"a;=1\\x1b\"\r\n");
}

TEST(empty_answers_are_still_well_formed)
{
    capture empty;
    begin(&empty, (cw_output_options){.format = CW_FORMAT_CSV});
    assert_captured(&empty, "section,text\r\n");
    begin(&empty, (cw_output_options){.format = CW_FORMAT_JSON});
    assert_captured(&empty, "[]\n");
}

TEST(notes_stay_out_of_the_answer)
{
    capture json;
    begin(&json, (cw_output_options){.format = CW_FORMAT_JSON, .layout = CW_LAYOUT_REPORT});
    cw_sink *sink = cw_output_sink(json.output);
    assert_ok(sink->note(sink, "3 events were lost\a"));
    ROW(&json, cw_text("a"), NOTHING);
    assert_string_equal(*CW_AT(cw_output_notes(json.output), char *, 0), "3 events were lost\\x07");
    assert_captured(&json, "[\n{\"section\":\"a\",\"text\":null}\n]\n");
}

TEST(a_report_is_wrapped_under_headings)
{
    capture report;
    begin(&report, (cw_output_options){.layout = CW_LAYOUT_REPORT, .terminal.width = 20});
    ROW(&report, cw_text("verdict"), cw_text("Rank 3 is the slow card of group dp-1."));
    ROW(&report, cw_text("job"), cw_text("8 ranks"));
    ROW(&report, cw_text("job"), cw_text("a-word-longer-than-the-line\033"));
    assert_captured(&report, "VERDICT\n"
                             "  Rank 3 is the slow\n"
                             "    card of group\n"
                             "    dp-1.\n"
                             "\n"
                             "Job\n"
                             "  8 ranks\n"
                             "  a-word-longer-than-the-line\\x1b\n");
}

TEST(only_the_verdict_is_bold)
{
    capture report;
    begin(&report, (cw_output_options){.layout = CW_LAYOUT_REPORT, .terminal.color = true});
    ROW(&report, cw_text("verdict"), cw_text("slow"));
    ROW(&report, cw_text("job"), cw_text("plain"));
    char *text = capture_end(&report);
    assert_contains(text, "\033[1m  slow");
    assert_contains(text, "\033[0m\n  plain\n");
    free(text);
}

TEST(a_layout_without_its_columns_is_a_table)
{
    capture table;
    begin(&table, (cw_output_options){.layout = CW_LAYOUT_MATRIX});
    ROW(&table, cw_text("a"), cw_text("b"));
    assert_captured(&table, "section\na\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(csv_quotes_and_keeps_every_digit),
        cmocka_unit_test(csv_holds_no_formula_and_no_escape),
        cmocka_unit_test(empty_answers_are_still_well_formed),
        cmocka_unit_test(notes_stay_out_of_the_answer),
        cmocka_unit_test(a_report_is_wrapped_under_headings),
        cmocka_unit_test(only_the_verdict_is_bold),
        cmocka_unit_test(a_layout_without_its_columns_is_a_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
