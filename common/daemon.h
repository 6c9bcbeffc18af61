/* What the main programs of the agent and the aggregator share. */
#pragma once

#include <stdbool.h>

/* Comes before anything else. Holds back SIGTERM and SIGINT, allows as many descriptors as the
 * system does, and makes wrong usage exit with 2. */
void cw_daemon_prepare(void);

/* Returns true at SIGTERM or SIGINT, and a second such signal then ends the process at once. False
 * asks the main program to stop its work and start it again. */
bool cw_daemon_wait_for_stop(void);

/* For a main program that can do so, before it starts any thread. Then any thread may ask. */
void cw_daemon_allow_restarts(void);
bool cw_daemon_can_restart(void);
void cw_daemon_ask_for_restart(void);

/* The value of an environment variable, unless it is unset or empty. */
const char *cw_daemon_setting(const char *variable, const char *otherwise);
