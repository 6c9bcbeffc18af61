#include "aggregator/ingest/backlog.h"

#include "tests/support.h"

/* A batch is named by its offset, which is its place in the log. */
static void add(cw_backlog *backlog, int64_t attempt, int64_t rank, int64_t load, uint64_t snapshot)
{
    size_t offset = backlog->batches.count;
    *CW_PUSH(&backlog->batches, cw_waiting_batch) = (cw_waiting_batch){
        attempt, rank, offset, NULL, 100 * attempt + rank, snapshot, .load = load};
}

/* `expected` has a digit for each batch, and `superseded` a star under those that are. */
static void assert_order(cw_backlog *backlog, const char *expected, const char *superseded)
{
    cw_backlog_order(backlog);
    CW_EACH (const cw_waiting_batch, each, &backlog->batches) {
        assert_int_equal(each->offset, *expected++ - '0');
        assert_int_equal(each->is_superseded, *superseded++ == '*');
    }
    assert_int_equal(*expected, 0);
    cw_backlog_free(backlog);
}

TEST(a_rank_s_seconds_are_taken_together_and_attempts_apart)
{
    cw_backlog backlog = {0};
    for (int second = 0; second < 2; second++) {
        add(&backlog, 2, 0, 50, 0);
        add(&backlog, 1, 1, 50, 0);
        add(&backlog, 1, 0, 50, 0);
    }
    assert_order(&backlog, "251403", "      ");
}

TEST(a_long_backlog_goes_round_the_ranks_in_laps)
{
    cw_backlog backlog = {0};
    for (int64_t rank = 0; rank < 2; rank++) {
        for (int batch = 0; batch < 4; batch++)
            add(&backlog, 1, rank, 600, 0);
    }
    assert_order(&backlog, "01452367", "        ");
}

TEST(only_a_newer_snapshot_of_the_same_source_supersedes)
{
    cw_backlog backlog = {0};
    add(&backlog, 1, 0, 20, 5);
    add(&backlog, 1, 1, 20, 8);
    add(&backlog, 1, 0, 50, 0);
    add(&backlog, 1, 0, 20, 6);
    add(&backlog, 1, 1, 20, 7);
    assert_order(&backlog, "02314", "*    ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_s_seconds_are_taken_together_and_attempts_apart),
        cmocka_unit_test(a_long_backlog_goes_round_the_ranks_in_laps),
        cmocka_unit_test(only_a_newer_snapshot_of_the_same_source_supersedes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
