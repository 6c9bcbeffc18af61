/* The simulator is the yardstick of other tests, so it is held to arithmetic and to causality. */
#include "tests/simulator/simulator.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/memory.h"
#include "proto/op_types.h"
#include "tests/simulator/agents.h"
#include "tests/simulator/collected.h"
#include "tests/support.h"

static cw_sim_options busy_job(const char *schedule)
{
    cw_sim_options options = cw_sim_defaults();
    options.schedule = schedule;
    options.pp = 3;
    options.dp = 3;
    options.microbatches = 4;
    options.steps = 3;
    cw_sim_add_fault(&options, "slow-rank,rank=7");
    options.transfers = true;
    return options;
}

static bool is_message(const cw_op *op)
{
    return cw_op_type_of(op->type) == CW_SEND || cw_op_type_of(op->type) == CW_RECV;
}

static void check_causality(const cw_records *records)
{
    CW_EACH (const cw_op, op, &records->of[CW_OP]) {
        size_t partners = 0;
        CW_EACH (const cw_op, other, &records->of[CW_OP]) {
            if (other == op || other->group != op->group || other->seq != op->seq)
                continue;
            if (!is_message(op)) {
                assert_int_equal(other->type, op->type);
                assert_int_equal(other->end_ns, op->end_ns);
                partners++;
            } else if (other->type != op->type && other->rank == op->peer &&
                       other->peer == op->rank) {
                assert_true((cw_op_type_of(op->type) == CW_RECV) == (op->end_ns > other->end_ns));
                partners++;
            }
        }
        assert_true(is_message(op) ? partners == 1 : partners >= 1);
        assert_true(op->end_ns > op->start_ns);
    }
}

TEST(nothing_ends_before_what_it_depends_on)
{
    const char *schedules[] = {"1f1b", "gpipe"};
    for (size_t i = 0; i < CW_COUNT(schedules); i++) {
        cw_sim_options options = busy_job(schedules[i]);
        cw_records records = cw_sim_collect(&options);
        check_causality(&records);
        for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
            for (size_t at = 0; at < records.of[kind].count; at++)
                assert_null(cw_record_fault(kind, cw_records_at(&records, kind, at)));
        }
        cw_records_free(&records);
    }
}

TEST(counts_follow_from_the_layout)
{
    cw_sim_options job = busy_job("1f1b");
    cw_records records = cw_sim_collect(&job);
    int64_t ranks = 18, passes = 2 * job.microbatches;
    /* A broadcast, the layers' own, their gradients', the norm's and the parameters'. */
    int64_t collectives = 1 + passes * job.layers + job.layers + 1 + 1;
    int64_t messages = passes * (job.pp - 1) * job.tp * job.dp;
    assert_int_equal(records.of[CW_OP].count, job.steps * (ranks * collectives + 2 * messages));
    assert_int_equal(records.of[CW_COMPUTE].count, job.steps * ranks * (passes * job.layers + 1));
    assert_int_equal(records.of[CW_STEP].count, job.steps * ranks);
    assert_int_equal(records.of[CW_MEMBER].count, 4 * ranks);
    cw_records_free(&records);
}

TEST(skew_moves_each_ranks_times_and_nothing_else)
{
    cw_sim_options options = busy_job("1f1b");
    cw_records level = cw_sim_collect(&options);
    options.skew_ms = 60000;
    cw_records skewed = cw_sim_collect(&options);

    int64_t offsets[18] = {0}, lowest = 0, highest = 0;
    assert_int_equal(level.of[CW_OP].count, skewed.of[CW_OP].count);
    cw_op *moved = skewed.of[CW_OP].items;
    CW_EACH (const cw_op, op, &level.of[CW_OP]) {
        int64_t *offset = &offsets[op->rank];
        *offset = *offset ? *offset : moved->start_ns - op->start_ns;
        lowest = cw_min(lowest, *offset);
        highest = cw_max(highest, *offset);
        moved->start_ns -= *offset;
        moved->end_ns -= *offset;
        assert_memory_equal(moved++, op, sizeof *op);
    }
    assert_in_range(highest - lowest, 30 * CW_SECOND, 60 * CW_SECOND);
    cw_records_free(&level);
    cw_records_free(&skewed);
}

TEST(drift_stays_within_its_bound)
{
    cw_sim_options options = cw_sim_defaults();
    options.drift_ppm = 100;
    int64_t largest_ns = 0, elapsed_ns = 1000 * CW_SECOND;
    for (int64_t rank = 0; rank < 64; rank++) {
        int64_t shown_ns = cw_sim_clock(&options, rank, elapsed_ns) - options.epoch_ns;
        largest_ns = cw_max(largest_ns, llabs(shown_ns - elapsed_ns));
    }
    assert_in_range(largest_ns, 50 * CW_MILLISECOND, 100 * CW_MILLISECOND);
}

/* Two ranks, one layer, one microbatch and no noise: four shares of 1 ms each, rank 1 at half
 * speed. In the gradients' all-reduce of 32 MB rank 0 waits 3 ms and both transfer for 162 us; the
 * norm's takes 2 us. Before the all-gather rank 0 waits 1 ms more. */
TEST(the_truth_of_a_job_small_enough_to_work_out)
{
    cw_sim_options options = cw_sim_defaults();
    options.tp = options.pp = options.layers = options.microbatches = options.steps = 1;
    options.step_us = 4000;
    options.noise_percent = 0;
    cw_sim_add_fault(&options, "slow-rank,rank=1,percent=100");
    const char *expected[] = {
        "{\"slow_rank\":1,\"steps\":1,\"ops\":6,",
        "\"compute_ns\":4000000,\"communication_ns\":4186000,\"overlapped_ns\":0,",
        "\"compute_ns\":8000000,\"communication_ns\":186000,\"overlapped_ns\":0,",
        "\"count\":2,\"elapsed_ns\":3164000,\"transit_ns\":164000,\"wait_ns\":3000000}",
        "\"count\":1,\"elapsed_ns\":1022000,\"transit_ns\":22000,\"wait_ns\":1000000}",
        "{\"src\":1,\"dst\":0,\"send_bytes\":0,\"bytes\":36000008,\"time_ns\":186000}",
        NULL,
    };
    cw_sim_assert_truth(&options, expected);
}

/* In the jobs below a layer's forward pass takes 1 ms and its backward pass 2 ms. Launches and
 * transfers inside a host add a little to a step. */
static void assert_step_us(const cw_sim_options *options, int64_t step, int64_t us, int64_t more_us)
{
    cw_records records = cw_sim_collect(options);
    int64_t begin_ns = 0, end_ns = 0;
    CW_EACH (const cw_step, mark, &records.of[CW_STEP]) {
        begin_ns = cw_max(begin_ns, mark->step == step - 1 ? mark->end_ns : 0);
        end_ns = cw_max(end_ns, mark->step == step ? mark->end_ns : 0);
    }
    assert_in_range((end_ns - begin_ns) / 1000, us, us + more_us);
    cw_records_free(&records);
}

/* Four stages and six microbatches take 6 + 4 - 1 turns of 3 ms, then the optimizer 1 ms. A message
 * takes 42 us, and a stage has at most four in a turn. */
TEST(a_pipeline_has_its_textbook_bubble_however_it_sends)
{
    const char *sends[] = {"buffered", "rendezvous", "paired", "background"};
    for (size_t i = 0; i < 2 * CW_COUNT(sends); i++) {
        cw_sim_options options = cw_sim_plain_job(1, 4, 1, 1, 6);
        options.sends = sends[i / 2];
        options.schedule = i % 2 ? "gpipe" : "1f1b";
        assert_step_us(&options, 0, 28000, 9 * 4 * 42);
    }
}

/* The first of two stages sends its second microbatch at 2 ms. The other is busy with the first
 * until 4 ms, and then sends its gradient back and takes the second. */
TEST(a_send_waits_for_its_receiver_unless_it_is_buffered)
{
    cw_sim_options options = cw_sim_plain_job(1, 2, 1, 1, 2);
    cw_records buffered = cw_sim_collect(&options);
    const cw_op *send = cw_sim_find_op(&buffered, 0, "send", 1);
    assert_int_equal(send->end_ns - send->start_ns, 42000);

    options.sends = "paired";
    cw_records paired = cw_sim_collect(&options);
    send = cw_sim_find_op(&paired, 0, "send", 1);
    const cw_op *receive = cw_sim_find_op(&paired, 0, "recv", 0);
    assert_in_range(send->start_ns, 2000000, 2100000);
    assert_in_range(send->end_ns, 4084000, 4120000);
    assert_int_equal(receive->start_ns, send->start_ns);
    assert_int_equal(receive->end_ns, send->end_ns);
    cw_records_free(&buffered);
    cw_records_free(&paired);
}

/* Two hosts and three layers: 10 ms of compute. An all-gather takes 328 us and a reduce-scatter
 * 648. Only each pass's first all-gather and the last reduce-scatter are exposed, or else all nine.
 */
TEST(fsdp_hides_what_it_can_behind_compute)
{
    cw_sim_options options = cw_sim_plain_job(1, 1, 2, 3, 1);
    options.fsdp = true;
    options.ranks_per_host = 1;
    assert_step_us(&options, 1, 10000 + 2 * 328 + 648, 60);
    options.overlap = false;
    assert_step_us(&options, 1, 10000 + 6 * 328 + 3 * 648, 60);
}

/* Across hosts an all-reduce takes 328 us and a reduce-scatter 168, and the broadcast 48. */
TEST(overlapped_tensor_collectives_leave_one_exposed_in_a_pass)
{
    cw_sim_options options = cw_sim_plain_job(2, 1, 1, 3, 1);
    options.ranks_per_host = 1;
    assert_step_us(&options, 1, 10000 + 3 * (328 + 168) + 48, 60);
    options.overlap_tp = true;
    assert_step_us(&options, 1, 10000 + 328 + 168 + 48, 60);
}

/* An expert with three times the weight of the other three gets half of four ranks' 8 MB. */
TEST(a_hot_expert_shows_in_what_is_sent_back)
{
    cw_sim_options options = cw_sim_plain_job(1, 1, 4, 1, 1);
    options.ep = 4;
    cw_sim_add_fault(&options, "hot-expert,rank=2,percent=200");
    cw_records records = cw_sim_collect(&options);
    for (int64_t rank = 0; rank < 4; rank++) {
        int64_t share = rank == 2 ? 16000000 : 16000000 / 3;
        assert_int_equal(cw_sim_find_op(&records, rank, "alltoallv", 0)->bytes, 8000000);
        assert_in_range(cw_sim_find_op(&records, rank, "alltoallv", 1)->bytes, share * 9 / 10,
                        share * 11 / 10);
    }
    cw_records_free(&records);
}

/* A step of 4 ms, with 0.2 ms of communication. */
TEST(pauses_come_when_and_for_as_long_as_asked)
{
    cw_sim_options options = cw_sim_plain_job(1, 1, 2, 1, 1);
    options.warmup_steps = 1;
    options.checkpoint_every = 3;
    assert_step_us(&options, 0, 4000 + 8000, 8000 + 300);
    assert_step_us(&options, 1, 4000, 300);
    assert_step_us(&options, 2, 4000 + 15000, 5000 + 300);
    options.gc_every = 1;
    options.gc_percent = 50;
    assert_step_us(&options, 3, 4000 + 2000, 300);
}

TEST(sizes_show_uneven_data_only_if_asked)
{
    cw_sim_options options = cw_sim_plain_job(2, 1, 2, 1, 1);
    options.uneven_percent = 50;
    cw_records padded = cw_sim_collect(&options);
    options.sizes_show_data = true;
    cw_records shown = cw_sim_collect(&options);
    assert_int_equal(cw_sim_find_op(&padded, 0, "all_reduce", 0)->bytes, 8000000);

    const cw_compute *first = shown.of[CW_COMPUTE].items;
    int64_t work_ns = first->end_ns - first->start_ns;
    assert_int_not_equal(work_ns, 1000000);
    assert_in_range(work_ns, 500000, 1500000);
    assert_in_range(cw_sim_find_op(&shown, first->rank, "all_reduce", 0)->bytes, 8 * work_ns - 2,
                    8 * work_ns + 8);
    cw_records_free(&padded);
    cw_records_free(&shown);
}

typedef struct {
    uint64_t next[18];
    size_t events, definitions, exits, requests;
} feed_check;

static cw_error *check_batch(void *context, int64_t host, const cw_uplink_batch *batch)
{
    feed_check *check = context;
    uint32_t rank = batch->source->rank;
    size_t count = cw_records_count(batch->records);
    assert_int_equal(host, rank / 8);
    if (batch->snapshot) {
        CW_EACH (const cw_progress, progress, &batch->records->of[CW_PROGRESS])
            check->exits += progress->liveness == CW_EXITED;
    } else if (!batch->range_count) {
        assert_int_equal(check->next[rank], 0);
        check->definitions += count;
    } else {
        assert_int_equal(batch->ranges->first, check->next[rank]);
        assert_int_equal(batch->ranges->end, check->next[rank] += count);
        check->events += count;
    }
    return NULL;
}

static cw_error *count_request(void *context, int64_t host)
{
    ((feed_check *)context)->requests += host == 2;
    return NULL;
}

TEST(agents_send_every_record_once_and_a_request_for_each_interval)
{
    cw_sim_options options = busy_job("gpipe");
    feed_check check = {0};
    cw_sim_agents_options agents = {"job",       "token",      20, .context = &check,
                                    check_batch, count_request};
    cw_sim_output *output = cw_sim_agents_new(&options, &agents);
    assert_ok(cw_sim_run(&options, &output, 1, NULL));
    output->free(output);

    cw_records records = cw_sim_collect(&options);
    int64_t duration_ns = 0;
    CW_EACH (const cw_step, step, &records.of[CW_STEP])
        duration_ns = cw_max(duration_ns, step->end_ns - options.epoch_ns);
    assert_int_equal(check.definitions, 5 * 18);
    assert_int_equal(check.definitions + check.events, cw_records_count(&records));
    assert_int_equal(check.exits, 18);
    assert_int_equal(check.requests, duration_ns / (20 * CW_MILLISECOND) + 1);
    cw_records_free(&records);
}

TEST(impossible_jobs_are_refused)
{
    cw_sim_options options = cw_sim_defaults();
    cw_sim_add_fault(&options, "slow-rank,rank=8");
    assert_fails(cw_sim_check(&options), CW_USAGE, "slow-rank: rank must be from 0 to 7");
    options = cw_sim_defaults();
    options.schedule = "gpip";
    assert_fails(cw_sim_check(&options), CW_USAGE, "'gpipe'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_ends_before_what_it_depends_on),
        cmocka_unit_test(counts_follow_from_the_layout),
        cmocka_unit_test(skew_moves_each_ranks_times_and_nothing_else),
        cmocka_unit_test(drift_stays_within_its_bound),
        cmocka_unit_test(the_truth_of_a_job_small_enough_to_work_out),
        cmocka_unit_test(a_pipeline_has_its_textbook_bubble_however_it_sends),
        cmocka_unit_test(a_send_waits_for_its_receiver_unless_it_is_buffered),
        cmocka_unit_test(fsdp_hides_what_it_can_behind_compute),
        cmocka_unit_test(overlapped_tensor_collectives_leave_one_exposed_in_a_pass),
        cmocka_unit_test(a_hot_expert_shows_in_what_is_sent_back),
        cmocka_unit_test(pauses_come_when_and_for_as_long_as_asked),
        cmocka_unit_test(sizes_show_uneven_data_only_if_asked),
        cmocka_unit_test(agents_send_every_record_once_and_a_request_for_each_interval),
        cmocka_unit_test(impossible_jobs_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
