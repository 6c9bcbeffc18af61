#include "aggregator/analysis/sparseness.h"

#include "common/clock.h"
#include "tests/support.h"

#define SPAN_NS (CW_SPAN_SLICES * CW_SLICE_NS)

typedef struct {
    cw_catalog catalog;
    cw_sparseness sparseness;
    int64_t ranks, now_ns;
    bool is_live;
} job;

static void begin(job *j, int64_t ranks, bool is_live)
{
    *j = (job){.ranks = ranks, .is_live = is_live};
    cw_catalog_init(&j->catalog);
    cw_sparseness_init(&j->sparseness, &j->catalog, CW_NULL);
}

static void end(job *j)
{
    cw_sparseness_free(&j->sparseness);
    cw_catalog_free(&j->catalog);
}

/* One batch. The ranks' clocks are a minute apart. */
static void send(job *j, int64_t each, int64_t gap_ns)
{
    cw_records records = {0};
    for (int64_t i = 0; i < j->ranks * each; i++) {
        cw_op *op = cw_records_add(&records, CW_OP);
        op->rank = i % j->ranks;
        op->start_ns = op->rank * 60 * CW_SECOND + j->now_ns + i / j->ranks * gap_ns;
    }
    cw_sparseness_note(&j->sparseness, &records.of[CW_OP]);
    for (int64_t i = 0; i < each; i++, j->now_ns += gap_ns) {
        int64_t slice = cw_narrow_slice_of(j->now_ns, 0);
        if (slice > j->sparseness.decided_to)
            cw_sparseness_decide(&j->sparseness, &j->catalog, slice, j->is_live);
    }
    cw_records_free(&records);
}

static void run_until(job *j, int64_t span, int64_t a_second)
{
    while (j->now_ns + CW_SECOND < span * SPAN_NS)
        send(j, a_second, CW_SECOND / a_second);
}

/* `expected` has a W for each wide span. */
static void assert_spans(const job *j, const char *expected)
{
    for (int64_t span = 0; expected[span]; span++) {
        int64_t slice = cw_slice_of(&j->catalog, span * SPAN_NS, 0);
        assert_int_equal(slice, span * CW_SPAN_SLICES + (expected[span] == 'W' ? 7 : 0));
    }
}

static void assert_file(int64_t ranks, int64_t each, int64_t gap_ns, const char *expected)
{
    job j;
    begin(&j, ranks, false);
    send(&j, each, gap_ns);
    assert_spans(&j, expected);
    end(&j);
}

TEST(a_file_is_wide_only_where_ranks_make_few_calls_for_long)
{
    assert_file(4, 500, CW_SECOND / 2, "WWWWWWWW");
    assert_file(4, 5000, CW_SECOND / 50, "...");
    assert_file(1000, 10, CW_SECOND / 2, ".");
    assert_file(4, 10, 100 * CW_SECOND, "....");
}

TEST(a_running_job_follows_its_pace_both_ways)
{
    job j;
    begin(&j, 32, true);
    run_until(&j, 4, 2);
    run_until(&j, 6, 50);
    run_until(&j, 10, 2);
    assert_spans(&j, "..WWW...WW");
    assert_int_equal(j.catalog.wide.items.count, 2);
    end(&j);
}

TEST(a_pause_does_not_widen_a_busy_job)
{
    job j;
    begin(&j, 32, true);
    run_until(&j, 2, 50);
    j.now_ns += 4 * SPAN_NS;
    run_until(&j, 9, 50);
    assert_spans(&j, ".........");
    end(&j);
}

TEST(a_time_far_ahead_leaves_the_spans_before_it_narrow)
{
    job j;
    begin(&j, 32, true);
    run_until(&j, 3, 2);
    cw_sparseness_decide(&j.sparseness, &j.catalog, 20000, true);
    run_until(&j, 6, 50);
    assert_spans(&j, "..W...");
    end(&j);
}

TEST(a_time_far_ahead_does_not_make_a_busy_file_look_sparse)
{
    job j;
    begin(&j, 4, false);
    cw_records records = {0};
    for (int64_t i = 0; i < 4000; i++) {
        cw_op *op = cw_records_add(&records, CW_OP);
        op->rank = i % j.ranks;
        op->start_ns = i == 500 ? 86400 * CW_SECOND : i / j.ranks * CW_SECOND / 50;
    }
    cw_sparseness_note(&j.sparseness, &records.of[CW_OP]);
    cw_sparseness_decide(&j.sparseness, &j.catalog, 20000, false);
    assert_spans(&j, "...");
    cw_records_free(&records);
    end(&j);
}

TEST(a_restart_goes_on_as_before_and_changes_no_span_that_is_in_use)
{
    job j;
    begin(&j, 32, true);
    run_until(&j, 3, 2);
    cw_sparseness_free(&j.sparseness);
    cw_sparseness_init(&j.sparseness, &j.catalog, cw_slice_of(&j.catalog, j.now_ns, 0));
    run_until(&j, 5, 2);
    assert_spans(&j, "..WWW");
    end(&j);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_wide_only_where_ranks_make_few_calls_for_long),
        cmocka_unit_test(a_running_job_follows_its_pace_both_ways),
        cmocka_unit_test(a_pause_does_not_widen_a_busy_job),
        cmocka_unit_test(a_time_far_ahead_leaves_the_spans_before_it_narrow),
        cmocka_unit_test(a_time_far_ahead_does_not_make_a_busy_file_look_sparse),
        cmocka_unit_test(a_restart_goes_on_as_before_and_changes_no_span_that_is_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
