/* Ranks that have died, stopped or left, and ranks of which too little is known. */
#include "tests/aggregator/analysis/stalled_job.h"

static void lose_records(stalled_job *job, int64_t rank)
{
    cw_catalog_lost(&job->catalog, rank, 1, "ring full")->count = 1;
}

TEST(the_first_to_die_is_named_at_once_in_or_out_of_an_operation)
{
    for (int inside = 0; inside < 2; inside++) {
        stalled_job job;
        job_start(&job, 8);
        job_wait_in_world(&job, inside ? CW_NULL : 5);
        job_heartbeat(&job, 5, 0, CW_DIED);
        assert_verdict(&job, "none");
        job_heartbeats(&job, 200, CW_ALIVE, 5);
        assert_verdict(&job, "dead_rank: rank 5");
        job_heartbeats(&job, 1000, CW_DIED, 5);
        assert_verdict(&job, "dead_rank: rank 5");
        assert_int_equal(job.incident.facts.confidence, CW_HIGH_CONFIDENCE);
        job_free(&job);
    }
}

TEST(a_signal_to_all_blames_nobody_however_it_ripples)
{
    stalled_job job;
    job_start(&job, 8);
    job_wait_in_world(&job, 0);
    for (int64_t rank = 0; rank < 8; rank++)
        job_heartbeat(&job, rank, rank * 60, CW_DIED);
    assert_verdict(&job, "none");
    job_free(&job);
}

TEST(deaths_that_were_found_late_have_no_order)
{
    stalled_job job;
    job_start(&job, 8);
    job_wait_in_world(&job, 0);
    for (int64_t rank = 0; rank < 8; rank++)
        job_heartbeat(&job, rank, rank ? 2000 : -99, CW_DIED)->gone_ns = job_time(rank, LONG_MS);
    assert_verdict(&job, "none");
    job_free(&job);
}

TEST(a_preempted_host_is_reported_and_not_blamed)
{
    stalled_job job;
    job_start(&job, 12);
    for (int64_t rank = 0; rank < 12; rank++) {
        if (rank >= HOST_RANKS)
            job_pending(&job, rank, "world", NEXT, 0);
        job_heartbeat(&job, rank, rank < HOST_RANKS ? 0 : 10000,
                      rank < HOST_RANKS ? CW_DIED : CW_ALIVE);
    }
    job.patience.hang_after_ns = 2 * CW_SECOND;
    assert_verdict(&job, "none");
    for (int64_t rank = HOST_RANKS; rank < 12; rank++)
        job_heartbeat(&job, rank, 40000, CW_ALIVE);
    assert_verdict(&job, "dead_rank: nobody");
    job_free(&job);
}

TEST(ranks_that_end_one_by_one_without_a_goodbye_had_finished)
{
    stalled_job job;
    job_start(&job, 8);
    for (int64_t rank = 0; rank < 8; rank++)
        job_heartbeat(&job, rank, rank * 3000, CW_DIED);
    assert_verdict(&job, "none");
    job_free(&job);
}

TEST(a_victim_that_times_out_is_not_the_first_failure)
{
    stalled_job job;
    job_start(&job, 8);
    job_wait_in_world(&job, 3);
    job_heartbeat(&job, 6, 60000, CW_DIED);
    job_heartbeats(&job, 61000, CW_DIED, 6);
    assert_verdict(&job, "hang: rank 3");
    job_free(&job);
}

TEST(a_victim_that_aborts_on_a_mismatch_is_not_either)
{
    stalled_job job;
    job_start(&job, 4);
    for (int64_t rank = 0; rank < 4; rank++) {
        job_pending(&job, rank, "world", NEXT, 0)->bytes = rank == 3 ? 64 : 32;
        job_heartbeat(&job, rank, rank == 2 ? 1 : 1000, CW_DIED);
    }
    assert_verdict(&job, "mismatch: rank 3");
    job_free(&job);
}

TEST(a_rank_that_exits_early_is_no_hardware_fault)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, 1);
    job_heartbeat(&job, 1, 0, CW_EXITED);
    job_heartbeats(&job, LONG_MS, CW_ALIVE, 1);
    assert_verdict(&job, "hang: nobody");
    assert_evidence(&job, "Rank 1: exited");
    job_free(&job);
}

TEST(a_rank_that_was_stopped_inside_a_collective_is_named_unless_all_were)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, CW_NULL);
    job_heartbeats(&job, 30000, CW_ALIVE, 2);
    job_heartbeat(&job, 2, 30000, CW_STOPPED)->gone_ns = job_time(2, 10);
    assert_verdict(&job, "hang: rank 2");
    job_heartbeats(&job, LONG_MS, CW_STOPPED, CW_NULL);
    assert_verdict(&job, "none");
    job_free(&job);
}

TEST(a_debugger_on_a_victim_does_not_make_it_a_culprit)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, 1);
    job_heartbeats(&job, LONG_MS, CW_ALIVE, 2);
    job_heartbeat(&job, 2, LONG_MS, CW_STOPPED)->gone_ns = job_time(2, 60000);
    assert_verdict(&job, "hang: rank 1");
    job_free(&job);
}

TEST(a_rank_in_a_call_that_is_not_recorded_is_named_only_if_no_other_is)
{
    stalled_job job;
    job_start(&job, 4);
    job_pending(&job, 0, "world", NEXT, 0);
    job_pending(&job, 1, "world", NEXT, 0);
    job_heartbeats(&job, LONG_MS, CW_ALIVE, 2);
    job_heartbeat(&job, 2, LONG_MS, CW_ALIVE)->flags = CW_INSIDE_LIBRARY;
    assert_verdict(&job, "hang: rank 3");
    job_pending(&job, 3, "world", NEXT, 0);
    assert_verdict(&job, "hang: rank 2");
    job_free(&job);
}

TEST(silence_is_death_only_from_a_source_that_cannot_report_one)
{
    for (int states_liveness = 0; states_liveness < 2; states_liveness++) {
        int64_t liveness = states_liveness ? CW_ALIVE : CW_NULL;
        stalled_job job;
        job_start(&job, 4);
        job_wait_in_world(&job, 1);
        job_heartbeat(&job, 1, -1000, liveness);
        job_heartbeat(&job, 1, 0, liveness);
        job_heartbeats(&job, LONG_MS, liveness, 1);
        assert_verdict(&job, states_liveness ? "hang: nobody" : "dead_rank: rank 1");
        job_free(&job);
    }
}

TEST(a_rank_that_is_seen_not_to_come_goes_before_one_that_is_not_seen)
{
    stalled_job job;
    job_start(&job, 4);
    job_pending(&job, 0, "world", NEXT, 0);
    job_pending(&job, 1, "world", NEXT, 0);
    job_heartbeats(&job, LONG_MS, CW_NULL, 2);
    assert_verdict(&job, "hang: rank 3");
    assert_evidence(&job, "Nothing can be said of rank 2");
    job_free(&job);
}

TEST(heartbeats_that_are_rare_have_not_ceased)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, CW_NULL);
    for (int64_t rank = 0; rank < 4; rank++) {
        for (int64_t ms = rank * 19000; ms < LONG_MS; ms += 60000)
            job_heartbeat(&job, rank, ms, CW_NULL);
    }
    assert_verdict(&job, "hang: nobody");
    job_free(&job);
}

TEST(lost_records_are_no_guilt_unless_counters_vouch_for_the_rank)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, 1);
    job_heartbeats(&job, LONG_MS, CW_ALIVE, CW_NULL);
    lose_records(&job, 1);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_to_die_is_named_at_once_in_or_out_of_an_operation),
        cmocka_unit_test(a_signal_to_all_blames_nobody_however_it_ripples),
        cmocka_unit_test(deaths_that_were_found_late_have_no_order),
        cmocka_unit_test(a_preempted_host_is_reported_and_not_blamed),
        cmocka_unit_test(ranks_that_end_one_by_one_without_a_goodbye_had_finished),
        cmocka_unit_test(a_victim_that_times_out_is_not_the_first_failure),
        cmocka_unit_test(a_victim_that_aborts_on_a_mismatch_is_not_either),
        cmocka_unit_test(a_rank_that_exits_early_is_no_hardware_fault),
        cmocka_unit_test(a_rank_that_was_stopped_inside_a_collective_is_named_unless_all_were),
        cmocka_unit_test(a_debugger_on_a_victim_does_not_make_it_a_culprit),
        cmocka_unit_test(a_rank_in_a_call_that_is_not_recorded_is_named_only_if_no_other_is),
        cmocka_unit_test(silence_is_death_only_from_a_source_that_cannot_report_one),
        cmocka_unit_test(a_rank_that_is_seen_not_to_come_goes_before_one_that_is_not_seen),
        cmocka_unit_test(heartbeats_that_are_rare_have_not_ceased),
        cmocka_unit_test(lost_records_are_no_guilt_unless_counters_vouch_for_the_rank),
        cmocka_unit_test(a_backlog_of_records_does_not_make_a_moving_rank_look_still),
        cmocka_unit_test(dumps_need_no_threshold_and_must_be_of_one_moment),
        cmocka_unit_test(counters_show_dumps_of_different_moments_and_entries_that_did_not_fit),
        cmocka_unit_test(a_dump_from_before_a_group_was_first_used_is_of_another_moment),
        cmocka_unit_test(a_dump_shows_by_an_unnamed_count_that_its_rank_has_finished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
