/* Writes a simulated job as events files. */
#pragma once

#include "tests/simulator/simulator.h"

/* To the file `path` ("-" is standard output) or, `per_rank`, to rank-N.jsonl in that folder. A
 * group is declared in its first member's file. Borrows `path`. */
cw_sim_output *cw_sim_files_new(const cw_sim_options *options, const char *path, bool per_rank);
