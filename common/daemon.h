/* What the main programs of the agent and the aggregator share. */
#pragma once

/* Comes before anything else. Holds back SIGTERM and SIGINT, allows as many descriptors as the
 * system does, and makes wrong usage exit with 2. */
void cw_daemon_prepare(void);

/* Returns at SIGTERM or SIGINT. A second such signal then ends the process at once. */
void cw_daemon_wait_for_stop(void);

/* The value of an environment variable, unless it is unset or empty. */
const char *cw_daemon_setting(const char *variable, const char *otherwise);
