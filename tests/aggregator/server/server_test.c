/* The real engine, reached through its socket by the uplink and the client. */
#include <stdlib.h>
#include <string.h>

#include "agent/uplink.h"
#include "aggregator/server/client.h"
#include "aggregator/server/server.h"
#include "common/memory.h"
#include "proto/block.h"
#include "tests/support.h"

enum {
    OP_COUNT = 20000 /* Several pages of `ops`. */
};

typedef struct {
    char *data, *address;
    cw_server *server;
} fixture;

/* Adds up one column. */
typedef struct {
    cw_sink sink;
    size_t column, row_count, row_limit;
    int64_t sum;
} adder;

static cw_error *find_bytes(cw_sink *sink, const cw_column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(columns[i].name, "bytes") == 0)
            ((adder *)sink)->column = i;
    }
    return NULL;
}

static cw_error *add_row(cw_sink *sink, const cw_value *cells)
{
    adder *a = (adder *)sink;
    a->sum += cells[a->column].integer;
    return ++a->row_count == a->row_limit ? cw_error_new(CW_FAILED, "enough") : NULL;
}

static cw_error *drop_note(cw_sink *sink, const char *text)
{
    (void)sink, (void)text;
    return NULL;
}

static cw_error *ask(const fixture *f, const char *view, const char *job, adder *a)
{
    a->sink = (cw_sink){find_bytes, add_row, drop_note};
    return cw_client_query(
        f->address, &(cw_query){view, &(cw_argument){"job", job}, 1, .wait_for_analysis = true},
        &a->sink);
}

static void send_job(const char *address)
{
    cw_records records = {0};
    for (int64_t i = 0; i < OP_COUNT; i++) {
        cw_op *op = cw_records_add(&records, CW_OP);
        op->position = op->seq = op->bytes = i;
        op->rank = 0;
        op->start_ns = 1000 * i;
        op->end_ns = op->start_ns + 500;
        op->group = cw_symbols_add(&records.symbols, "world");
        op->type = cw_symbols_add(&records.symbols, "all_reduce");
    }
    cw_uplink *uplink;
    assert_ok(cw_uplink_open(&(cw_uplink_options){.address = address}, &uplink));
    cw_uplink_source source = {.id = 1, .job = "j", .origin = CW_ORIGIN_FILE};
    assert_ok(cw_uplink_send(
        uplink, &(cw_uplink_batch){&source, &(cw_uplink_range){0, OP_COUNT}, 1, &records, 0}));
    assert_ok(cw_uplink_finish(uplink));
    cw_uplink_close(uplink);
    cw_records_free(&records);
}

static int set_up(void **state)
{
    fixture *f = *state = cw_alloc(sizeof *f);
    char *root = scratch_folder();
    f->data = cw_format("%s/%0120d", root, 0); /* Too long for a socket's name. */
    f->address = cw_server_socket_address(f->data);
    free(root);
    assert_ok(cw_server_start(&(cw_server_options){.data = f->data, .listen = "127.0.0.1:0"},
                              &f->server));
    send_job(cw_server_grpc_address(f->server));
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    cw_server_stop(f->server);
    free(f->address);
    free(f->data);
    free(f);
    return 0;
}

static void expect_every_op(const fixture *f)
{
    adder a = {0};
    assert_ok(ask(f, "ops", "j", &a));
    assert_int_equal(a.row_count, OP_COUNT);
    assert_int_equal(a.sum, OP_COUNT * (OP_COUNT - 1) / 2);
}

static void errors_come_from_the_engine_or_the_sink(void **state)
{
    adder a = {.row_limit = 10};
    assert_fails(ask(*state, "ops", "other", &a), CW_NOT_FOUND, "other");
    assert_fails(ask(*state, "opz", "j", &a), CW_USAGE, "opz");
    assert_fails(ask(*state, "ops", "j", &a), CW_FAILED, "enough");
    assert_int_equal(a.row_count, 10);
    expect_every_op(*state);
}

static cw_error *decode_block(void *records, const void *block, size_t size)
{
    return cw_records_decode(block, size, CW_TRUSTED, records);
}

static void an_export_holds_every_record(void **state)
{
    const fixture *f = *state;
    cw_records records = {0};
    cw_query query = {
        .arguments = &(cw_argument){"job", "j"}, .argument_count = 1, .wait_for_analysis = true};
    assert_ok(cw_client_export(f->address, &query, decode_block, &records));
    assert_int_equal(records.of[CW_OP].count, OP_COUNT);
    cw_records_free(&records);
}

static void the_store_and_its_socket_pass_from_owner_to_owner(void **state)
{
    fixture *f = *state;
    cw_server_options options = {.data = f->data, .http = "127.0.0.1:0"};
    cw_server *second;
    assert_fails(cw_server_start(&options, &second), CW_UNAVAILABLE, f->data);
    expect_every_op(f);

    cw_server_stop(f->server);
    assert_fails(ask(f, "ops", "j", &(adder){0}), CW_UNAVAILABLE, "cannot reach");
    assert_ok(cw_server_start(&options, &f->server));
    assert_null(cw_server_grpc_address(f->server));
    send_job(f->address);
    expect_every_op(f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_come_from_the_engine_or_the_sink),
        cmocka_unit_test(an_export_holds_every_record),
        cmocka_unit_test(the_store_and_its_socket_pass_from_owner_to_owner),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
