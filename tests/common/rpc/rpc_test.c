/* The client against the server, over real sockets. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/memory.h"
#include "common/rpc/address.h"
#include "common/rpc/client.h"
#include "common/rpc/server.h"
#include "tests/common/rpc/wait_for.h"

enum {
    KIB = 1024,
    STREAM_BUDGET = 256 * KIB,
    TOTAL_BUDGET = 600 * KIB,
    MAX_HELD = 64,
    FLOOD_REPLIES = 1000,
    MAX_CALLS = 200,
};

typedef struct {
    cw_rpc_server *server;
    char *address;
    cw_rpc_ticket *held[MAX_HELD];
    atomic_size_t held_count, flooded, floods_ended;
} fixture;

static cw_error *serve_twice(void *context, cw_rpc_call *call, const void *request, size_t size)
{
    (void)context;
    CW_TRY(cw_rpc_reply(call, request, size));
    return cw_rpc_reply(call, request, size);
}

/* The request is a code, then the message. */
static cw_error *serve_error(void *context, cw_rpc_call *call, const void *request, size_t size)
{
    (void)context, (void)call;
    const char *text = request;
    return cw_error_new((cw_code)text[0], "%.*s", (int)size - 1, text + 1);
}

static cw_error *serve_flood(void *context, cw_rpc_call *call, const void *request, size_t size)
{
    (void)request, (void)size;
    static const char reply[256 * KIB];
    fixture *f = context;
    cw_error *error = NULL;
    for (int i = 0; i < FLOOD_REPLIES && !(error = cw_rpc_reply(call, reply, sizeof reply)); i++)
        f->flooded++;
    f->floods_ended++;
    return error;
}

static void submit_echo(void *context, cw_rpc_ticket *ticket, const void *request, size_t size)
{
    (void)context;
    cw_rpc_answer(ticket, request, size, NULL);
}

static void submit_hold(void *context, cw_rpc_ticket *ticket, const void *request, size_t size)
{
    (void)request, (void)size;
    fixture *f = context;
    f->held[f->held_count] = ticket;
    f->held_count++;
}

static const cw_rpc_method methods[] = {
    {"/t/Twice", CW_RIGHT_READ, .serve = serve_twice},
    {"/t/Error", CW_RIGHT_READ, .serve = serve_error},
    {"/t/Flood", CW_RIGHT_READ, .serve = serve_flood},
    {"/t/Echo", CW_RIGHT_READ, .submit = submit_echo},
    {"/t/Hold", CW_RIGHT_READ, .submit = submit_hold},
    {0},
};

static cw_rpc_server *new_server(fixture *f, int64_t patience_ns)
{
    return cw_rpc_server_new(&(cw_rpc_server_options){.methods = methods,
                                                      .context = f,
                                                      .worker_count = 1,
                                                      .max_waiting_calls = 1,
                                                      .max_calls = MAX_CALLS,
                                                      .reply_patience_ns = patience_ns,
                                                      .stream_budget = STREAM_BUDGET,
                                                      .total_budget = TOTAL_BUDGET});
}

static fixture *start_at(const char *address, int64_t patience_ns)
{
    fixture *f = cw_alloc(sizeof *f);
    f->server = new_server(f, patience_ns);
    assert_ok(cw_rpc_server_listen(f->server, address, &f->address));
    cw_rpc_server_start(f->server);
    return f;
}

static fixture *start(void)
{
    return start_at("127.0.0.1:0", 60 * CW_SECOND);
}

static void stop(fixture *f)
{
    cw_rpc_server_free(f->server);
    free(f->address);
    free(f);
}

static cw_error *collect(void *context, const void *reply, size_t size)
{
    cw_array_append(context, reply, size);
    return NULL;
}

/* Checks the replies, strung together, unless the call fails. */
static cw_error *run(const char *address, const char *method, const char *text, const char *wanted)
{
    cw_array request = {(char *)text, strlen(text), 0}, replies = {0};
    cw_error *error = cw_call_run(address, method, SOON, &request, collect, &replies);
    cw_array_append(&replies, "", 1);
    if (!error)
        assert_string_equal(replies.items, wanted);
    cw_array_free(&replies);
    return error;
}

static cw_call *connect_to(const fixture *f, const char *method)
{
    cw_call *call;
    assert_ok(cw_call_open(f->address, method, CW_NO_DEADLINE, &call));
    assert_int_equal(cw_call_next(call, SOON, NULL), CW_CALL_CONNECTED);
    return call;
}

static void expect_reply(cw_call *call, const void *wanted, size_t size)
{
    cw_array reply = {0};
    assert_int_equal(cw_call_next(call, SOON, &reply), CW_CALL_MESSAGE);
    assert_int_equal(reply.count, size);
    assert_memory_equal(reply.items, wanted, size);
    cw_array_free(&reply);
}

/* Passes over any replies, and closes the call. */
static cw_error *outcome(cw_call *call)
{
    cw_array reply = {0};
    for (cw_call_event event; (event = cw_call_next(call, SOON, &reply)) != CW_CALL_ENDED;)
        assert_int_not_equal(event, CW_CALL_WAITING);
    cw_error *error = cw_call_status(call);
    cw_array_free(&reply);
    cw_call_close(call);
    return error;
}

static void let_bytes_move(cw_call *call)
{
    assert_int_equal(cw_call_next(call, cw_monotonic_ns() + 5 * CW_MILLISECOND, NULL),
                     CW_CALL_WAITING);
}

TEST(replies_stream_back_whatever_the_proxy_variables_say)
{
    fixture *f = start();
    assert_ok(run(f->address, "/t/Twice", "ab", "abab"));
    assert_ok(run(f->address, "/t/Twice", "", ""));
    stop(f);
}

TEST(a_socket_may_have_a_long_and_odd_path)
{
    char *root = scratch_folder();
    char *folders[] = {cw_format("%s/a b?c#d%%41/%0150d", root, 0), cw_strdup("a b?c#d%41")};
    assert_int_equal(chdir(root), 0);
    for (size_t i = 0; i < CW_COUNT(folders); i++) {
        assert_ok(cw_make_writable_folder(folders[i]));
        char *address = cw_format("unix:%s/socket", folders[i]);
        fixture *f = start_at(address, CW_SECOND);
        assert_int_equal(access(cw_address_path(address), F_OK), 0);
        assert_ok(run(address, "/t/Twice", "x", "xx"));
        stop(f);
        assert_int_equal(access(cw_address_path(address), F_OK), -1);
        assert_fails(run(address, "/t/Twice", "x", ""), CW_UNAVAILABLE, "cannot reach unix:");
        free(address);
        free(folders[i]);
    }
    free(root);
}

TEST(errors_keep_their_code_and_message)
{
    fixture *f = start();
    for (cw_code code = CW_FAILED; code <= CW_UNAVAILABLE; code++) {
        char *request = cw_format("%cno job 'é': 100%%", code);
        cw_error *error = run(f->address, "/t/Error", request, "");
        if (code != CW_UNAVAILABLE)
            assert_string_equal(error->message, request + 1);
        assert_fails(error, code, request + 1);
        free(request);
    }
    char *huge = cw_format("%clong %0100000d", CW_NOT_FOUND, 0);
    assert_fails(run(f->address, "/t/Error", huge, ""), CW_NOT_FOUND, "long 000");
    free(huge);
    assert_fails(run(f->address, "/t/Other", "", ""), CW_FAILED, "does not offer this service");
    stop(f);
}

TEST(bad_and_busy_addresses_are_explained)
{
    fixture *f = start();
    cw_rpc_server *second = new_server(NULL, 0);
    assert_ok(cw_rpc_server_listen(second, "127.0.0.1:0", NULL));
    assert_fails(cw_rpc_server_listen(second, f->address, NULL), CW_FAILED, "already in use");
    cw_rpc_server_free(second);

    char *address = cw_strdup(f->address);
    stop(f);
    char *message = cw_format("cannot reach %s: Connection refused", address);
    assert_fails(run(address, "/t/Twice", "", ""), CW_UNAVAILABLE, message);
    free(message);
    free(address);

    const char *bad[] = {"", "7460", "a:", "a:65536", "a:1x", "http://a:1", "::1:80", "unix:"};
    for (size_t i = 0; i < CW_COUNT(bad); i++)
        assert_fails(cw_address_check(bad[i]), CW_USAGE, "expected HOST:PORT");
    assert_ok(cw_address_check("[::1]:80"));
    assert_true(cw_address_is_local("[::1]:80"));
    assert_false(cw_address_is_local("0.0.0.0:80"));
}

TEST(many_streams_are_open_at_once)
{
    fixture *f = start();
    cw_call *calls[MAX_CALLS];
    for (size_t i = 0; i < CW_COUNT(calls); i++)
        calls[i] = connect_to(f, "/t/Echo");
    for (size_t n = 0; n < 3 * CW_COUNT(calls); n++)
        cw_call_send(calls[n % CW_COUNT(calls)], &n, sizeof n);
    for (size_t n = 0; n < 3 * CW_COUNT(calls); n++)
        expect_reply(calls[n % CW_COUNT(calls)], &n, sizeof n);
    for (size_t i = 0; i < CW_COUNT(calls); i++) {
        cw_call_end_sending(calls[i]);
        assert_ok(outcome(calls[i]));
    }
    stop(f);
}

TEST(replies_keep_the_order_of_requests_until_an_error)
{
    fixture *f = start();
    cw_call *call = connect_to(f, "/t/Hold");
    for (int i = 0; i < 4; i++)
        cw_call_send(call, "", 0);
    WAIT_FOR((let_bytes_move(call), f->held_count == 4));
    cw_rpc_answer(f->held[1], "1", 1, NULL);
    cw_rpc_answer(f->held[3], "3", 1, NULL);
    cw_rpc_answer(f->held[0], "0", 1, NULL);
    expect_reply(call, "0", 1);
    expect_reply(call, "1", 1);
    cw_rpc_answer(f->held[2], NULL, 0, &(cw_error){CW_UNAVAILABLE, "disk full"});
    assert_int_equal(cw_call_next(call, SOON, NULL), CW_CALL_ENDED);
    assert_fails(outcome(call), CW_UNAVAILABLE, "disk full");
    stop(f);
}

TEST(streams_are_not_read_past_their_budgets)
{
    static const char request[100 * KIB];
    fixture *f = start();
    cw_call *calls[3];
    /* 256 KiB are passed by a stream's third request, and 600 KiB by the sixth of all. A
     * stream that is owed nothing still gets one in. */
    const size_t held_after[] = {3, 6, 7};
    for (size_t i = 0; i < CW_COUNT(calls); i++) {
        calls[i] = connect_to(f, "/t/Hold");
        for (int n = 0; n < 5; n++)
            cw_call_send(calls[i], request, sizeof request);
        cw_call_end_sending(calls[i]);
        WAIT_FOR((let_bytes_move(calls[i]), f->held_count >= held_after[i]));
        for (int n = 0; n < 10; n++)
            let_bytes_move(calls[i]);
        assert_int_equal(f->held_count, held_after[i]);
    }
    cw_array reply = {0};
    for (size_t answered = 0, turn = 0; answered < 15; turn++) {
        (void)cw_call_next(calls[turn % 3], cw_monotonic_ns() + CW_MILLISECOND, &reply);
        if (answered < f->held_count)
            cw_rpc_answer(f->held[answered++], "", 0, NULL);
        assert_true(turn < 30000);
    }
    cw_array_free(&reply);
    for (size_t i = 0; i < CW_COUNT(calls); i++)
        assert_ok(outcome(calls[i]));
    stop(f);
}

TEST(calls_past_the_limit_are_turned_away)
{
    fixture *f = start();
    cw_call *calls[MAX_CALLS];
    for (size_t i = 0; i < CW_COUNT(calls); i++)
        calls[i] = connect_to(f, "/t/Echo");
    assert_fails(run(f->address, "/t/Echo", "a", "a"), CW_UNAVAILABLE, "limit of 200 open calls");
    for (size_t i = 0; i < CW_COUNT(calls); i++)
        cw_call_close(calls[i]);
    stop(f);
}

TEST(a_request_past_the_limit_ends_only_its_stream)
{
    fixture *f = start();
    cw_call *call = connect_to(f, "/t/Echo");
    char *request = cw_alloc(4 * KIB * KIB + 1);
    cw_call_send(call, request, 4 * KIB * KIB + 1);
    free(request);
    assert_fails(outcome(call), CW_FULL, "larger than max");
    assert_ok(run(f->address, "/t/Echo", "a", "a"));
    stop(f);
}

static cw_call *start_flood(fixture *f)
{
    cw_call *call = connect_to(f, "/t/Flood");
    cw_call_send(call, "", 0);
    WAIT_FOR(f->flooded > 0);
    return call;
}

TEST(a_client_that_does_not_read_holds_the_handler_back)
{
    fixture *f = start();
    cw_call *flood = start_flood(f);

    /* The one worker is busy, so of two more calls one waits and one is turned away. */
    cw_call *late;
    assert_ok(cw_call_open(f->address, "/t/Twice", cw_monotonic_ns() + CW_SECOND / 2, &late));
    cw_call_send(late, "", 0);
    assert_fails(outcome(late), CW_UNAVAILABLE, "did not answer in time");
    assert_fails(run(f->address, "/t/Twice", "", ""), CW_UNAVAILABLE, "too many calls");

    assert_true(f->flooded < FLOOD_REPLIES / 4);
    cw_call_close(flood);
    WAIT_FOR(f->floods_ended == 1);
    assert_true(f->flooded < FLOOD_REPLIES);
    stop(f);
}

TEST(a_client_that_never_reads_loses_its_worker)
{
    fixture *f = start_at("127.0.0.1:0", 50 * CW_MILLISECOND);
    cw_call *flood = start_flood(f);
    WAIT_FOR(f->floods_ended == 1);
    assert_fails(outcome(flood), CW_UNAVAILABLE, "lost 127.0.0.1");
    stop(f);
}

TEST(draining_ends_streams_and_lets_handlers_finish)
{
    fixture *f = start();
    cw_call *stream = connect_to(f, "/t/Echo");
    cw_call *flood = start_flood(f);
    cw_rpc_server_drain(f->server, 0);
    assert_fails(outcome(stream), CW_UNAVAILABLE, "the server is stopping");
    assert_ok(outcome(flood));
    assert_int_equal(f->flooded, FLOOD_REPLIES);
    stop(f);
}

TEST(freeing_the_server_cancels_what_is_left)
{
    fixture *f = start();
    cw_call *flood = start_flood(f);
    stop(f);
    assert_fails(outcome(flood), CW_UNAVAILABLE, "lost 127.0.0.1");
}

int main(void)
{
    setenv("https_proxy", "http://127.0.0.1:1", 1);
    unsetenv("no_proxy");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_stream_back_whatever_the_proxy_variables_say),
        cmocka_unit_test(a_socket_may_have_a_long_and_odd_path),
        cmocka_unit_test(errors_keep_their_code_and_message),
        cmocka_unit_test(bad_and_busy_addresses_are_explained),
        cmocka_unit_test(many_streams_are_open_at_once),
        cmocka_unit_test(replies_keep_the_order_of_requests_until_an_error),
        cmocka_unit_test(streams_are_not_read_past_their_budgets),
        cmocka_unit_test(calls_past_the_limit_are_turned_away),
        cmocka_unit_test(a_request_past_the_limit_ends_only_its_stream),
        cmocka_unit_test(a_client_that_does_not_read_holds_the_handler_back),
        cmocka_unit_test(a_client_that_never_reads_loses_its_worker),
        cmocka_unit_test(draining_ends_streams_and_lets_handlers_finish),
        cmocka_unit_test(freeing_the_server_cancels_what_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
