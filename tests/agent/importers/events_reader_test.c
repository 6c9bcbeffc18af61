#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/agent/importers/imported.h"

#define AT(result, kind, type, index) CW_AT(&(result).records.of[kind], type, index)
#define assert_text(result, symbol, text)                                                          \
    assert_string_equal(cw_symbols_text(&(result).records.symbols, symbol), text)

/* Takes JSON with ' for ", which is easier to read in C. */
static imported import_quoted(const char *text)
{
    char *json = cw_strdup(text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    imported result = import_text(json);
    free(json);
    return result;
}

static imported import_clean(const char *text)
{
    imported result = import_quoted(text);
    assert_null(result.error);
    assert_string_equal(result.warnings.items, "");
    return result;
}

/* The fields follow those of a good operation, and so replace them. */
static imported import_op_with(const char *fields)
{
    char *text = cw_format("{'type':'op','rank':1,'group':'g','seq':0,'op':'barrier','start_ns':5,"
                           "%s}\n" OP_LINE(3, 9),
                           fields);
    imported result = import_quoted(text);
    free(text);
    return result;
}

TEST(each_basic_line_gives_its_record)
{
    imported got = import_clean(
        "{'type':'rank','rank':3,'host':'node-1','device':2}\n"
        "{'type':'group','group':'dp-1','role':'dp','ranks':[5,3]}\n"
        "{'type':'step','rank':3,'step':7,'start_ns':1000,'end_ns':9000}\n"
        "\n"
        "{'rank':3,'group':'pp','seq':5,'op':'send','peer':7,'bytes':512,"
        "'start_ns':1790000000000000001,'type':'op'}\n"
        "{'type':'transfer','rank':3,'group':'dp-1','seq':41,'peer':1,'link':'RDMA','bytes':4096,"
        "'start_ns':2600,'end_ns':3000}\n"
        "{'type':'compute','rank':3,'start_ns':1000,'end_ns':2500}\n"
        "{'type':'heartbeat','rank':3,'time_ns':9500}");
    assert_int_equal(got.totals.records, 8);
    assert_text(got, AT(got, CW_PROCESS, cw_process, 0)->host, "node-1");
    assert_int_equal(AT(got, CW_PROCESS, cw_process, 0)->device, 2);
    cw_member second = {
        1, CW_NULL, 3, CW_NULL, cw_symbol_of("dp-1"), 1, 2, cw_symbol_of("dp"), CW_NULL, CW_NULL};
    assert_memory_equal(AT(got, CW_MEMBER, cw_member, 1), &second, sizeof second);
    cw_step step = {2, CW_NULL, 3, 1000, 9000, 7, CW_NULL};
    assert_memory_equal(AT(got, CW_STEP, cw_step, 0), &step, sizeof step);
    const cw_op *op = AT(got, CW_OP, cw_op, 0);
    assert_int_equal(op->position, 4);
    assert_int_equal(op->start_ns, 1790000000000000001);
    assert_int_equal(op->end_ns, CW_NULL);
    assert_int_equal(op->peer, 7);
    assert_text(got, AT(got, CW_TASK, cw_task, 0)->link, "rdma");
    assert_int_equal(AT(got, CW_COMPUTE, cw_compute, 0)->end_ns, 2500);
    assert_int_equal(AT(got, CW_PROGRESS, cw_progress, 0)->start_ns, 9500);
    imported_free(&got);
}

TEST(whole_numbers_are_exact_however_they_are_written)
{
    const struct {
        const char *fields;
        int64_t step;
    } cases[] = {
        {"'step':'9007199254740993'", 9007199254740993},
        {"'step':' +12 '", 12},
        {"'step':'0000000000000000000000012'", 12},
        {"'step':1e3", 1000},
        {"'step':4096.0", 4096},
        {"'step':-2.50E+1", -25},
        {"'step':1200e-2", 12},
        {"'step':0e999999999999", 0},
        {"'step':1.790000000000000001e18", 1790000000000000001},
        {"'step':7.000000000000000000000000000000", 7},
        {"'step':9223372036854775807", INT64_MAX},
        {"'step':null", CW_NULL},
        {"'step':''", CW_NULL},
        {"'extra':{'step':1,'deep':[[{'step':2}]]},'st\\u0065p':3,'list':[4]", 3},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        imported got = import_op_with(cases[i].fields);
        assert_string_equal(got.warnings.items, "");
        assert_int_equal(AT(got, CW_OP, cw_op, 0)->step, cases[i].step);
        imported_free(&got);
    }
}

TEST(names_are_spelled_one_way)
{
    imported got = import_clean(
        "{'type':'OP','rank':0,'group':7.0,'seq':0,'op':'AllReduce','start_ns':1}\n"
        "{'type':'op','rank':0,'group':'a\\'\\u00e9','seq':0,'op':'My\\tOp','start_ns':1}\n"
        "{'type':'group','group':7,'role':'TP','ranks':['0',1.0]}\n"
        "{'type':'group','group':8,'role':'Expert','ranks':[0]}\n");
    assert_text(got, AT(got, CW_OP, cw_op, 0)->type, "all_reduce");
    assert_text(got, AT(got, CW_OP, cw_op, 0)->group, "7");
    assert_text(got, AT(got, CW_OP, cw_op, 1)->type, "My\tOp");
    assert_text(got, AT(got, CW_OP, cw_op, 1)->group, "a\"\xc3\xa9");
    assert_text(got, AT(got, CW_MEMBER, cw_member, 1)->group, "7");
    assert_text(got, AT(got, CW_MEMBER, cw_member, 1)->role, "tp");
    assert_text(got, AT(got, CW_MEMBER, cw_member, 2)->role, "Expert");
    imported_free(&got);
}

TEST(a_device_may_be_text)
{
    imported got = import_clean("{'type':'rank','rank':0,'device':'3'}\n"
                                "{'type':'rank','rank':1,'device':'cuda:3'}\n"
                                "{'type':'rank','rank':2,'device':'GPU 3'}\n"
                                "{'type':'rank','rank':3,'device':'GPU-5f1e2d3c-0000-1111'}\n"
                                "{'type':'rank','rank':4,'device':'0000:3b:00.0'}\n");
    for (size_t i = 0; i < 5; i++)
        assert_int_equal(AT(got, CW_PROCESS, cw_process, i)->device, i < 3 ? 3 : CW_NULL);
    assert_text(got, AT(got, CW_PROCESS, cw_process, 3)->device_uuid, "GPU-5f1e2d3c-0000-1111");
    assert_text(got, AT(got, CW_PROCESS, cw_process, 4)->device_pci, "0000:3b:00.0");
    imported_free(&got);
}

static void check_first_line_is_lost(imported got, const char *cause)
{
    char *warning = cw_format("/events.jsonl:1: %s", cause);
    assert_null(got.error);
    assert_warned(&got, warning);
    assert_int_equal(got.warning_count, 1);
    assert_int_equal(got.totals.records, 2);
    assert_int_equal(AT(got, CW_OP, cw_op, 0)->seq, 9);
    const cw_loss *loss = AT(got, CW_LOSS, cw_loss, 0);
    assert_true(loss->rank == 3 && loss->reason == cw_symbol_of("bad line") && loss->count == 1);
    free(warning);
    imported_free(&got);
}

TEST(a_bad_field_is_named)
{
    const char *cases[][2] = {
        {"'bytes':'lots'", "bytes must be a number: 'lots'"},
        {"'bytes':[1]", "bytes must be a number"},
        {"'seq':true", "seq must be a number"},
        {"'end_ns':6.5", "end_ns must be a whole number: '6.5'"},
        {"'end_ns':1e-400", "end_ns must be a whole number"},
        {"'end_ns':9223372036854775808", "end_ns does not fit in 64 bits"},
        {"'end_ns':-9223372036854775808", "end_ns does not fit in 64 bits"},
        {"'end_ns':36893488147419103239", "end_ns does not fit in 64 bits"},
        {"'end_ns':1e99999999999", "end_ns does not fit in 64 bits"},
        {"'end_ns':4", "end_ns is before start_ns"},
        {"'group':{}", "group must be text"},
        {"'rank':-1", "rank must be from 0"},
        {"'op':'send','end_ns':6", "peer is missing"},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++)
        check_first_line_is_lost(import_op_with(cases[i][0]), cases[i][1]);
}

TEST(a_bad_line_costs_only_itself)
{
    const char *cases[][2] = {
        {"Starting the job", "not valid JSON near column"},
        {"{'type':'op',}", "not valid JSON near column"},
        {"{'type':'op','rank':1,'gro", "the line ends before its JSON does"},
        {"{'type':'op','rank':1,'gro\r", "the line ends before its JSON does"},
        {"{'type':'op','rank':1", "the line ends before its JSON does"},
        {"[1,2]", "not a JSON object"},
        {"12 34", "not a JSON object"},
        {"{'rank':1}", "type is missing"},
        {"{'type':3}", "type must be text"},
        {"{'type':'heartbeat','rank':1}", "time_ns is missing"},
        {"{'type':'group','group':'g'}", "ranks is missing"},
        {"{'type':'group','group':'g','ranks':[]}", "ranks is empty"},
        {"{'type':'group','group':'g','ranks':[0,'x']}", "each of ranks must be a number: 'x'"},
        {"{'type':'group','group':'g','ranks':[0,null]}", "rank is missing"},
        {"{'type':'group','group':'g','ranks':[4,2,4]}", "ranks lists 4 twice"},
        {"{'type':'group','group':'g','ranks':[4],'times_ns':[]}", "times_ns must be a list"},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        char *text = cw_format("%s\n" OP_LINE(3, 9), cases[i][0]);
        check_first_line_is_lost(import_quoted(text), cases[i][1]);
        free(text);
    }
}

static imported import_repeated(const char *piece, size_t count, const char *rest)
{
    cw_array text = {0};
    for (size_t i = 0; i < count; i++)
        cw_array_append(&text, piece, strlen(piece));
    cw_array_append(&text, rest, strlen(rest));
    imported result = import_bytes(text.items, text.count);
    cw_array_free(&text);
    return result;
}

TEST(huge_and_deep_lines_are_bad_lines)
{
    check_first_line_is_lost(import_repeated("0123456789", 900000, "\n" OP_LINE(3, 9)),
                             "the line is longer than 8 MiB");
    check_first_line_is_lost(import_repeated("[", 200000, "\n" OP_LINE(3, 9)),
                             "the line is nested deeper");
    check_first_line_is_lost(import_repeated("1 ", 2100000, "\n" OP_LINE(3, 9)),
                             "the line has more values than the limit of 2097152");
}

TEST(warnings_are_capped_and_losses_are_not)
{
    imported got = import_repeated("oops\n", 500, OP_LINE(5, 0) OP_LINE(2, 0));
    assert_int_equal(got.warning_count, 21);
    assert_warned(&got, "events.jsonl: 480 more warnings not shown; 500 lines skipped in all");
    assert_int_equal(got.totals.skipped, 500);
    assert_int_equal(AT(got, CW_LOSS, cw_loss, 0)->count, 500);
    assert_int_equal(AT(got, CW_LOSS, cw_loss, 0)->rank, 2);
    imported_free(&got);
}

TEST(what_is_foreign_is_no_loss)
{
    imported got = import_quoted(
        "{'type':'memory','rank':0}\n{'type':'memory','rank':1}\n"
        "{'type':'op','rank':0,'group':'g','seq':0,'op':'x','start_ns':1,'stream':'nccl'}\n"
        "{'type':'op','rank':0,'group':'g','seq':1,'op':'x','start_ns':1,'stream':'nccl'}\n");
    assert_warned(&got, ":1: unknown type 'memory'");
    assert_warned(&got, ":3: stream must be a number: 'nccl'; such values are ignored");
    assert_int_equal(got.warning_count, 2);
    assert_int_equal(got.totals.records, 2);
    assert_int_equal(got.totals.skipped, 0);
    imported_free(&got);
}

TEST(files_joined_by_cat_are_read_whole)
{
    imported got = import_clean("\xef\xbb\xbf{'type':'rank','rank':0}{'type':'rank','rank':1}\r\n"
                                " \t\r\n"
                                "\xef\xbb\xbf{'type':'rank','rank':2}\r\n");
    assert_int_equal(got.totals.records, 3);
    assert_int_equal(AT(got, CW_PROCESS, cw_process, 2)->position, 2);
    imported_free(&got);
}

TEST(lines_may_end_in_any_way)
{
    imported got = import_clean("{'type':'rank','rank':0}\r{'type':'rank','rank':1}\r\r\n"
                                "{'type':'rank','rank':2}\r\r{'type':'rank','rank':4}\r");
    assert_int_equal(got.totals.records, 4);
    CW_EACH (const cw_process, process, &got.records.of[CW_PROCESS])
        assert_int_equal(process->position, process->rank);
    imported_free(&got);
}

TEST(a_group_may_be_larger_than_a_batch)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs("{\"group\": \"world\", \"ranks\": [99999", out);
    for (int rank = 99998; rank >= 0; rank--)
        fprintf(out, ", %d", rank);
    fputs("], \"type\": \"group\"}\n" OP_LINE(0, 0), out);
    fclose(out);

    imported got = import_clean(text);
    assert_int_equal(got.records.of[CW_MEMBER].count, 100000);
    CW_EACH (const cw_member, member, &got.records.of[CW_MEMBER]) {
        assert_int_equal(member->rank + member->local_rank, 99999);
        assert_int_equal(member->size, 100000);
    }
    assert_int_equal(AT(got, CW_OP, cw_op, 0)->position, 1);
    imported_free(&got);
    free(text);
}

TEST(other_shapes_of_json_are_explained)
{
#define STEP "{'type':'step','rank':0,'step':0,'start_ns':1,'end_ns':2}"
    const char *cases[][2] = {
        {"[" STEP "," STEP "]", "one JSON array"},
        {"[\n  " STEP ",\n  " STEP "\n]\n", "one JSON array"},
        {"{'events': [\n" STEP ",\n" STEP "\n]}\n", "pretty-printed or nested"},
        {"{\n  'type': 'op',\n  'start_ns': 1\n}\n{\n  'type': 'op'\n}\n", "pretty-printed"},
        {"{'traceEvents':[]}", "not a known format"},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        imported got = import_quoted(cases[i][0]);
        assert_fails(got.error, CW_FAILED, cases[i][1]);
        got.error = NULL;
        imported_free(&got);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_basic_line_gives_its_record),
        cmocka_unit_test(whole_numbers_are_exact_however_they_are_written),
        cmocka_unit_test(names_are_spelled_one_way),
        cmocka_unit_test(a_device_may_be_text),
        cmocka_unit_test(a_bad_field_is_named),
        cmocka_unit_test(a_bad_line_costs_only_itself),
        cmocka_unit_test(huge_and_deep_lines_are_bad_lines),
        cmocka_unit_test(warnings_are_capped_and_losses_are_not),
        cmocka_unit_test(what_is_foreign_is_no_loss),
        cmocka_unit_test(files_joined_by_cat_are_read_whole),
        cmocka_unit_test(lines_may_end_in_any_way),
        cmocka_unit_test(a_group_may_be_larger_than_a_batch),
        cmocka_unit_test(other_shapes_of_json_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
