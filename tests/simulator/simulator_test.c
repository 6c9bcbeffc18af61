/* The simulator is the yardstick of other tests, so it is held to arithmetic and to causality. */
#include "tests/simulator/simulator.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/memory.h"
#include "proto/op_types.h"
#include "tests/simulator/agents.h"
#include "tests/support.h"

typedef struct {
    cw_sim_output output;
    cw_records records;
    int64_t promised_ns;
} collector;

static void collect(cw_sim_output *output, cw_kind kind, const void *record, int64_t due_ns)
{
    collector *all = (collector *)output;
    assert_true(due_ns >= all->promised_ns);
    cw_records_copy(&all->records, kind, record, output->symbols);
}

static cw_error *note_promise(cw_sim_output *output, int64_t true_ns)
{
    ((collector *)output)->promised_ns = true_ns;
    return NULL;
}

static cw_records simulate(const cw_sim_options *options)
{
    collector all = {.output = {.record = collect, .advance = note_promise}};
    assert_ok(cw_sim_check(options));
    assert_ok(cw_sim_run(options, (cw_sim_output *[]){&all.output}, 1, NULL));
    return all.records;
}

static void plant(cw_sim_options *options, const char *text)
{
    cw_sim_fault fault;
    assert_ok(cw_sim_parse_fault(text, &fault));
    assert_ok(cw_sim_plant(options, fault));
}

static cw_sim_options busy_job(const char *schedule)
{
    cw_sim_options options = cw_sim_defaults();
    options.schedule = schedule;
    options.pp = 3;
    options.dp = 3;
    options.microbatches = 4;
    options.steps = 3;
    plant(&options, "slow-rank,rank=7");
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
        cw_records records = simulate(&options);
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
    cw_records records = simulate(&job);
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
    cw_records level = simulate(&options);
    options.skew_ms = 60000;
    cw_records skewed = simulate(&options);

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
    plant(&options, "slow-rank,rank=1,percent=100");
    cw_sim_truth *truth = cw_sim_truth_new(&options);
    assert_ok(cw_sim_run(&options, NULL, 0, truth));

    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    cw_sim_truth_write(truth, out);
    fclose(out);
    const char *expected[] = {
        "{\"slow_rank\":1,\"steps\":1,\"ops\":6,",
        "\"compute_ns\":4000000,\"communication_ns\":4186000,\"overlapped_ns\":0,",
        "\"compute_ns\":8000000,\"communication_ns\":186000,\"overlapped_ns\":0,",
        "\"count\":2,\"elapsed_ns\":3164000,\"transit_ns\":164000,\"wait_ns\":3000000}",
        "\"count\":1,\"elapsed_ns\":1022000,\"transit_ns\":22000,\"wait_ns\":1000000}",
        "{\"src\":1,\"dst\":0,\"send_bytes\":0,\"bytes\":36000008,\"time_ns\":186000}",
    };
    for (size_t i = 0; i < CW_COUNT(expected); i++) {
        if (!strstr(text, expected[i]))
            fail_msg("%s is not in %s", expected[i], text);
    }
    free(text);
    cw_sim_truth_free(truth);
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
        check->exits +=
            CW_AT(&batch->records->of[CW_PROGRESS], cw_progress, 0)->liveness == CW_EXITED;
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
    cw_sim_agents_options agents = {"job", "token", 20, false, &check, check_batch, count_request};
    cw_sim_output *output = cw_sim_agents_new(&options, &agents);
    assert_ok(cw_sim_run(&options, &output, 1, NULL));
    output->free(output);

    cw_records records = simulate(&options);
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
    plant(&options, "slow-rank,rank=8");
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
        cmocka_unit_test(agents_send_every_record_once_and_a_request_for_each_interval),
        cmocka_unit_test(impossible_jobs_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
