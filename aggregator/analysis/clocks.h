/* Each rank's offset and drift against a common clock.
 *
 * The members of a synchronising collective end together, and a receive that was waiting ends with
 * its send. Such ends give a line between two ranks' clocks, and the most trustworthy lines are
 * chained from each rank to the lowest that it is connected with. docs/views.md has the rules. */
#pragma once

#include "aggregator/analysis/clock_fit.h"
#include "proto/model.h"

/* A bounded sample of the ends of operations, which does not depend on the order of adding. */
typedef struct {
    cw_map series;
} cw_clock_samples;

void cw_clock_samples_init(cw_clock_samples *samples);
void cw_clock_samples_free(cw_clock_samples *samples);

/* Passes over operations that say nothing of clocks. */
void cw_clock_samples_add(cw_clock_samples *samples, const cw_op *op);

typedef struct {
    int64_t rank;
    int64_t reference;  /* The lowest rank that it is connected with, which may be itself. */
    cw_clock_line line; /* From its own clock to that rank's. */
    double residual_ns; /* Of the fit that tied it to another rank; 0 if none did. */
    bool by_messages;   /* That fit had no collective to go by, and is rougher. */
} cw_clock;

/* Makes `clocks` a map of cw_clock by rank, which the caller frees. */
void cw_clocks_estimate(const cw_clock_samples *samples, cw_map *clocks);

/* A rank that the map lacks is its own reference. */
cw_clock cw_clock_of(const cw_map *clocks, int64_t rank);
