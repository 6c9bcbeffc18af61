#include <stdlib.h>

#include "aggregator/data/lately.h"
#include "common/memory.h"
#include "tests/support.h"

#define EPOCH (1790000000 * CW_SECOND)

static size_t count_at(cw_lately *lately, int64_t now_ns)
{
    cw_array jobs = {0};
    assert_ok(cw_lately_list(lately, NULL, now_ns, &jobs));
    size_t count = jobs.count;
    cw_array_free(&jobs);
    return count;
}

TEST(a_job_is_listed_until_a_quarter_of_an_hour_after_it_was_last_heard_of)
{
    cw_lately lately = {.has_read_store = true};
    cw_lately_note(&lately, "once", EPOCH);
    cw_lately_note(&lately, "twice", EPOCH);
    cw_lately_note(&lately, "twice", EPOCH + 600 * CW_SECOND);
    assert_int_equal(count_at(&lately, EPOCH + 899 * CW_SECOND), 2);
    assert_int_equal(count_at(&lately, EPOCH + 901 * CW_SECOND), 1);
    assert_int_equal(count_at(&lately, EPOCH + 1501 * CW_SECOND), 0);
    cw_lately_free(&lately);
}

TEST(old_jobs_are_forgotten_even_if_nobody_asks)
{
    cw_lately lately = {0};
    for (int64_t second = 0; second < 20000; second++) {
        char *name = cw_format("job-%ld", (long)second);
        cw_lately_note(&lately, name, EPOCH + second * CW_SECOND);
        free(name);
        assert_in_range(lately.jobs.items.count, 1, 2 * CW_LATELY_NS / CW_SECOND);
    }
    cw_lately_free(&lately);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_listed_until_a_quarter_of_an_hour_after_it_was_last_heard_of),
        cmocka_unit_test(old_jobs_are_forgotten_even_if_nobody_asks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
