/* Planted faults do what their names say, and the truth gives their cost. In these jobs a layer's
 * forward pass takes 1 ms, its backward pass 2 ms and the optimizer 1 ms. */
#include <stdlib.h>

#include "common/clock.h"
#include "common/memory.h"
#include "tests/simulator/collected.h"
#include "tests/support.h"

static cw_sim_options replicas(int64_t count, const char *fault)
{
    cw_sim_options options = cw_sim_plain_job(1, 1, count, 1, 1);
    cw_sim_add_fault(&options, fault);
    return options;
}

/* A healthy step of two replicas takes 4.197 ms: 186 us of transfers and 11 of launches. */
TEST(a_cost_is_the_share_of_the_affected_steps_that_mending_saves)
{
    cw_sim_options options = replicas(2, "slow-rank,rank=1,percent=100,from=1,to=3");
    cw_sim_assert_truth(
        &options,
        (const char *[]){"\"kind\":\"slow_rank\",\"ranks\":[1],",
                         "\"onset_step\":1,\"end_step\":3,\"cost_percent\":48.8", /* 4 of 8.197 */
                         NULL});
    options = replicas(2, "input-stall,rank=0,percent=50,from=2");
    cw_sim_assert_truth(&options,
                        (const char *[]){"\"end_step\":null,\"cost_percent\":32.2", /* 2 of 6.197 */
                                         NULL});
}

TEST(the_slower_of_two_culprits_masks_the_other)
{
    cw_sim_options options = replicas(2, "slow-rank,rank=1,percent=100");
    cw_sim_add_fault(&options, "slow-rank,rank=0,percent=50");
    cw_sim_assert_truth(
        &options, (const char *[]){"\"cost_percent\":24.4", /* 2 of 8.197 */
                                   "\"cost_percent\":0.0000,\"unmasked_percent\":32.2", NULL});
}

TEST(the_expected_kind_follows_from_what_is_recorded)
{
    cw_sim_options options = replicas(4, "slow-host,host=1");
    options.ranks_per_host = 2;
    cw_sim_add_fault(&options, "slow-link,rank=3,group=dp");
    cw_sim_assert_truth(&options,
                        (const char *[]){"\"kind\":\"slow_host\",\"ranks\":[2,3],",
                                         "\"kind\":\"slow_transfer\",\"ranks\":[],\"links\":[[3,0]]"
                                         ",\"groups\":[{\"group\":\"dp-0\"",
                                         NULL});
    options.hosts = false;
    options.transfers = true;
    cw_sim_assert_truth(&options, (const char *[]){"\"kind\":\"slow_rank\",\"ranks\":[2,3],",
                                                   "\"kind\":\"slow_link\"", NULL});
}

/* Each of four members sends 48 MB of gradients, which takes 2 + 240 us. */
TEST(one_slow_link_holds_up_its_whole_ring)
{
    cw_sim_options options = replicas(4, "slow-link,rank=2,group=dp,percent=900");
    options.transfers = true;
    cw_records records = cw_sim_collect(&options);
    for (int64_t rank = 0; rank < 4; rank++) {
        const cw_task *hop = CW_AT(&records.of[CW_TASK], cw_task, rank);
        const cw_op *op = cw_sim_find_op(&records, rank, "all_reduce", 0);
        assert_int_equal(hop->end_ns - hop->start_ns, hop->rank == 2 ? 2402000 : 242000);
        assert_int_equal(op->end_ns - op->start_ns, 2402000);
    }
    cw_records_free(&records);
}

/* The host enqueues the gradients' all-reduce 0.3 ms into a step, however slow the device. */
TEST(enqueue_times_are_late_only_if_the_host_is)
{
    cw_sim_options options = replicas(2, "slow-rank,rank=0,percent=100");
    cw_sim_add_fault(&options, "input-stall,rank=1,percent=75");
    options.enqueue_times = true;
    cw_records records = cw_sim_collect(&options);
    for (int64_t rank = 0; rank < 2; rank++) {
        const cw_op *op = cw_sim_find_op(&records, rank, "all_reduce", 0);
        assert_int_equal(op->start_ns / 100000, 60);
        assert_int_equal(op->enqueue_ns / 100000, rank ? 33 : 3);
    }
    cw_records_free(&records);
}

/* For each of three replicas what it is left in, which is dead if its heartbeats end early. */
static void assert_left(const char *fault, const char *const expected[3])
{
    cw_sim_options options = replicas(3, fault);
    cw_records records = cw_sim_collect(&options);
    for (int64_t rank = 0; rank < 3; rank++) {
        char left[64] = "nothing";
        int64_t beat_ns = 0;
        CW_EACH (const cw_op, op, &records.of[CW_OP]) {
            if (op->rank == rank && op->end_ns == CW_NULL)
                snprintf(left, sizeof left, "%s %s#%d %d",
                         cw_symbols_text(&records.symbols, op->group),
                         cw_symbols_text(&records.symbols, op->type), (int)op->seq, (int)op->bytes);
        }
        CW_EACH (const cw_progress, beat, &records.of[CW_PROGRESS])
            beat_ns = beat->rank == rank ? beat->start_ns : beat_ns;
        char *state = cw_format("%s%s", beat_ns < 295 * CW_SECOND ? "dead in " : "", left);
        assert_string_equal(state, expected[rank]);
        free(state);
    }
    cw_records_free(&records);
}

/* A step has an all-reduce and an all-gather in dp-0, with an all-reduce in world between. */
TEST(a_stop_leaves_the_right_operations_pending)
{
    const char *reducing = "dp-0 all_reduce#4 32000000", *world = "world all_reduce#2 8";
    assert_left("hang,rank=1,from=2,at=0", (const char *[]){reducing, "nothing", reducing});
    assert_left("death,rank=1,from=2,at=0",
                (const char *[]){reducing, "dead in nothing", reducing});
    assert_left("death-in-call,rank=1,from=2,group=world",
                (const char *[]){world, "dead in world all_reduce#2 8", world});
    assert_left("stuck-device,rank=1,from=2,at=0", (const char *[]){world, reducing, world});
    assert_left("wrong-type,rank=1,from=2,at=0",
                (const char *[]){reducing, "dp-0 all_gather#4 32000000", reducing});
    assert_left("wrong-size,rank=1,from=2,at=0",
                (const char *[]){reducing, "dp-0 all_reduce#4 64000000", reducing});
    assert_left("wrong-order,rank=1,from=2,group=dp",
                (const char *[]){world, "dp-0 all_gather#5 8000000", world});
}

TEST(a_fault_that_is_never_reached_is_not_expected)
{
    cw_sim_options options = replicas(3, "hang,rank=1,from=1,at=100");
    cw_sim_add_fault(&options, "death,rank=2,from=3");
    cw_sim_assert_truth(&options, (const char *[]){"\"fault\":\"hang\",\"kind\":\"hang\"",
                                                   "\"onset_step\":2,",
                                                   "\"fault\":\"death\",\"kind\":null", NULL});
}

TEST(an_outage_takes_a_hosts_steps_and_nothing_else)
{
    cw_sim_options options = replicas(2, "outage,host=1,from=1,to=3");
    options.ranks_per_host = 1;
    options.step_fields = true;
    cw_records records = cw_sim_collect(&options);
    assert_int_equal(records.of[CW_OP].count, 3 * (4 + 2));
    CW_EACH (const cw_op, op, &records.of[CW_OP])
        assert_true(op->rank == 0 || op->step == 0 || op->step == 3);
    cw_records_free(&records);
}

TEST(declared_losses_count_what_is_missing)
{
    cw_sim_options options = cw_sim_plain_job(2, 3, 3, 2, 4);
    cw_records whole = cw_sim_collect(&options);
    options.lost_ppm = 20000;
    options.lost_run = 9;
    options.declare_losses = true;
    cw_records cut = cw_sim_collect(&options);

    int64_t lost[18] = {0}, all = (int64_t)cw_records_count(&whole);
    int64_t missing = all - (int64_t)(cw_records_count(&cut) - cut.of[CW_LOSS].count);
    assert_in_range(missing, all / 20, all / 7); /* 2% begin a run of 5 on average. */
    CW_EACH (const cw_loss, loss, &cut.of[CW_LOSS]) {
        missing -= loss->count - lost[loss->rank];
        lost[loss->rank] = loss->count;
    }
    assert_int_equal(missing, 0);
    cw_records_free(&whole);
    cw_records_free(&cut);
}

TEST(impossible_faults_are_refused)
{
    cw_sim_fault fault;
    assert_fails(cw_sim_parse_fault("slow-rnk", &fault), CW_USAGE, "'slow-rank'");
    assert_fails(cw_sim_parse_fault("hang,rank=x", &fault), CW_USAGE, "rank takes a whole number");
    cw_sim_options options = replicas(2, "slow-link,rank=0,group=tp");
    assert_fails(cw_sim_check(&options), CW_USAGE, "slow-link: it needs --tp of 2 or more");
    options = replicas(2, "hang,rank=0,from=4");
    assert_fails(cw_sim_check(&options), CW_USAGE, "hang: from must be from 0 to 3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cost_is_the_share_of_the_affected_steps_that_mending_saves),
        cmocka_unit_test(the_slower_of_two_culprits_masks_the_other),
        cmocka_unit_test(the_expected_kind_follows_from_what_is_recorded),
        cmocka_unit_test(one_slow_link_holds_up_its_whole_ring),
        cmocka_unit_test(enqueue_times_are_late_only_if_the_host_is),
        cmocka_unit_test(a_stop_leaves_the_right_operations_pending),
        cmocka_unit_test(a_fault_that_is_never_reached_is_not_expected),
        cmocka_unit_test(an_outage_takes_a_hosts_steps_and_nothing_else),
        cmocka_unit_test(declared_losses_count_what_is_missing),
        cmocka_unit_test(impossible_faults_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
