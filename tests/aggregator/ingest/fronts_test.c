#include "aggregator/ingest/fronts.h"

#include "common/number.h"
#include "tests/support.h"

TEST(the_hindmost_process_that_still_sends_decides)
{
    cw_fronts fronts;
    cw_fronts_init(&fronts);
    cw_fronts_update(&fronts, 0);
    assert_int_equal(fronts.passed, CW_NULL);

    cw_fronts_note(&fronts, 1, 10, 100);
    cw_fronts_note(&fronts, 2, 50, 200);
    cw_fronts_update(&fronts, 100);
    assert_in_range(fronts.passed, 7, 9);
    cw_fronts_update(&fronts, 101);
    assert_in_range(fronts.passed, 47, 49);
    cw_fronts_note(&fronts, 1, 20, 300);
    cw_fronts_update(&fronts, 101);
    assert_in_range(fronts.passed, 17, 19);
    cw_fronts_free(&fronts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hindmost_process_that_still_sends_decides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
