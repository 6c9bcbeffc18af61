#include "aggregator/views/fleet/agent_health.h"

#include "tests/support.h"

static const char *state_at(cw_agent_status status, int64_t seconds)
{
    return cw_agent_state_word(cw_agent_state_of(&status, seconds * CW_SECOND));
}

TEST(an_agent_is_silent_after_three_missed_reports_whatever_it_last_said)
{
    cw_agent_status behind = {.spooled_bytes = 4096};
    assert_string_equal(state_at(behind, 15), "spooling");
    assert_string_equal(state_at(behind, 16), "silent");
    assert_string_equal(state_at((cw_agent_status){.is_stopping = 1}, 16), "stopped");
    assert_string_equal(state_at((cw_agent_status){.role = CW_AGENT_OF_COMMAND}, 16), "stopped");
}

TEST(only_recent_drops_are_a_concern)
{
    assert_string_equal(state_at((cw_agent_status){.dropped = 9}, 1), "ok");
    cw_agent_status dropping = {.dropped = 9, .is_dropping = 1, .spooled_bytes = 4096};
    assert_string_equal(state_at(dropping, 1), "dropping");
}

TEST(a_command_hides_no_silent_agent_but_replaces_a_stopped_one)
{
    cw_agent_status own = {.role = CW_AGENT_OF_RINGS};
    cw_agent_status command = {.role = CW_AGENT_OF_COMMAND, .heard_ns = 600 * CW_SECOND};
    assert_true(cw_agent_precedes(&own, &command));
    assert_false(cw_agent_precedes(&command, &own));
    own.is_stopping = 1;
    assert_true(cw_agent_precedes(&command, &own));
    assert_false(cw_agent_precedes(&own, &command));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_agent_is_silent_after_three_missed_reports_whatever_it_last_said),
        cmocka_unit_test(only_recent_drops_are_a_concern),
        cmocka_unit_test(a_command_hides_no_silent_agent_but_replaces_a_stopped_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
