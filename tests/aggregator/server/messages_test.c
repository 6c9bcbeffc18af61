#include <stdlib.h>

#include "aggregator/server/messages.h"
#include "common/json_sink.h"
#include "common/memory.h"
#include "tests/support.h"

static const cw_column columns[] = {
    {"a", CW_VALUE_INT, "us", "The first.", false},
    {"b", CW_VALUE_LIST, "", "The second.", true},
};

typedef struct {
    cw_json_sink json;
    cw_page_reader reader;
    cw_array text;
} table;

static cw_error *write_text(void *text, const char *piece, size_t size)
{
    cw_array_append(text, piece, size);
    return NULL;
}

static cw_error *write_note(cw_sink *sink, const char *note)
{
    cw_value text = cw_text(note);
    cw_json_append(&((table *)sink)->text, &text);
    return NULL;
}

static void open_table(table *t)
{
    *t = (table){.reader.sink = &t->json.sink};
    cw_json_sink_init(&t->json, write_text, &t->text);
    t->json.sink.note = write_note;
}

static void close_table(table *t)
{
    cw_page_reader_free(&t->reader);
    cw_json_sink_free(&t->json);
    cw_array_free(&t->text);
}

static cw_error *feed(table *t, cw_array *page)
{
    cw_error *error = cw_page_reader_feed(&t->reader, page->items, page->count);
    cw_array_free(page);
    return error;
}

TEST(every_kind_of_value_crosses_unchanged)
{
    table t;
    open_table(&t);
    cw_array page = {0};
    cw_page_add_columns(&page, columns, 2);
    /* What protobuf would leave out as a default must not come back as null. */
    cw_value empties[] = {cw_real(0), cw_text(""), cw_list(NULL, 0), cw_object(NULL, 0),
                          cw_text(NULL)};
    cw_page_add_row(&page, (cw_value[]){cw_int(0), cw_list(empties, CW_COUNT(empties))}, 2);
    assert_ok(feed(&t, &page));

    cw_value fields[] = {cw_keyed("x", cw_real(0.1)), cw_keyed("é", cw_int(CW_NULL))};
    cw_page_add_row(&page, (cw_value[]){cw_int(-INT64_MAX), cw_object(fields, 2)}, 2);
    cw_page_add_note(&page, "3 lost");
    assert_ok(feed(&t, &page));

    cw_array_append(&t.text, "", 1);
    assert_string_equal(t.text.items, "[\n{\"a\":0,\"b\":[0,\"\",[],{},null]},\n"
                                      "{\"a\":-9223372036854775807,\"b\":{\"x\":0.1,\"é\":null}}"
                                      "\"3 lost\"");
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(t.json.columns[i].type, columns[i].type);
        assert_string_equal(t.json.columns[i].unit, columns[i].unit);
        assert_string_equal(t.json.columns[i].help, columns[i].help);
        assert_int_equal(t.json.columns[i].wide, columns[i].wide);
    }
    close_table(&t);
}

TEST(a_malformed_answer_never_reaches_the_sink)
{
    table t;
    open_table(&t);
    assert_fails(cw_page_reader_feed(&t.reader, "\xff\xff", 2), CW_CORRUPT, "does not decode");
    cw_array page = {0};
    cw_page_add_columns(&page, columns, 2);
    cw_page_add_row(&page, (cw_value[]){cw_int(1)}, 1);
    assert_fails(feed(&t, &page), CW_CORRUPT, "does not match");
    assert_int_equal(t.text.count, 0);
    close_table(&t);
}

TEST(a_query_crosses_unchanged)
{
    cw_array bytes = {0};
    cw_query_encode(&(cw_query){"ops", (cw_argument[]){{"job", "a/b"}, {"op", ""}}, 2,
                                .wait_for_analysis = true},
                    &bytes);
    cw_decoded_query decoded;
    assert_ok(cw_query_decode(bytes.items, bytes.count, &decoded));
    assert_string_equal(decoded.query.view, "ops");
    assert_true(decoded.query.wait_for_analysis);
    assert_int_equal(decoded.query.argument_count, 2);
    assert_string_equal(decoded.query.arguments[0].value, "a/b");
    assert_string_equal(decoded.query.arguments[1].name, "op");
    assert_string_equal(decoded.query.arguments[1].value, "");
    cw_decoded_query_free(&decoded);
    assert_fails(cw_query_decode(bytes.items, 3, &decoded), CW_USAGE, "not a QueryRequest");
    cw_array_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_value_crosses_unchanged),
        cmocka_unit_test(a_malformed_answer_never_reaches_the_sink),
        cmocka_unit_test(a_query_crosses_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
