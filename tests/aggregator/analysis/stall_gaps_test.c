/* Ranks whose records have gaps, and dumps, which have no times. */
#include "tests/aggregator/analysis/stalled_job.h"

static void lose_records(stalled_job *job, int64_t rank, int64_t by_ms)
{
    cw_lost *lost = cw_catalog_lost(&job->catalog, rank, 1, "ring full");
    lost->count = 1;
    lost->by_ns = by_ms == CW_NULL ? CW_NULL : job_time(rank, by_ms);
}

TEST(lost_records_are_no_guilt_unless_counters_vouch_for_the_rank)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, 1);
    job_heartbeats(&job, LONG_MS, CW_ALIVE, CW_NULL);
    lose_records(&job, 1, CW_NULL);
    assert_verdict(&job, "hang: nobody");
    assert_evidence(&job, "rank 1: records were lost");
    assert_int_equal(job.incident.facts.confidence, CW_LOW_CONFIDENCE);
    job_heartbeat(&job, 1, LONG_MS + 1, CW_ALIVE)->moved_ns = job_time(1, 0);
    assert_verdict(&job, "hang: rank 1");
    job_free(&job);
}

TEST(a_backlog_of_records_does_not_make_a_moving_rank_look_still)
{
    stalled_job job;
    job_start(&job, 4);
    job_message(&job, 0, "recv", 1, 0);
    for (int64_t rank = 0; rank < 4; rank++)
        job_heartbeat(&job, rank, LONG_MS, CW_ALIVE)->moved_ns = job_time(rank, LONG_MS - 10);
    assert_verdict(&job, "none");
    job_free(&job);
}

TEST(only_a_loss_since_the_ranks_last_call_can_hide_the_next)
{
    for (int64_t by_ms = -500; by_ms <= 500; by_ms += 1000) {
        stalled_job job;
        job_start(&job, 4);
        job_wait_in_world(&job, 1);
        job_heartbeats(&job, LONG_MS, CW_ALIVE, CW_NULL);
        lose_records(&job, 1, by_ms);
        assert_verdict(&job, by_ms < 0 ? "hang: rank 1" : "hang: nobody");
        job_free(&job);
    }
}

TEST(a_rank_that_went_on_from_a_call_that_may_be_lost_is_named_only_if_no_other_is)
{
    stalled_job job;
    job_start(&job, 4);
    job_group(&job, "own", 1, 1);
    job_finished(&job, 1, "own", 0, 50);
    lose_records(&job, 1, 10);
    job_pending(&job, 0, "world", NEXT, 0);
    job_pending(&job, 2, "world", NEXT, 0);
    job_heartbeats(&job, LONG_MS, CW_ALIVE, CW_NULL);
    assert_verdict(&job, "hang: rank 3");
    job_pending(&job, 3, "world", NEXT, 0);
    assert_verdict(&job, "hang: rank 1");
    assert_int_equal(job.incident.facts.confidence, CW_MEDIUM_CONFIDENCE);
    job_free(&job);
}

TEST(a_loss_explains_no_silence_that_follows_it)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, 1);
    job_heartbeat(&job, 1, -1000, CW_NULL);
    job_heartbeat(&job, 1, 0, CW_NULL);
    job_heartbeats(&job, LONG_MS, CW_NULL, 1);
    lose_records(&job, 1, 0);
    assert_verdict(&job, "dead_rank: rank 1");
    lose_records(&job, 1, LONG_MS);
    assert_verdict(&job, "hang: nobody");
    job_free(&job);
}

TEST(a_hole_in_one_group_does_not_date_a_rank_that_was_heard_of_later)
{
    stalled_job job;
    job_start(&job, 4);
    job_group(&job, "side", 0, 3);
    for (int64_t rank = 0; rank < 4; rank++) {
        for (int64_t seq = 0; seq < (rank == 2 ? 1 : 4); seq++)
            job_finished(&job, rank, "side", seq, -50 + seq * 10);
        job_pending(&job, rank, "world", NEXT, 0)->bytes = rank == 2 ? 64 : 32;
    }
    job_heartbeats(&job, LONG_MS, CW_NULL, CW_NULL);
    assert_verdict(&job, "mismatch: rank 2");
    job_free(&job);
}

TEST(a_last_call_without_an_end_is_no_stuck_device_unless_counters_say_so)
{
    stalled_job job;
    job_start(&job, 4);
    for (int64_t rank = 0; rank < 4; rank++)
        (rank == 2 ? job_pending : job_finished)(&job, rank, "world", NEXT, 0);
    job_heartbeats(&job, LONG_MS, CW_NULL, CW_NULL);
    assert_verdict(&job, "none");
    job_heartbeat(&job, 2, LONG_MS + 1, CW_ALIVE)->moved_ns = job_time(2, 0);
    assert_verdict(&job, "hang: rank 2");
    job_free(&job);
}

static void dump_all(stalled_job *job)
{
    for (int64_t rank = 0; rank < job->size; rank++)
        job_heartbeat(job, rank, 0, CW_NULL)->flags = CW_DUMPED;
}

TEST(dumps_need_no_threshold_and_must_be_of_one_moment)
{
    stalled_job job;
    job_start(&job, 4);
    dump_all(&job);
    assert_verdict(&job, "none");
    job_wait_in_world(&job, 1);
    assert_verdict(&job, "hang: rank 1");
    job_finished(&job, 0, "world", NEXT, 0);
    assert_verdict(&job, "none");
    job_free(&job);
}

static void dump_counts(stalled_job *job, int64_t rank, int64_t enqueued, int64_t completed)
{
    cw_progress *counts = job_heartbeat(job, rank, 0, CW_NULL);
    counts->flags = CW_DUMPED;
    counts->group = cw_symbol_of("world");
    counts->enqueued = enqueued;
    counts->completed = completed;
}

TEST(counters_show_dumps_of_different_moments_and_entries_that_did_not_fit)
{
    static const struct {
        int64_t enqueued, completed;
        const char *verdict;
    } cases[] = {{NEXT + 1, NEXT, "hang: rank 0"},
                 {NEXT + 1, NEXT - 1, "hang: nobody"},
                 {NEXT + 9, NEXT + 8, "none"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        stalled_job job;
        job_start(&job, 2);
        dump_all(&job);
        job_pending(&job, 0, "world", NEXT, 0);
        job_pending(&job, 0, "world", NEXT + 1, 0);
        dump_counts(&job, 0, NEXT + 1, NEXT - 1);
        job_pending(&job, 1, "world", cases[i].enqueued, 0);
        dump_counts(&job, 1, cases[i].enqueued, cases[i].completed);
        assert_verdict(&job, cases[i].verdict);
        job_free(&job);
    }
}

TEST(a_dump_from_before_a_group_was_first_used_is_of_another_moment)
{
    stalled_job job;
    job_start(&job, 2);
    job_group(&job, "pair", 0, 1);
    dump_all(&job);
    job_pending(&job, 0, "world", NEXT, 0);
    dump_counts(&job, 0, NEXT, NEXT - 1);
    assert_verdict(&job, "hang: rank 1");
    job_finished(&job, 1, "pair", 1, 5);
    assert_verdict(&job, "none");
    job_free(&job);
}

TEST(a_dump_shows_by_an_unnamed_count_that_its_rank_has_finished)
{
    for (int64_t count = 40; count <= 41; count++) {
        stalled_job job;
        job_start(&job, 2);
        job_group(&job, "pair", 0, 1);
        job_pending(&job, 0, "pair", 41, 0);
        dump_all(&job);
        cw_progress *unnamed = job_heartbeat(&job, 1, 0, CW_NULL);
        unnamed->flags = CW_DUMPED;
        unnamed->enqueued = unnamed->completed = count;
        assert_verdict(&job, count == 41 ? "hang: rank 0" : "hang: rank 1");
        job_free(&job);
    }
}

TEST(only_a_rooted_collective_can_have_finished_before_a_member_entered)
{
    for (int is_rooted = 0; is_rooted < 2; is_rooted++) {
        stalled_job job;
        job_start(&job, 3);
        dump_all(&job);
        dump_counts(&job, 0, NEXT, NEXT);
        cw_op *op = job_pending(&job, 1, "world", NEXT, 0);
        op->type = cw_symbols_add(&job.records.symbols, is_rooted ? "broadcast" : "all_reduce");
        dump_counts(&job, 1, NEXT, NEXT - 1);
        dump_counts(&job, 2, NEXT - 1, NEXT - 1);
        job_pending(&job, 0, "world", NEXT + 1, 0);
        assert_verdict(&job, is_rooted ? "hang: rank 2" : "none");
        job_free(&job);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_records_are_no_guilt_unless_counters_vouch_for_the_rank),
        cmocka_unit_test(a_backlog_of_records_does_not_make_a_moving_rank_look_still),
        cmocka_unit_test(only_a_loss_since_the_ranks_last_call_can_hide_the_next),
        cmocka_unit_test(
            a_rank_that_went_on_from_a_call_that_may_be_lost_is_named_only_if_no_other_is),
        cmocka_unit_test(a_loss_explains_no_silence_that_follows_it),
        cmocka_unit_test(a_hole_in_one_group_does_not_date_a_rank_that_was_heard_of_later),
        cmocka_unit_test(a_last_call_without_an_end_is_no_stuck_device_unless_counters_say_so),
        cmocka_unit_test(dumps_need_no_threshold_and_must_be_of_one_moment),
        cmocka_unit_test(counters_show_dumps_of_different_moments_and_entries_that_did_not_fit),
        cmocka_unit_test(a_dump_from_before_a_group_was_first_used_is_of_another_moment),
        cmocka_unit_test(a_dump_shows_by_an_unnamed_count_that_its_rank_has_finished),
        cmocka_unit_test(only_a_rooted_collective_can_have_finished_before_a_member_entered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
