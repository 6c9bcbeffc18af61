/* Steps and ranks in bins, so that a job of any size fits one picture. docs/views.md has the rules.
 */
#pragma once

#include "aggregator/analysis/overlap.h"

/* A step that one rank has finished. What is not known is NaN. */
typedef struct {
    int64_t rank;
    double length_ns, communication_ns, exposed_ns, wait_ns;
} cw_rank_step;

typedef struct {
    int64_t step;
    cw_array ranks; /* cw_rank_step; never empty. */
} cw_step_figures;

/* Neighbours among the steps that were read. Borrows them. */
typedef struct {
    const cw_step_figures *steps;
    size_t count;
} cw_step_bin;

/* Adds the finished steps among one rank's activities, which are in order, to a map of
 * cw_step_figures. */
void cw_step_figures_add(cw_map *steps, const cw_array *activities, const cw_catalog *catalog);
void cw_step_figures_free(cw_map *steps);

/* The mean over ranks of the figure at that offset in cw_rank_step. */
double cw_step_mean(const cw_step_figures *step, size_t offset);

/* How much longer a rank worked than the median rank, as a mean over a bin's steps. */
typedef struct {
    int64_t rank;
    double late_ns;
    double length_ns;
} cw_lateness;

/* Appends a cw_lateness for each rank that finished any of the steps, by rank. */
void cw_lateness_of(cw_step_bin bin, cw_array *ranks);

/* Takes each rank's median over the bins off its lateness. `bins` holds what cw_lateness_of() gave,
 * as cw_array. */
void cw_lateness_less_usual(cw_array *bins);
