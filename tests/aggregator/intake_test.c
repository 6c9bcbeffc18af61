#include <stdlib.h>

#include "agent/packer.h"
#include "aggregator/ingest/intake.h"
#include "tests/support.h"

/* Its context is `name`, by which take() reports it. */
static void add(cw_intake *intake, const char *job, uint64_t snapshot, const char *name)
{
    cw_packer packer = {0};
    cw_records none = {0};
    cw_uplink_source source = {.id = 1, .job = job};
    cw_packer_add(&packer,
                  &(cw_uplink_batch){.source = &source, .records = &none, .snapshot = snapshot});
    cw_packed request;
    assert_true(cw_packer_take(&packer, true, &request));
    cw_intake_add(intake, request.bytes.items, request.bytes.count, NULL, (void *)name);
    cw_array_free(&request.bytes);
    cw_packer_free(&packer);
}

/* Takes a group, charges each of it with `load`, and checks their names. */
static void take(cw_intake *intake, size_t size, int64_t entry, int64_t load, const char *names)
{
    struct cw_submissions group = STAILQ_HEAD_INITIALIZER(group);
    cw_intake_take(intake, size, false, &group);
    cw_array taken = {0};
    for (cw_submission *each = STAILQ_FIRST(&group), *next; each; each = next) {
        next = STAILQ_NEXT(each, link);
        cw_array_append_text(&taken, each->context);
        each->load = load;
        cw_intake_charge(intake, each, entry, entry * 100);
        free(each);
    }
    cw_array_append(&taken, "", 1);
    assert_string_equal(taken.items, names);
    cw_array_free(&taken);
}

TEST(jobs_take_turns_and_each_keeps_its_order)
{
    cw_intake intake;
    cw_intake_init(&intake);
    add(&intake, "flood", 0, "1");
    add(&intake, "flood", 0, "2");
    add(&intake, "flood", 0, "3");
    add(&intake, "quiet", 0, "a");
    add(&intake, "quiet", 0, "b");
    take(&intake, SIZE_MAX, 0, 1, "1a2b3");
    cw_intake_free(&intake);
}

TEST(a_job_past_its_budget_waits_alone_until_that_is_filed)
{
    cw_intake intake;
    cw_intake_init(&intake);
    add(&intake, "flood", 0, "1");
    add(&intake, "flood", 0, "2");
    take(&intake, 1, 7, CW_JOB_BUDGET, "1");
    add(&intake, "quiet", 0, "a");
    take(&intake, SIZE_MAX, 8, 1, "a");
    add(&intake, "flood", 1, "snapshot");
    take(&intake, SIZE_MAX, 9, 1, "snapshot");

    cw_vitals vitals = {0};
    cw_intake_retire(&intake, 7);
    cw_intake_measure(&intake, 1000, &vitals);
    assert_int_equal(vitals.jobs_held_back, 1);
    assert_int_equal(vitals.requests_queued, 1);
    assert_int_equal(vitals.analysis_lag_ns, 300);
    take(&intake, SIZE_MAX, 10, 1, "");

    cw_intake_retire(&intake, 8);
    take(&intake, SIZE_MAX, 10, 1, "2");
    cw_intake_retire(&intake, 11);
    assert_int_equal(intake.queues.items.count + intake.charges.count, 0);
    cw_intake_free(&intake);
}

TEST(the_log_is_bounded_however_many_jobs_there_are)
{
    cw_intake intake;
    cw_intake_init(&intake);
    add(&intake, "first", 0, "1");
    take(&intake, 1, 0, CW_LOG_BUDGET, "1");
    add(&intake, "second", 0, "2");
    take(&intake, 1, 1, 1, "");
    cw_intake_retire(&intake, 1);
    take(&intake, 1, 1, 1, "2");
    cw_intake_free(&intake);
}

TEST(any_bytes_find_a_queue)
{
    cw_intake intake;
    cw_intake_init(&intake);
    uint64_t seed = 5;
    for (int i = 0; i < 20000; i++) {
        size_t size = random_below(&seed, 12);
        uint8_t *bytes = malloc(size + 1);
        for (size_t at = 0; at < size; at++)
            bytes[at] = (uint8_t)random_below(&seed, i % 2 ? 256 : 20);
        cw_intake_add(&intake, bytes, size, NULL, "x");
        free(bytes);
        take(&intake, SIZE_MAX, 0, 0, "x");
        cw_intake_retire(&intake, 1);
    }
    cw_intake_free(&intake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_take_turns_and_each_keeps_its_order),
        cmocka_unit_test(a_job_past_its_budget_waits_alone_until_that_is_filed),
        cmocka_unit_test(the_log_is_bounded_however_many_jobs_there_are),
        cmocka_unit_test(any_bytes_find_a_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
