#include "tests/simulator/options.h"

#include <inttypes.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/number.h"
#include "tests/simulator/schedule.h"

enum {
    MAX_RANKS = 1 << 20
};

cw_sim_options cw_sim_defaults(void)
{
    return (cw_sim_options){
        .seed = 1,
        .tp = 2,
        .pp = 2,
        .dp = 2,
        .ranks_per_host = 8,
        .schedule = "1f1b",
        .steps = 10,
        .microbatches = 2,
        .layers = 2,
        .step_us = 100000,
        .noise_percent = 3,
        .overlap = true,
        .slow_rank = CW_NULL,
        .slow_percent = 50,
        .epoch_ns = 1790000000 * CW_SECOND,
        .step_marks = true,
        .compute = true,
        .groups = true,
    };
}

cw_error *cw_sim_check(const cw_sim_options *options)
{
    const struct {
        const char *name;
        int64_t value, low, high;
    } ranges[] = {
        {"tp", options->tp, 1, MAX_RANKS},
        {"pp", options->pp, 1, MAX_RANKS},
        {"dp", options->dp, 1, MAX_RANKS},
        {"ranks-per-host", options->ranks_per_host, 1, MAX_RANKS},
        {"steps", options->steps, 1, 10000000},
        {"microbatches", options->microbatches, 1, 1024},
        {"layers", options->layers, 1, CW_SIM_MAX_LAYERS},
        {"step-us", options->step_us, 100, 600000000},
        {"noise-percent", options->noise_percent, 0, 1000},
        {"slow-percent", options->slow_percent, 0, 10000},
        {"skew-ms", options->skew_ms, 0, 86400000},
        {"drift-ppm", options->drift_ppm, 0, 10000},
    };
    for (size_t i = 0; i < CW_COUNT(ranges); i++) {
        if (ranges[i].value < ranges[i].low || ranges[i].value > ranges[i].high)
            return cw_error_new(CW_USAGE, "--%s must be from %" PRId64 " to %" PRId64,
                                ranges[i].name, ranges[i].low, ranges[i].high);
    }
    int64_t ranks = cw_sim_ranks(options);
    if (ranks < 2 || ranks > MAX_RANKS)
        return cw_error_new(CW_USAGE, "tp * pp * dp must be from 2 to %d", MAX_RANKS);
    if (options->slow_rank != CW_NULL && (options->slow_rank < 0 || options->slow_rank >= ranks))
        return cw_error_new(CW_USAGE, "--slow-rank must be from 0 to %" PRId64, ranks - 1);
    return cw_sim_check_schedule(options->schedule);
}

uint64_t cw_sim_random(const cw_sim_options *options, cw_sim_stream stream, int64_t rank,
                       int64_t index)
{
    int64_t key[] = {options->seed, stream, rank, index};
    return XXH3_64bits(key, sizeof key);
}

/* From minus to plus `limit`. */
static int64_t spread(const cw_sim_options *options, int64_t rank, int64_t index, int64_t limit)
{
    if (!limit)
        return 0;
    uint64_t draw = cw_sim_random(options, CW_SIM_CLOCK, rank, index);
    return (int64_t)(draw % (uint64_t)(2 * limit + 1)) - limit;
}

int64_t cw_sim_clock(const cw_sim_options *options, int64_t rank, int64_t true_ns)
{
    int64_t offset_ns = spread(options, rank, 0, options->skew_ms * CW_MILLISECOND / 2);
    int64_t drift_ppb = spread(options, rank, 1, options->drift_ppm * 1000);
    int64_t drift_ns =
        true_ns / CW_SECOND * drift_ppb + true_ns % CW_SECOND * drift_ppb / CW_SECOND;
    return options->epoch_ns + offset_ns + true_ns + drift_ns;
}
