/* The simulator's command line. */
#pragma once

#include "tests/simulator/agents.h"

typedef struct {
    cw_sim_options options;
    cw_sim_agents_options agents; /* Without its callbacks. */
    const char *events;           /* These four are NULL unless asked for. */
    const char *events_dir;
    const char *server;
    const char *truth;
    int64_t connections;
    cw_sim_fault slow; /* Of --slow-rank, which is among the options' faults as well. */
} cw_sim_command;

/* Prints help or a usage error and exits where that is called for. The result borrows `argv`. */
cw_sim_command cw_sim_parse_command(int argc, char **argv);
