#include <stdlib.h>

#include "agent/uplink.h"
#include "common/memory.h"
#include "tests/agent/ledger.h"

static const cw_uplink_source source = {.id = 1, .job = "job", .origin = CW_ORIGIN_FILE};

static cw_uplink *connect_to(ledger *l, int64_t patience_ns)
{
    cw_uplink *uplink;
    ledger_start(l);
    assert_ok(cw_uplink_open(
        &(cw_uplink_options){.address = l->address, .patience_ns = patience_ns}, &uplink));
    return uplink;
}

/* Frees the records. */
static cw_error *send_records(cw_uplink *uplink, cw_records *records, size_t first, size_t end)
{
    cw_error *error = cw_uplink_send(
        uplink, &(cw_uplink_batch){&source, &(cw_uplink_range){first, end}, 1, records, 0});
    cw_records_free(records);
    return error;
}

static cw_error *send_ops(cw_uplink *uplink, size_t first, size_t end, size_t noise)
{
    cw_records records = {0};
    ledger_make_ops(&records, first, end, noise);
    return send_records(uplink, &records, first, end);
}

static void finish(cw_uplink *uplink, ledger *l, size_t op_count)
{
    assert_ok(cw_uplink_finish(uplink));
    ledger_assert_ops(l, op_count);
    assert_true(l->largest_request <= 4 << 20);
    cw_uplink_close(uplink);
    ledger_free(l);
}

TEST(small_batches_share_a_request)
{
    ledger *l = ledger_new();
    cw_uplink *uplink = connect_to(l, 0);
    for (size_t i = 0; i < 100; i++)
        assert_ok(send_ops(uplink, i, i + 1, 0));
    assert_ok(cw_uplink_finish(uplink));
    assert_int_equal(l->requests, 1);
    finish(uplink, l, 100);
}

TEST(batches_past_a_limit_are_split)
{
    ledger *l = ledger_new();
    cw_uplink *uplink = connect_to(l, 0);
    assert_ok(send_ops(uplink, 0, 150000, 0));      /* Too many records. */
    assert_ok(send_ops(uplink, 150000, 215000, 8)); /* Too many bytes. */

    cw_records records = {0}; /* Too much text, which compresses to almost nothing. */
    ledger_make_ops(&records, 215000, 219200, 0);
    CW_EACH (cw_op, op, &records.of[CW_OP]) {
        char *name = cw_format("%016384ld", (long)op->seq);
        op->name = cw_symbols_add(&records.symbols, name);
        free(name);
    }
    assert_ok(send_records(uplink, &records, 215000, 219200));

    cw_array ranges = {0}; /* Too many ranges, and no record. */
    for (uint64_t i = 219200; i < 700000; i++)
        *CW_PUSH(&ranges, cw_uplink_range) = (cw_uplink_range){i, i + 1};
    assert_ok(cw_uplink_send(uplink,
                             &(cw_uplink_batch){&source, ranges.items, ranges.count, &records, 0}));
    cw_array_free(&ranges);
    assert_ok(cw_uplink_finish(uplink));
    assert_int_equal(l->next_position, 700000);
    finish(uplink, l, 219200);
}

TEST(records_that_positions_cannot_split_go_ahead_without_them)
{
    ledger *l = ledger_new();
    cw_uplink *uplink = connect_to(l, 0);
    cw_records records = {0};
    ledger_make_ops(&records, 0, 100010, 0);
    CW_EACH (cw_op, op, &records.of[CW_OP])
        op->position = op->seq < 10 ? CW_NULL : 0;
    assert_ok(send_records(uplink, &records, 0, 1));
    assert_ok(cw_uplink_finish(uplink));
    assert_int_equal(l->loose_ops + l->ops, 100010);
    assert_int_equal(l->next_position, 1);
    assert_int_equal(l->faults, 0);
    cw_uplink_close(uplink);
    ledger_free(l);
}

TEST(a_snapshot_past_the_limit_keeps_its_heartbeat)
{
    ledger *l = ledger_new();
    cw_uplink *uplink = connect_to(l, 0);
    cw_records records = {0};
    ledger_make_ops(&records, 0, 70000, 0);
    ((cw_progress *)cw_records_add(&records, CW_PROGRESS))->liveness = CW_EXITED;
    assert_ok(cw_uplink_send(uplink, &(cw_uplink_batch){&source, NULL, 0, &records, 5}));
    cw_records_free(&records);
    assert_ok(cw_uplink_finish(uplink));
    assert_int_equal(l->snapshots, 1);
    assert_int_equal(l->liveness, CW_EXITED);
    finish(uplink, l, 0);
}

TEST(lost_acknowledgements_and_restarts_lose_nothing)
{
    ledger *l = ledger_new();
    cw_uplink *uplink = connect_to(l, 0);
    for (size_t i = 0; i < 12; i++) {
        l->mood = i < 6 ? LEDGER_LOSES_ACKS : LEDGER_ACKS;
        assert_ok(send_ops(uplink, i * 100, (i + 1) * 100, 1));
        assert_ok(i % 2 ? cw_uplink_finish(uplink) : cw_uplink_flush(uplink));
        if (i == 8) {
            ledger_stop(l);
            ledger_start(l);
        }
    }
    assert_true(l->requests > 12);
    finish(uplink, l, 1200);
}

TEST(an_aggregator_that_was_never_there_fails_at_once)
{
    ledger *l = ledger_new();
    cw_uplink *uplink;
    cw_uplink_options options = {.address = l->address, .patience_ns = 3600 * CW_SECOND};
    assert_fails(cw_uplink_open(&options, &uplink), CW_UNAVAILABLE, "cannot reach unix:");
    ledger_free(l);
}

static cw_error *take_over(void *context)
{
    ledger *l = context;
    if (!l->server)
        ledger_start(l);
    return NULL;
}

TEST(the_caller_may_take_over_before_a_reconnect)
{
    ledger *l = ledger_new();
    cw_uplink *uplink;
    assert_ok(cw_uplink_open(
        &(cw_uplink_options){l->address, .before_reconnect = take_over, .context = l}, &uplink));
    ledger_stop(l);
    assert_ok(send_ops(uplink, 0, 10, 0));
    finish(uplink, l, 10);
}

static void expect_failure(ledger_mood mood, cw_code code, const char *words)
{
    ledger *l = ledger_new();
    cw_uplink *uplink = connect_to(l, CW_SECOND);
    l->mood = mood;
    cw_error *error = NULL;
    for (size_t i = 0; i < 100 && !error; i++) {
        assert_ok(send_ops(uplink, i, i + 1, 0));
        error = cw_uplink_flush(uplink);
    }
    assert_fails(error, code, words);
    if (mood == LEDGER_STAYS_SILENT)
        assert_int_equal(l->requests, 16); /* The window. */
    cw_uplink_close(uplink);
    ledger_free(l);
}

TEST(refusal_failure_and_silence_end_with_their_cause)
{
    expect_failure(LEDGER_REFUSES, CW_CORRUPT, "refused data: not today");
    expect_failure(LEDGER_FAILS, CW_UNAVAILABLE, "the disk is full (tried for 1 s)");
    expect_failure(LEDGER_STAYS_SILENT, CW_UNAVAILABLE, "has not answered for 1 s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_batches_share_a_request),
        cmocka_unit_test(batches_past_a_limit_are_split),
        cmocka_unit_test(records_that_positions_cannot_split_go_ahead_without_them),
        cmocka_unit_test(a_snapshot_past_the_limit_keeps_its_heartbeat),
        cmocka_unit_test(lost_acknowledgements_and_restarts_lose_nothing),
        cmocka_unit_test(an_aggregator_that_was_never_there_fails_at_once),
        cmocka_unit_test(the_caller_may_take_over_before_a_reconnect),
        cmocka_unit_test(refusal_failure_and_silence_end_with_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
