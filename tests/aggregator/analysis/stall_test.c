/* Hangs, mismatches and deadlocks among ranks that are all alive. */
#include "tests/aggregator/analysis/stalled_job.h"

static void expect_after_long(stalled_job *job, const char *verdict)
{
    job_heartbeats(job, LONG_MS, CW_NULL, CW_NULL);
    assert_verdict(job, verdict);
}

static void set_type(stalled_job *job, cw_op *op, const char *type)
{
    op->type = cw_symbols_add(&job->records.symbols, type);
}

TEST(waits_are_followed_across_groups_and_messages_to_every_culprit)
{
    stalled_job job;
    job_start(&job, 6);
    job_group(&job, "pair", 0, 1);
    job_message(&job, 2, "recv", 3, 0);
    job_message(&job, 1, "send", 2, 0);
    job_pending(&job, 0, "pair", 0, 0);
    job_message(&job, 4, "recv", 5, 0);
    expect_after_long(&job, "hang: ranks 3, 5");
    assert_int_equal(job.incident.facts.side, CW_SIDE_HOST);
    assert_int_equal(job.incident.chain.count, 3);
    for (int64_t i = 0; i < 3; i++) {
        assert_int_equal(CW_AT(&job.incident.chain, cw_wait_hop, i)->rank, i);
        assert_int_equal(CW_AT(&job.incident.chain, cw_wait_hop, i)->waits_for, i + 1);
    }
    job_free(&job);
}

TEST(when_everybody_entered_the_group_is_named_and_no_rank)
{
    stalled_job job;
    job_start(&job, 4);
    job_group(&job, "pair", 0, 1);
    for (int64_t rank = 0; rank < 4; rank++)
        job_pending(&job, rank, rank < 2 ? "pair" : "world", rank < 2 ? 0 : NEXT, -rank);
    expect_after_long(&job, "hang: nobody");
    assert_int_equal(job.incident.facts.group, cw_symbol_of("pair"));
    job_free(&job);
}

TEST(a_device_is_stuck_if_most_others_finished_its_collective)
{
    for (int64_t behind = 1; behind <= 3; behind += 2) {
        stalled_job job;
        job_start(&job, 4);
        for (int64_t rank = 0; rank < 4; rank++) {
            (rank < behind ? job_pending : job_finished)(&job, rank, "world", NEXT, 0);
            if (rank >= behind)
                job_pending(&job, rank, "world", NEXT + 1, 10);
        }
        expect_after_long(&job, behind == 1 ? "hang: rank 0" : "hang: nobody");
        assert_int_equal(job.incident.facts.side, behind == 1 ? CW_SIDE_DEVICE : CW_SIDE_NETWORK);
        job_free(&job);
    }
}

TEST(a_device_is_stuck_if_it_alone_never_started_what_is_first_in_its_queue)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, 2);
    job_pending(&job, 2, "world", NEXT, 0)->flags = CW_NOT_STARTED;
    expect_after_long(&job, "hang: rank 2");
    job_free(&job);
}

TEST(a_request_that_was_never_waited_for_is_no_stuck_device)
{
    stalled_job job;
    job_start(&job, 4);
    job_group(&job, "pair", 0, 1);
    job_pending(&job, 0, "pair", 0, -5)->outside_ns = 0;
    job_finished(&job, 1, "pair", 0, -5);
    job_wait_in_world(&job, 3);
    expect_after_long(&job, "hang: rank 3");
    job_free(&job);
}

TEST(a_lost_end_or_a_standing_receive_is_no_stall)
{
    stalled_job job;
    job_start(&job, 4);
    for (int64_t rank = 0; rank < 4; rank++) {
        (rank == 1 ? job_pending : job_finished)(&job, rank, "world", NEXT, 0);
        job_finished(&job, rank, "world", NEXT + 1, 100);
    }
    job_message(&job, 2, "recv", 0, -60000);
    job_message(&job, 3, "recv", 0, -500);
    expect_after_long(&job, "none");
    assert_int_equal(job.stalled_ns, CW_NULL);
    job_free(&job);
}

TEST(a_receive_that_the_culprit_posted_earlier_makes_no_deadlock)
{
    stalled_job job;
    job_start(&job, 4);
    job_message(&job, 2, "recv", 0, -500);
    job_wait_in_world(&job, 2);
    expect_after_long(&job, "hang: rank 2");
    job_free(&job);
}

TEST(ranks_may_wait_for_long_while_others_work)
{
    stalled_job job;
    job_start(&job, 4);
    job_group(&job, "evaluation", 0, 1);
    for (int64_t rank = 0; rank < 2; rank++) {
        job_finished(&job, rank, "evaluation", 0, LONG_MS - 1000);
        job_pending(&job, rank + 2, "world", NEXT, 0);
    }
    expect_after_long(&job, "none");
    assert_in_range(job.stalled_ns, 0, CW_SECOND);
    job_free(&job);
}

TEST(work_in_an_unrelated_group_hides_no_hang)
{
    for (int from_anybody = 0; from_anybody < 2; from_anybody++) {
        stalled_job job;
        job_start(&job, 4);
        job_group(&job, "others", 2, 3);
        for (int64_t rank = 2; rank < 4; rank++)
            job_finished(&job, rank, "others", 0, LONG_MS - 1000);
        job_message(&job, 0, "recv", from_anybody ? CW_NULL : 1, 0);
        expect_after_long(&job, from_anybody ? "none" : "hang: rank 1");
        job_free(&job);
    }
}

TEST(the_operation_that_is_named_was_blocked_first_whoever_was_heard_last)
{
    stalled_job job;
    job_start(&job, 3);
    job_group(&job, "first", 0, 1);
    job_group(&job, "second", 1, 2);
    job_pending(&job, 0, "first", 0, 0);
    job_pending(&job, 2, "second", 0, 500);
    job_heartbeat(&job, 2, LONG_MS + 4000, CW_NULL);
    expect_after_long(&job, "hang: rank 1");
    assert_int_equal(job.incident.facts.group, cw_symbol_of("first"));
    job_free(&job);
}

TEST(the_network_is_not_suspected_where_one_member_alone_is_known)
{
    stalled_job job;
    job_start(&job, 2);
    job_pending(&job, 0, "undeclared", 0, 0);
    expect_after_long(&job, "hang: nobody");
    assert_int_equal(job.incident.facts.side, CW_NULL);
    assert_int_equal(job.incident.facts.confidence, CW_LOW_CONFIDENCE);
    job_free(&job);
}

TEST(the_threshold_follows_the_jobs_pauses_and_the_setting)
{
    static const struct {
        int64_t hang_after_s, pause_s, threshold_s;
    } cases[] = {{0, 0, 100},   {0, 9, 100},   {0, 10, 30}, {0, 25, 75},  {0, 90, 100},
                 {0, 105, 115}, {0, 300, 115}, {2, 25, 2},  {600, 0, 600}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        stalled_job job;
        job_start(&job, 4);
        job.patience =
            (cw_patience){cases[i].hang_after_s * CW_SECOND, cases[i].pause_s * CW_SECOND};
        job_wait_in_world(&job, 1);
        job_heartbeats(&job, cases[i].threshold_s * 1000 - 1, CW_ALIVE, CW_NULL);
        assert_verdict(&job, "none");
        job_heartbeats(&job, cases[i].threshold_s * 1000, CW_ALIVE, CW_NULL);
        assert_verdict(&job, "hang: rank 1");
        assert_int_equal(job.incident.facts.confidence, cases[i].pause_s >= cases[i].threshold_s
                                                            ? CW_LOW_CONFIDENCE
                                                            : CW_HIGH_CONFIDENCE);
        job_free(&job);
    }
}

/* The last of `size` ranks differs in one field. */
static void expect_of_odd_call(int64_t size, const char *type, size_t field, const char *verdict)
{
    stalled_job job;
    job_start(&job, size);
    for (int64_t rank = 0; rank < size; rank++) {
        cw_op *op = job_pending(&job, rank, "world", NEXT, 0);
        set_type(&job, op, type);
        op->bytes = op->count = op->peer = 0;
        op->dtype = cw_symbols_add(&job.records.symbols, "float32");
        int64_t *value = (int64_t *)op + field / sizeof(int64_t);
        if (rank == size - 1)
            *value = *value ? cw_symbols_add(&job.records.symbols, "other") : 1;
    }
    expect_after_long(&job, verdict);
    job_free(&job);
}

TEST(the_minority_of_a_mismatch_is_blamed_for_what_must_agree)
{
    expect_of_odd_call(4, "all_reduce", offsetof(cw_op, type), "mismatch: rank 3");
    expect_of_odd_call(4, "all_reduce", offsetof(cw_op, bytes), "mismatch: rank 3");
    expect_of_odd_call(4, "all_reduce", offsetof(cw_op, dtype), "mismatch: rank 3");
    expect_of_odd_call(4, "all_gather", offsetof(cw_op, bytes), "mismatch: rank 3");
    expect_of_odd_call(4, "broadcast", offsetof(cw_op, peer), "mismatch: rank 3");
    expect_of_odd_call(2, "all_reduce", offsetof(cw_op, bytes), "mismatch: nobody");
    expect_of_odd_call(2, "all_reduce", offsetof(cw_op, type), "mismatch: nobody");
    expect_of_odd_call(4, "broadcast", offsetof(cw_op, dtype), "hang: nobody");
    static const char *const uneven[] = {"alltoall", "alltoallv", "gather", "scatter", "custom"};
    for (size_t i = 0; i < sizeof uneven / sizeof *uneven; i++)
        expect_of_odd_call(4, uneven[i], offsetof(cw_op, bytes), "hang: nobody");
}

TEST(uneven_shares_do_not_hide_the_rank_that_never_came)
{
    stalled_job job;
    job_start(&job, 6);
    for (int64_t rank = 1; rank < 6; rank++) {
        cw_op *op = job_pending(&job, rank, "world", NEXT, 0);
        set_type(&job, op, "all_gather");
        op->bytes = rank == 5 ? 60 : 64;
    }
    expect_after_long(&job, "hang: rank 0");
    job_free(&job);
}

TEST(calls_that_are_numbered_by_function_meet_by_their_order)
{
    stalled_job job;
    job_start(&job, 4);
    for (int64_t rank = 0; rank < 4; rank++) {
        cw_op *op = job_pending(&job, rank, "world", rank == 1 ? 0 : NEXT, 0);
        set_type(&job, op, rank == 1 ? "barrier" : "all_reduce");
        op->space = CW_SPACE_FUNCTION;
        op->order = NEXT;
    }
    assert_verdict(&job, "mismatch: rank 1");
    job_free(&job);
}

TEST(a_root_that_has_gone_on_is_still_the_odd_one)
{
    stalled_job job;
    job_start(&job, 4);
    job_wait_in_world(&job, 0);
    set_type(&job, job_finished(&job, 0, "world", NEXT, 0), "broadcast");
    job_pending(&job, 0, "world", NEXT + 1, 5);
    expect_after_long(&job, "mismatch: rank 0");
    assert_evidence(&job, "Ranks 1-3 called all_reduce. Rank 0 called broadcast.");
    job_free(&job);
}

TEST(a_cycle_without_a_majority_blames_its_ranks_and_not_those_behind_it)
{
    stalled_job job;
    job_start(&job, 6);
    for (int64_t rank = 0; rank < 3; rank++) {
        job_message(&job, rank, "recv", (rank + 1) % 3, 0);
        job_pending(&job, rank + 3, "world", NEXT, 0);
    }
    expect_after_long(&job, "deadlock: ranks 0-2");
    assert_int_equal(job.incident.chain.count, 3);
    job_free(&job);
}

TEST(operations_that_are_queued_in_another_order_deadlock)
{
    stalled_job job;
    job_start(&job, 4);
    job_group(&job, "twin", 0, 3);
    for (int64_t rank = 0; rank < 4; rank++) {
        job_pending(&job, rank, "world", NEXT, rank == 2 ? 2 : 0)->flags = CW_NOT_STARTED;
        job_pending(&job, rank, "twin", 0, 1)->flags = CW_NOT_STARTED;
    }
    expect_after_long(&job, "deadlock: rank 2");
    job_free(&job);
}

TEST(the_largest_job_with_the_longest_chain_and_cycle)
{
    enum {
        SIZE = 16384
    };
    stalled_job job;
    job_start(&job, SIZE);
    for (int64_t rank = 0; rank + 1 < SIZE; rank++)
        job_message(&job, rank, "recv", rank + 1, 0);
    expect_after_long(&job, "hang: rank 16383");
    job_message(&job, SIZE - 1, "recv", 0, 0);
    assert_verdict(&job, "deadlock: ranks 0-16383");
    job_free(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_are_followed_across_groups_and_messages_to_every_culprit),
        cmocka_unit_test(when_everybody_entered_the_group_is_named_and_no_rank),
        cmocka_unit_test(a_device_is_stuck_if_most_others_finished_its_collective),
        cmocka_unit_test(a_device_is_stuck_if_it_alone_never_started_what_is_first_in_its_queue),
        cmocka_unit_test(a_request_that_was_never_waited_for_is_no_stuck_device),
        cmocka_unit_test(a_lost_end_or_a_standing_receive_is_no_stall),
        cmocka_unit_test(a_receive_that_the_culprit_posted_earlier_makes_no_deadlock),
        cmocka_unit_test(ranks_may_wait_for_long_while_others_work),
        cmocka_unit_test(work_in_an_unrelated_group_hides_no_hang),
        cmocka_unit_test(the_operation_that_is_named_was_blocked_first_whoever_was_heard_last),
        cmocka_unit_test(the_network_is_not_suspected_where_one_member_alone_is_known),
        cmocka_unit_test(the_threshold_follows_the_jobs_pauses_and_the_setting),
        cmocka_unit_test(the_minority_of_a_mismatch_is_blamed_for_what_must_agree),
        cmocka_unit_test(uneven_shares_do_not_hide_the_rank_that_never_came),
        cmocka_unit_test(calls_that_are_numbered_by_function_meet_by_their_order),
        cmocka_unit_test(a_root_that_has_gone_on_is_still_the_odd_one),
        cmocka_unit_test(a_cycle_without_a_majority_blames_its_ranks_and_not_those_behind_it),
        cmocka_unit_test(operations_that_are_queued_in_another_order_deadlock),
        cmocka_unit_test(the_largest_job_with_the_longest_chain_and_cycle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
