/* Parsing and help, on views that the product does not have: they need only be declared. */
#include <stdlib.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/help.h"
#include "tests/cli/capture.h"

static const cw_parameter step = {"step", "N|A:B", "Only these steps", NULL};
static const cw_parameter inner = {"inner", NULL, "Add the diagonal", NULL};
static const cw_parameter job = {"job", "NAME", "Only this job", NULL};
static const cw_column column = {"heat_ms", CW_VALUE_REAL, "ms", "Time spent warm", true};

static const cw_view links = {
    .name = "links",
    .summary = "who talks to whom",
    .example = "commwatch links llama",
    .layout = CW_LAYOUT_MATRIX,
    .needs_job = true,
    .parameters = (const cw_parameter *const[]){&step, &inner, NULL},
    .columns = &column,
    .column_count = 1,
};
static const cw_view alarms = {.name = "alarms",
                               .parameters = (const cw_parameter *const[]){&job, NULL}};
static const cw_view fleet = {.name = "fleet", .parameters = (const cw_parameter *const[]){NULL}};
static const cw_command launch = {.name = "launch", .operands = CW_TAKES_COMMAND_LINE};

static cw_menu menu;
static cw_invocation parsed;

static cw_error *parse(char *const *words)
{
    cw_invocation_free(&parsed);
    return cw_parse_arguments(&menu, words, &parsed);
}

#define PARSE(...) parse((char *[]){__VA_ARGS__, NULL})

static void assert_query(const char *expected)
{
    char text[200] = "";
    CW_EACH (cw_argument, argument, &parsed.query) {
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "%s=%s;", argument->name, argument->value);
    }
    assert_string_equal(text, expected);
}

TEST(flags_go_anywhere_in_either_form)
{
    assert_ok(PARSE("links", "llama", "--step", "3:5", "--inner", "--format", "csv"));
    assert_query("job=llama;step=3:5;inner=true;");
    assert_ok(PARSE("--step", "3:5", "--inner", "links", "--format=csv", "llama"));
    assert_query("job=llama;step=3:5;inner=true;");
    assert_int_equal(cw_output_options_of(&parsed, links.layout).format, CW_FORMAT_CSV);
    assert_ok(PARSE("--data", "fleet", "links", "--step", "-1", "--", "--links"));
    assert_query("job=--links;step=-1;");
}

TEST(a_job_is_an_operand_or_a_flag)
{
    assert_ok(PARSE("alarms"));
    assert_query("");
    assert_ok(PARSE("alarms", "llama"));
    assert_query("job=llama;");
    assert_ok(PARSE("links", "--job", "llama"));
    assert_query("job=llama;");
    assert_fails(PARSE("links"), CW_USAGE, "links needs a JOB");
    assert_fails(PARSE("links", "a", "b"), CW_USAGE, "does not expect 'b'");
    assert_fails(PARSE("alarms", "a", "--job", "b"), CW_USAGE, "does not expect 'a'");
    assert_fails(PARSE("fleet", "a"), CW_USAGE, "does not expect 'a'");
}

TEST(a_command_line_keeps_its_own_flags)
{
    assert_ok(PARSE("launch", "--data", "d", "train", "--help", "--", "--format=x"));
    assert_null(cw_setting(&parsed, "help"));
    char **words = parsed.operands.items;
    assert_string_equal(words[1], "--help");
    assert_string_equal(words[2], "--");
    assert_null(words[4]);
    assert_fails(PARSE("launch", "--"), CW_USAGE, "needs -- COMMAND...");
}

TEST(mistakes_get_the_near_matches)
{
    assert_fails(PARSE("lnks"), CW_USAGE, "no command 'lnks'; did you mean 'links'?");
    assert_fails(PARSE("links", "--stpe=1"), CW_USAGE, "no flag '--stpe'; did you mean '--step'?");
    assert_fails(PARSE("--wode", "links"), CW_USAGE, "did you mean '--wide'?");
    assert_fails(PARSE("links", "-format"), CW_USAGE, "did you mean '--format'?");
    assert_fails(PARSE("--step", "1", "fleet"), CW_USAGE, "fleet has no flag '--step'");
}

TEST(values_are_checked)
{
    assert_fails(PARSE("links", "j", "--step"), CW_USAGE, "--step needs a value: N|A:B");
    assert_fails(PARSE("links", "j", "--step", "--inner"), CW_USAGE, "needs a value");
    assert_fails(PARSE("links", "j", "--data="), CW_USAGE, "needs a value");
    assert_fails(PARSE("links", "j", "--inner=no"), CW_USAGE, "takes no value");
    assert_fails(PARSE("links", "j", "--step=1", "--step=2"), CW_USAGE, "given twice");
    assert_fails(PARSE("fleet", "--format=tab"), CW_USAGE, "takes table|json|csv, not 'tab'");
    assert_fails(PARSE("fleet", "--server=a:1", "--data=d"), CW_USAGE, "not both");
}

TEST(a_flag_beats_its_variable)
{
    setenv("COMMWATCH_FORMAT", "json", 1);
    setenv("COMMWATCH_WIDE", "0", 1);
    assert_ok(PARSE("fleet"));
    assert_int_equal(cw_choice(&parsed, "format"), CW_FORMAT_JSON);
    assert_null(cw_flag_value(&parsed, "format"));
    assert_null(cw_setting(&parsed, "wide"));
    setenv("COMMWATCH_FORMAT", "xml", 1);
    assert_ok(PARSE("fleet", "--format=json", "--format=csv"));
    assert_int_equal(cw_choice(&parsed, "format"), CW_FORMAT_CSV);
    assert_fails(PARSE("fleet"), CW_USAGE, "COMMWATCH_FORMAT takes");
    unsetenv("COMMWATCH_FORMAT");
}

TEST(help_follows_from_the_declaration)
{
    assert_ok(PARSE("links", "-h"));
    char *text;
    size_t size;
    cw_terminal terminal = {.stream = open_memstream(&text, &size)};
    cw_write_help(parsed.menu, parsed.command, &terminal);
    fclose(terminal.stream);
    assert_contains(text, "usage: commwatch links [FLAGS] JOB\n\nWho talks to whom.\n");
    assert_contains(text, "  --step N|A:B          Only these steps\n");
    assert_contains(text, "  --format table|json|csv\n");
    assert_contains(text, "  heat_ms               Time spent warm (ms) [--wide]\n");
    assert_contains(text, "Examples\n  commwatch links llama\n");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_go_anywhere_in_either_form),
        cmocka_unit_test(a_job_is_an_operand_or_a_flag),
        cmocka_unit_test(a_command_line_keeps_its_own_flags),
        cmocka_unit_test(mistakes_get_the_near_matches),
        cmocka_unit_test(values_are_checked),
        cmocka_unit_test(a_flag_beats_its_variable),
        cmocka_unit_test(help_follows_from_the_declaration),
    };
    menu = cw_menu_new((const cw_view *[]){&links, &alarms, &fleet, NULL}, NULL,
                       (const cw_command *[]){&launch, NULL});
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cw_invocation_free(&parsed);
    cw_menu_free(&menu);
    return failures;
}
