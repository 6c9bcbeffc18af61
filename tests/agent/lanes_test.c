#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/lanes.h"
#include "common/clock.h"
#include "common/memory.h"
#include "proto/rendezvous.h"
#include "tests/agent/ledger.h"

enum {
    LIMIT = 1200000
};

static cw_lanes *open_lanes(const char *folder, cw_spool **spool)
{
    assert_ok(cw_spool_open(folder, LIMIT, spool));
    cw_lanes *lanes = cw_alloc(sizeof *lanes);
    cw_lanes_open(lanes, *spool, 1);
    return lanes;
}

static void close_lanes(cw_lanes *lanes, cw_spool *spool)
{
    cw_lanes_free(lanes);
    free(lanes);
    cw_spool_close(spool);
}

static cw_job_lane *add(cw_lanes *lanes, size_t job, size_t ops)
{
    char name[32];
    snprintf(name, sizeof name, "job-%zu", job);
    cw_job_lane *lane = cw_lanes_want(lanes, name);
    cw_records records = {0};
    ledger_make_ops(&records, 0, ops, 8);
    if (lane && ops) {
        cw_uplink_source source = {.id = 1, .job = name};
        cw_lane_add(&lane->queue, &(cw_uplink_batch){.source = &source, .records = &records});
        cw_lane_flush(&lane->queue);
    }
    cw_records_free(&records);
    return lane;
}

/* With twenty jobs of that shard among three. Returns how much more the spool holds. */
static uint64_t fill(cw_lanes *lanes, size_t shard)
{
    uint64_t before = cw_lanes_spooled_bytes(lanes);
    for (size_t job = 0, jobs = 0; jobs < 20; job++) {
        if (cw_home_shard(add(lanes, job, 0)->symbol, 3) != shard)
            continue;
        jobs++;
        cw_error *full = NULL;
        while (!full) {
            cw_job_lane *lane = add(lanes, job, 300);
            full =
                cw_lane_spill(&lane->queue, INT64_MAX, cw_lanes_allowance(lanes, lane, 3, LIMIT));
        }
        cw_error_free(full);
    }
    return cw_lanes_spooled_bytes(lanes) - before;
}

TEST(one_outage_leaves_the_other_shards_their_part_of_the_spool)
{
    char *folder = scratch_folder();
    cw_spool *spool;
    cw_lanes *lanes = open_lanes(folder, &spool);
    assert_in_range(fill(lanes, 1), LIMIT * 6 / 10, LIMIT * 4 / 6 + 100);
    assert_in_range(fill(lanes, 0), LIMIT / 7, LIMIT / 5);
    assert_in_range(fill(lanes, 2), LIMIT / 8, LIMIT / 5);
    close_lanes(lanes, spool);
    free(folder);
}

TEST(jobs_never_share_a_lane_and_find_theirs_after_a_restart)
{
    char *folder = scratch_folder();
    cw_spool *spool;
    cw_lanes *lanes = open_lanes(folder, &spool);
    for (size_t job = 0; job < CW_SPOOL_LANES; job++)
        assert_non_null(add(lanes, job, job != 7));
    lanes->all[7].wanted_ns -= 2 * CW_SECOND;
    assert_ptr_equal(add(lanes, CW_SPOOL_LANES, 1), &lanes->all[7]);
    assert_null(add(lanes, 7, 1));
    assert_ok(cw_lane_spill(&add(lanes, 900, 0)->queue, INT64_MAX, UINT64_MAX));
    close_lanes(lanes, spool);

    lanes = open_lanes(folder, &spool);
    assert_int_equal(cw_lane_spooled_bytes(&add(lanes, 5, 0)->queue), 0);
    assert_true(cw_lane_spooled_bytes(&add(lanes, 900, 0)->queue) > 0);
    close_lanes(lanes, spool);
    free(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_outage_leaves_the_other_shards_their_part_of_the_spool),
        cmocka_unit_test(jobs_never_share_a_lane_and_find_theirs_after_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
