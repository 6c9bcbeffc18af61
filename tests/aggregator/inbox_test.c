#include <stdlib.h>

#include "agent/packer.h"
#include "aggregator/ingest/inbox.h"
#include "tests/support.h"

/* Its context is `name`, by which take() reports it. */
static void add_from(cw_inbox *inbox, cw_uplink_source source, uint64_t snapshot, const char *name)
{
    cw_packer packer = {0};
    cw_records none = {0};
    cw_packer_add(&packer,
                  &(cw_uplink_batch){.source = &source, .records = &none, .snapshot = snapshot});
    cw_packed request;
    assert_true(cw_packer_take(&packer, true, &request));
    cw_inbox_add(inbox, request.bytes.items, request.bytes.count, NULL, (void *)name);
    cw_array_free(&request.bytes);
    cw_packer_free(&packer);
}

static void add(cw_inbox *inbox, const char *job, uint64_t snapshot, const char *name)
{
    add_from(inbox, (cw_uplink_source){.id = 1, .job = job}, snapshot, name);
}

/* Takes all that it can, charges each with `load`, and checks their names. */
static void take(cw_inbox *inbox, int64_t entry, int64_t load, const char *names)
{
    cw_array taken = {0};
    for (cw_submission *each; (each = cw_inbox_take(inbox, false)); free(each)) {
        cw_array_append_text(&taken, each->context);
        each->load = load;
        cw_inbox_charge(inbox, each, entry, entry * 100);
    }
    cw_array_append(&taken, "", 1);
    assert_string_equal(taken.items, names);
    cw_array_free(&taken);
}

TEST(jobs_take_turns_and_each_keeps_its_order)
{
    cw_inbox inbox;
    cw_inbox_init(&inbox);
    add(&inbox, "flood", 0, "1");
    add(&inbox, "flood", 0, "2");
    add(&inbox, "flood", 0, "3");
    add(&inbox, "quiet", 0, "a");
    add(&inbox, "quiet", 0, "b");
    take(&inbox, 0, 1, "1a2b3");
    cw_inbox_free(&inbox);
}

TEST(a_job_past_its_budget_waits_alone_until_that_is_filed)
{
    cw_inbox inbox;
    cw_inbox_init(&inbox);
    add(&inbox, "flood", 0, "1");
    add(&inbox, "flood", 0, "2");
    take(&inbox, 7, CW_JOB_BUDGET, "1");
    add(&inbox, "quiet", 0, "a");
    take(&inbox, 8, 1, "a");
    add(&inbox, "flood", 1, "snapshot");
    take(&inbox, 9, 1, "snapshot");

    cw_vitals vitals = {0};
    cw_inbox_retire(&inbox, 7);
    cw_inbox_measure(&inbox, 1000, &vitals);
    assert_int_equal(vitals.jobs_held_back, 1);
    assert_int_equal(vitals.requests_queued, 1);
    assert_int_equal(vitals.analysis_lag_ns, 300);
    take(&inbox, 10, 1, "");

    cw_inbox_retire(&inbox, 8);
    take(&inbox, 10, 1, "2");
    cw_inbox_retire(&inbox, 11);
    assert_int_equal(inbox.queues.items.count + inbox.charges.count, 0);
    cw_inbox_free(&inbox);
}

TEST(a_large_job_has_a_larger_budget_and_never_the_whole_log)
{
    static const int64_t cases[][2] = {{4096, INT64_C(4096) * CW_RANK_BUDGET},
                                       {CW_MAX_RANKS, CW_LOG_BUDGET / 2}};
    for (size_t i = 0; i < 2; i++) {
        cw_inbox inbox;
        cw_inbox_init(&inbox);
        cw_uplink_source source = {.id = 1, .job = "large", .world_size = (uint32_t)cases[i][0]};
        add_from(&inbox, source, 0, "1");
        add_from(&inbox, source, 0, "2");
        add_from(&inbox, source, 0, "3");
        take(&inbox, 0, cases[i][1] / 2, "12");
        cw_inbox_retire(&inbox, 1);
        take(&inbox, 1, 1, "3");
        cw_inbox_free(&inbox);
    }
}

TEST(the_log_is_bounded_however_many_jobs_there_are)
{
    cw_inbox inbox;
    cw_inbox_init(&inbox);
    add(&inbox, "first", 0, "1");
    take(&inbox, 0, CW_LOG_BUDGET, "1");
    add(&inbox, "second", 0, "2");
    take(&inbox, 1, 1, "");
    cw_inbox_retire(&inbox, 1);
    take(&inbox, 1, 1, "2");
    cw_inbox_free(&inbox);
}

TEST(what_was_not_written_holds_nobody_back)
{
    cw_inbox inbox;
    cw_inbox_init(&inbox);
    add(&inbox, "job", 0, "1");
    add(&inbox, "job", 0, "2");
    take(&inbox, 3, CW_JOB_BUDGET, "1");
    cw_inbox_revoke(&inbox, 4);
    take(&inbox, 4, 1, "");
    cw_inbox_revoke(&inbox, 3);
    take(&inbox, 3, 1, "2");
    cw_inbox_free(&inbox);
}

TEST(any_bytes_find_a_queue)
{
    cw_inbox inbox;
    cw_inbox_init(&inbox);
    uint64_t seed = 5;
    for (int i = 0; i < 20000; i++) {
        size_t size = random_below(&seed, 12);
        uint8_t *bytes = malloc(size + 1);
        for (size_t at = 0; at < size; at++)
            bytes[at] = (uint8_t)random_below(&seed, i % 2 ? 256 : 20);
        cw_inbox_add(&inbox, bytes, size, NULL, "x");
        free(bytes);
        take(&inbox, 0, 0, "x");
        cw_inbox_retire(&inbox, 1);
    }
    cw_inbox_free(&inbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_take_turns_and_each_keeps_its_order),
        cmocka_unit_test(a_job_past_its_budget_waits_alone_until_that_is_filed),
        cmocka_unit_test(a_large_job_has_a_larger_budget_and_never_the_whole_log),
        cmocka_unit_test(the_log_is_bounded_however_many_jobs_there_are),
        cmocka_unit_test(what_was_not_written_holds_nobody_back),
        cmocka_unit_test(any_bytes_find_a_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
