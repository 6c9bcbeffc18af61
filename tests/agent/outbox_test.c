#include <stdlib.h>

#include "agent/outbox.h"
#include "tests/agent/ledger.h"

#define NEVER_NS (3600 * CW_SECOND)

static const cw_uplink_source source = {.id = 1, .job = "job", .origin = CW_ORIGIN_API};

typedef struct {
    ledger *ledger;
    cw_agent_options options;
    cw_outbox *outbox;
    size_t op_count;
} fixture;

static fixture open_fixture(uint64_t spool_size)
{
    fixture f = {.ledger = ledger_new()};
    f.options = (cw_agent_options){
        .server = f.ledger->address, .spool = scratch_folder(), .spool_size = spool_size};
    assert_ok(cw_outbox_open(&f.options, &f.outbox));
    return f;
}

static uint64_t add_unflushed_ops(fixture *f, size_t count)
{
    cw_records records = {0};
    cw_uplink_range range = {f->op_count, f->op_count + count};
    ledger_make_ops(&records, range.first, range.end, 8);
    uint64_t receipt =
        cw_outbox_add(f->outbox, &(cw_uplink_batch){&source, &range, 1, &records, 0});
    cw_records_free(&records);
    f->op_count += count;
    return receipt;
}

static uint64_t add_ops(fixture *f, size_t count)
{
    uint64_t receipt = add_unflushed_ops(f, count);
    cw_outbox_flush(f->outbox);
    return receipt;
}

static void turn(fixture *f)
{
    cw_outbox_hurry(f->outbox);
    cw_outbox_run(f->outbox, cw_monotonic_ns() + CW_MILLISECOND);
}

static void deliver_and_close(fixture *f)
{
    f->ledger->mood = LEDGER_ACKS;
    if (!f->ledger->server)
        ledger_start(f->ledger);
    WAIT_FOR((turn(f), cw_outbox_is_empty(f->outbox)));
    ledger_assert_ops(f->ledger, f->op_count);
    cw_outbox_close(f->outbox);
    ledger_free(f->ledger);
    free((char *)f->options.spool);
}

TEST(what_was_sent_is_safe_only_once_acknowledged_or_spooled)
{
    fixture f = open_fixture(0);
    ledger_start(f.ledger);
    uint64_t receipt = add_ops(&f, 10);
    WAIT_FOR((turn(&f), cw_outbox_is_safe(f.outbox, receipt)));
    assert_int_equal(f.ledger->ops, 10);

    f.ledger->mood = LEDGER_STAYS_SILENT;
    receipt = add_ops(&f, 10);
    WAIT_FOR((turn(&f), f.ledger->ops == 20));
    cw_outbox_spill(f.outbox, NEVER_NS);
    assert_false(cw_outbox_is_safe(f.outbox, receipt));
    assert_int_equal(cw_outbox_spooled_bytes(f.outbox), 0);
    cw_outbox_spill(f.outbox, 0);
    assert_true(cw_outbox_is_safe(f.outbox, receipt));
    assert_true(cw_outbox_spooled_bytes(f.outbox) > 0);
    ledger_stop(f.ledger);
    deliver_and_close(&f);
}

TEST(live_state_passes_a_backlog)
{
    fixture f = open_fixture(0);
    for (int i = 0; i < 40; i++)
        add_ops(&f, 1);
    cw_outbox_spill(f.outbox, 0);
    assert_false(cw_outbox_takes_live(f.outbox, source.job));
    f.ledger->mood = LEDGER_STAYS_SILENT;
    ledger_start(f.ledger);
    WAIT_FOR((turn(&f), f.ledger->ops > 0));

    assert_true(cw_outbox_takes_live(f.outbox, source.job));
    cw_records none = {0};
    cw_outbox_add_live(f.outbox, &(cw_uplink_batch){&source, NULL, 0, &none, 1});
    cw_outbox_send_live(f.outbox);
    assert_false(cw_outbox_takes_live(f.outbox, source.job));
    WAIT_FOR((turn(&f), f.ledger->snapshots == 1));
    assert_true(f.ledger->ops < 40);
    ledger_stop(f.ledger);
    deliver_and_close(&f);
}

TEST(live_state_shares_a_request_and_is_not_sent_again)
{
    fixture f = open_fixture(0);
    f.ledger->mood = LEDGER_STAYS_SILENT;
    ledger_start(f.ledger);
    WAIT_FOR((turn(&f), cw_outbox_takes_live(f.outbox, source.job)));
    add_unflushed_ops(&f, 10);
    cw_records none = {0};
    cw_outbox_add_live(f.outbox, &(cw_uplink_batch){&source, NULL, 0, &none, 1});
    cw_outbox_send_live(f.outbox);
    cw_outbox_flush(f.outbox);
    WAIT_FOR((turn(&f), f.ledger->snapshots == 1 && f.ledger->ops == 10));
    assert_int_equal(f.ledger->requests - f.ledger->statuses, 1);

    cw_outbox_spill(f.outbox, 0);
    ledger_stop(f.ledger);
    f.ledger->mood = LEDGER_ACKS;
    ledger_start(f.ledger);
    WAIT_FOR((turn(&f), cw_outbox_is_empty(f.outbox)));
    assert_int_equal(f.ledger->snapshots, 1);
    deliver_and_close(&f);
}

TEST(a_full_spool_stops_the_intake)
{
    fixture f = open_fixture(1000000);
    uint64_t first = add_ops(&f, 4000), last = first;
    while (cw_outbox_spill(f.outbox, 0), cw_outbox_has_room(f.outbox, source.job)) {
        last = add_ops(&f, 4000);
        assert_true(f.op_count < 200000);
    }
    assert_in_range(cw_outbox_spooled_bytes(f.outbox), 500000, 1000000);
    assert_true(cw_outbox_is_safe(f.outbox, first));
    assert_false(cw_outbox_is_safe(f.outbox, last));
    deliver_and_close(&f);
}

TEST(a_flood_takes_neither_the_room_nor_the_turn_of_another_job)
{
    fixture f = open_fixture(1000000);
    while (cw_outbox_spill(f.outbox, 0), cw_outbox_has_room(f.outbox, source.job))
        add_ops(&f, 4000);
    cw_uplink_source quiet = {.id = 2, .job = "quiet", .origin = CW_ORIGIN_API};
    assert_true(cw_outbox_has_room(f.outbox, quiet.job));
    cw_records records = {0};
    ledger_make_ops(&records, 0, 5, 8);
    CW_EACH (cw_op, op, &records.of[CW_OP])
        op->position = CW_NULL; /* So that the ledger counts them apart. */
    uint64_t receipt = cw_outbox_add(f.outbox, &(cw_uplink_batch){&quiet, .records = &records});
    cw_records_free(&records);
    cw_outbox_flush(f.outbox);
    cw_outbox_spill(f.outbox, 0);
    assert_true(cw_outbox_is_safe(f.outbox, receipt));

    f.ledger->mood = LEDGER_STAYS_SILENT;
    ledger_start(f.ledger);
    WAIT_FOR((turn(&f), f.ledger->loose_ops == 5));
    assert_true(f.ledger->ops < f.op_count / 2);
    ledger_stop(f.ledger);
    deliver_and_close(&f);
}

TEST(a_refused_request_does_not_block_the_queue)
{
    fixture f = open_fixture(0);
    f.ledger->mood = LEDGER_REFUSES;
    ledger_start(f.ledger);
    uint64_t receipt = add_ops(&f, 1);
    WAIT_FOR((turn(&f), cw_outbox_is_safe(f.outbox, receipt)));
    assert_int_equal(f.ledger->requests - f.ledger->statuses, 1);
    deliver_and_close(&f);
}

/* As an agent that crashes: it goes on from what was safe, like a ring from its tail. */
static void crash(fixture *f, size_t safe_count)
{
    cw_outbox_close(f->outbox);
    assert_ok(cw_outbox_open(&f->options, &f->outbox));
    f->op_count = safe_count;
}

TEST(no_mix_of_faults_loses_or_reorders_anything)
{
    fixture f = open_fixture(20000);
    ledger_start(f.ledger);
    uint64_t seed = 11, receipt = 0;
    size_t safe_count = 0;
    for (int i = 0; i < 600; i++) {
        uint64_t choice = random_below(&seed, 100);
        if (choice < 30) {
            receipt = add_ops(&f, 10);
        } else if (choice < 45) {
            cw_outbox_spill(f.outbox, 0);
        } else if (choice < 52) {
            f.ledger->mood = choice % 2 ? LEDGER_ACKS : LEDGER_LOSES_ACKS;
        } else if (choice < 54) {
            ledger_stop(f.ledger);
            ledger_start(f.ledger);
        } else if (choice < 56) {
            crash(&f, safe_count);
            receipt = 0;
        } else {
            turn(&f);
        }
        if (cw_outbox_is_safe(f.outbox, receipt))
            safe_count = f.op_count;
    }
    add_ops(&f, 2000); /* Past anything that was sent before a crash. */
    deliver_and_close(&f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_was_sent_is_safe_only_once_acknowledged_or_spooled),
        cmocka_unit_test(live_state_passes_a_backlog),
        cmocka_unit_test(live_state_shares_a_request_and_is_not_sent_again),
        cmocka_unit_test(a_full_spool_stops_the_intake),
        cmocka_unit_test(a_flood_takes_neither_the_room_nor_the_turn_of_another_job),
        cmocka_unit_test(a_refused_request_does_not_block_the_queue),
        cmocka_unit_test(no_mix_of_faults_loses_or_reorders_anything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
