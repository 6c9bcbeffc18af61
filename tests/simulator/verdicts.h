/* What a detector should say of each planted fault. docs/simulator.md lists the fields. */
#pragma once

#include <stdio.h>

#include "tests/simulator/options.h"

/* Writes a JSON array. To find the costs it runs the job again, and once more without each fault
 * that slows it. */
void cw_sim_write_verdicts(const cw_sim_options *options, FILE *out);
