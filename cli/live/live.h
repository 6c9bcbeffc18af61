/* The commands that go on until they are stopped. Each returns the exit status. */
#pragma once

#include "cli/arguments.h"

/* Whether `top` is to take the screen, and not to print one frame. */
bool cw_top_is_live(const cw_invocation *invocation);
int cw_run_top(const cw_invocation *invocation);

int cw_follow_incidents(const cw_invocation *invocation);
