/* Signals that point at no hardware: stages, data, and the job against its own past. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* For each runner, after cw_find_work(): sets what the signals of stages need of its nodes. */
void cw_measure_stage_work(cw_runner *runner);

/* These append signals. */
void cw_signal_stages(cw_graph *graph, cw_array *signals);
void cw_signal_data(cw_graph *graph, cw_job_state *job, cw_array *signals);

/* It also returns the score of a typical rank's own time against its past, or NaN. */
double cw_signal_job(cw_graph *graph, cw_job_state *job, cw_array *signals);
