/* Ranks that have died, stopped or left. */
#include "tests/aggregator/analysis/stalled_job.h"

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

/* As in recursive doubling, between the two rounds. */
TEST(a_rank_that_was_stopped_when_it_had_served_some_members_is_named_alone)
{
    stalled_job job;
    job_start(&job, 4);
    for (int64_t rank = 0; rank < 4; rank++) {
        (rank % 2 ? job_finished : job_pending)(&job, rank, "world", NEXT, 0);
        if (rank % 2)
            job_pending(&job, rank, "world", NEXT + 1, 10);
    }
    job_heartbeats(&job, LONG_MS, CW_ALIVE, 2);
    job_heartbeat(&job, 2, LONG_MS, CW_STOPPED)->gone_ns = job_time(2, 10);
    assert_verdict(&job, "hang: rank 2");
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

TEST(a_rank_that_fell_silent_and_one_that_never_came_are_both_named)
{
    for (int is_victim = 0; is_victim < 2; is_victim++) {
        stalled_job job;
        job_start(&job, 8);
        for (int64_t rank = 0; rank < 8; rank++) {
            if (rank != 3 && (rank != 6 || is_victim))
                job_pending(&job, rank, "world", NEXT, 0);
        }
        job_heartbeat(&job, 6, -1000, CW_NULL);
        job_heartbeat(&job, 6, 0, CW_NULL);
        job_heartbeats(&job, LONG_MS, CW_NULL, 6);
        assert_verdict(&job, is_victim ? "hang: rank 3" : "hang: ranks 3, 6");
        job_free(&job);
    }
}

TEST(the_evidence_shows_where_the_culprit_stands)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, 1);
    job_heartbeats(&job, LONG_MS, CW_ALIVE, 1);
    job_heartbeat(&job, 1, LONG_MS, CW_ALIVE)->stack =
        cw_symbols_add(&job.records.symbols, "load (data.py:7)\nstep (train.py:34)\n");
    assert_verdict(&job, "hang: rank 1");
    assert_evidence(&job, "Rank 1 stands in load (data.py:7), from step (train.py:34).");
    job_free(&job);
}

/* Rank 0 never comes, and each rank's heartbeats end after these many seconds. */
static void expect_of_silences(const int64_t ends[static 8], const char *verdict)
{
    stalled_job job;
    job_start(&job, 8);
    job_wait_in_world(&job, 0);
    for (int64_t rank = 0; rank < 8; rank++) {
        job_heartbeat(&job, rank, (ends[rank] - 1) * 1000, CW_NULL);
        job_heartbeat(&job, rank, ends[rank] * 1000, CW_NULL);
    }
    assert_verdict(&job, verdict);
    job_free(&job);
}

TEST(ranks_that_fall_silent_one_after_another_were_evicted)
{
    expect_of_silences((int64_t[]){0, 3, 6, 9, 12, 15, 18, 20}, "none");
    expect_of_silences((int64_t[]){0, 9, 18, 27, 36, 45, 54, 63}, "none");
    expect_of_silences((int64_t[]){0, 0, 0, 0, 20, 20, 20, 20}, "none");
    expect_of_silences((int64_t[]){0, 20, 20, 20, 20, 20, 20, 20}, "dead_rank: rank 0");
    expect_of_silences((int64_t[]){0, 3, 3, 3, 40, 40, 40, 40}, "dead_rank: rank 0");
    expect_of_silences((int64_t[]){0, 3, 3, 3, 3, 3, 3, 200}, "dead_rank: rank 0");
}

/* All die at once, and the first `count` of them with `flags`. */
static void expect_of_endings(int64_t count, int64_t flags, const char *verdict)
{
    stalled_job job;
    job_start(&job, 4);
    for (int64_t rank = 0; rank < 4; rank++) {
        cw_progress *beat = job_heartbeat(&job, rank, 0, CW_DIED);
        beat->gone_ns = job_time(rank, 20);
        beat->flags = rank < count ? flags : CW_NULL;
    }
    assert_verdict(&job, verdict);
    job_free(&job);
}

TEST(where_times_cannot_tell_the_first_failure_the_way_of_dying_can)
{
    expect_of_endings(1, CW_ABORTED, "dead_rank: rank 0");
    expect_of_endings(1, CW_CRASHED, "dead_rank: rank 0");
    expect_of_endings(1, CW_CRASHED | CW_INSIDE_LIBRARY, "none");
    expect_of_endings(3, CW_ABORTED, "none");
}

/* The others wait for rank 3, and are gone after 50 ms, which is too soon for times to tell. */
static void expect_of_signals(const int64_t flags[4], int64_t alive_ms, const char *verdict)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, 3);
    for (int64_t rank = 0; rank < 4; rank++) {
        cw_progress *beat = job_heartbeat(&job, rank, rank == 3 ? alive_ms : 10, CW_DIED);
        beat->gone_ns = job_time(rank, rank == 3 ? alive_ms + 40 : 50);
        beat->flags = flags[rank];
    }
    assert_verdict(&job, verdict);
    job_free(&job);
}

TEST(a_rank_that_alone_is_killed_is_named_unless_it_stayed_on_after_the_others)
{
    const int64_t other = CW_NOT_KILLED, alone[] = {other, other, other, CW_KILLED};
    expect_of_signals(alone, 10, "dead_rank: rank 3");
    expect_of_signals(alone, 90, "none");
    expect_of_signals((int64_t[]){CW_KILLED, CW_KILLED, CW_KILLED, CW_KILLED}, 10, "none");
    expect_of_signals((int64_t[]){other, other, CW_NULL, CW_KILLED}, 10, "none");
    expect_of_signals((int64_t[]){other, other, other, other}, 10, "none");
}

TEST(an_abort_over_a_dead_peer_or_a_long_wait_is_not_the_first_failure)
{
    for (int is_dead = 0; is_dead < 2; is_dead++) {
        stalled_job job;
        job_start(&job, 4);
        job_wait_in_world(&job, 3);
        int64_t end_ms = is_dead ? 500 : 60000;
        job_heartbeat(&job, 3, is_dead ? 0 : end_ms + 1000, CW_DIED);
        job_heartbeat(&job, 2, end_ms + 1000, CW_DIED);
        job_heartbeat(&job, 1, end_ms + 1000, CW_DIED);
        cw_progress *beat = job_heartbeat(&job, 0, end_ms + 1000, CW_DIED);
        beat->flags = CW_ABORTED;
        beat->gone_ns = job_time(0, end_ms);
        assert_verdict(&job, is_dead ? "dead_rank: rank 3" : "hang: rank 3");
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
        cmocka_unit_test(a_rank_that_was_stopped_when_it_had_served_some_members_is_named_alone),
        cmocka_unit_test(a_debugger_on_a_victim_does_not_make_it_a_culprit),
        cmocka_unit_test(a_rank_in_a_call_that_is_not_recorded_is_named_only_if_no_other_is),
        cmocka_unit_test(silence_is_death_only_from_a_source_that_cannot_report_one),
        cmocka_unit_test(a_rank_that_is_seen_not_to_come_goes_before_one_that_is_not_seen),
        cmocka_unit_test(heartbeats_that_are_rare_have_not_ceased),
        cmocka_unit_test(a_rank_that_fell_silent_and_one_that_never_came_are_both_named),
        cmocka_unit_test(the_evidence_shows_where_the_culprit_stands),
        cmocka_unit_test(ranks_that_fall_silent_one_after_another_were_evicted),
        cmocka_unit_test(where_times_cannot_tell_the_first_failure_the_way_of_dying_can),
        cmocka_unit_test(a_rank_that_alone_is_killed_is_named_unless_it_stayed_on_after_the_others),
        cmocka_unit_test(an_abort_over_a_dead_peer_or_a_long_wait_is_not_the_first_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
