/* The script that `bench plan` writes: settings, the fixed part in script.sh, and the tasks. */
#pragma once

#include <stdio.h>

#include "cli/suite/tasks.h"

/* It owns its arrays and their texts. */
typedef struct {
    const char *suite;
    bool is_slurm;
    bool uses_host_memory;
    char *programs;       /* Their folder with a final slash, or "" for PATH. */
    cw_array launch_with; /* Of char *: the launcher and the user's flags for it. */
    cw_array hosts;       /* Of char *. Empty if the launcher knows them. */
    cw_array notes;       /* Of char *: "KEY: VALUE" for every log. */
    int64_t nodes, ranks_per_node;
    int64_t rounds;  /* Of pairs; 0 to run on all nodes at once. */
    int64_t limit_s; /* For one run. */
    cw_array tasks;  /* Of cw_task. */
} cw_plan;

void cw_plan_write(const cw_plan *plan, FILE *out);
void cw_plan_free(cw_plan *plan);
