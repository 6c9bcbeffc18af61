#include "agent/backoff.h"
#include "common/number.h"
#include "tests/support.h"

TEST(delays_double_to_a_cap_and_a_spell_is_reported_once)
{
    cw_backoff backoff = {.seed = 1};
    int64_t now = 5 * CW_SECOND;
    for (int spell = 0; spell < 2; spell++) {
        int complaints = 0;
        for (int i = 0; i < 30; i++, now = backoff.retry_at_ns) {
            complaints += cw_backoff_fail(&backoff, now);
            int64_t limit = cw_min(50 * CW_MILLISECOND << i, 2 * CW_SECOND);
            assert_in_range(backoff.retry_at_ns - now, limit / 2, limit);
        }
        assert_int_equal(complaints, 1);
        assert_true(cw_backoff_succeed(&backoff));
        assert_false(cw_backoff_succeed(&backoff));
        assert_true(backoff.retry_at_ns <= now);
    }
}

TEST(a_blip_is_not_reported)
{
    cw_backoff backoff = {0};
    assert_false(cw_backoff_fail(&backoff, CW_SECOND));
    assert_false(cw_backoff_fail(&backoff, backoff.retry_at_ns));
    assert_false(cw_backoff_succeed(&backoff));
}

TEST(a_local_store_is_retried_quickly_and_quietly)
{
    cw_backoff backoff = {.local = true};
    cw_backoff_succeed(&backoff);
    int64_t now = 0;
    for (; !cw_backoff_fail(&backoff, now); now = backoff.retry_at_ns)
        assert_true(backoff.retry_at_ns - now <= 200 * CW_MILLISECOND && now < 15 * CW_SECOND);
    assert_true(now >= 15 * CW_SECOND);
}

TEST(agents_that_fail_together_return_apart)
{
    int early = 0;
    for (uint64_t seed = 0; seed < 1000; seed++) {
        cw_backoff backoff = {.seed = seed};
        cw_backoff_fail(&backoff, 0);
        early += backoff.retry_at_ns < CW_FIRST_RETRY_NS * 3 / 4;
    }
    assert_in_range(early, 400, 600);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(delays_double_to_a_cap_and_a_spell_is_reported_once),
        cmocka_unit_test(a_blip_is_not_reported),
        cmocka_unit_test(a_local_store_is_retried_quickly_and_quietly),
        cmocka_unit_test(agents_that_fail_together_return_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
