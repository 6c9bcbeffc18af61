/* The seeds that a property test tries. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct {
    uint64_t first, count;
} cw_sim_seeds;

/* Takes the arguments FIRST COUNT, if the test was given them. */
static inline void cw_sim_seeds_read(cw_sim_seeds *seeds, int argc, char **argv)
{
    if (argc == 3)
        *seeds = (cw_sim_seeds){strtoull(argv[1], NULL, 10), strtoull(argv[2], NULL, 10)};
}

/* Tries them all, so that one run shows every failure. */
static inline uint64_t cw_sim_seeds_failing(cw_sim_seeds seeds, bool (*holds_for)(uint64_t seed))
{
    uint64_t failed = 0;
    for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; seed++)
        failed += !holds_for(seed);
    return failed;
}
