#include "tests/simulator/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL /* Of a size that the compiler knows, a draw is a few instructions. */
#include <xxhash.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/suggest.h"
#include "tests/simulator/schedule.h"

enum {
    MAX_RANKS = 1 << 20,
    MAX_STEPS = 10000000,
};

cw_sim_options cw_sim_defaults(void)
{
    return (cw_sim_options){
        .seed = 1,
        .tp = 2,
        .pp = 2,
        .dp = 2,
        .ep = 1,
        .ranks_per_host = 8,
        .schedule = "1f1b",
        .sends = "buffered",
        .steps = 10,
        .microbatches = 2,
        .layers = 2,
        .step_us = 100000,
        .noise_percent = 3,
        .overlap = true,
        .gc_percent = 20,
        .checkpoint_percent = 500,
        .stall_s = 300,
        .epoch_ns = 1790000000 * CW_SECOND,
        .step_marks = true,
        .compute = true,
        .groups = true,
        .roles = true,
        .hosts = true,
        .bytes = true,
        .lost_run = 1,
    };
}

typedef struct {
    const char *name;
    int64_t value, low, high;
} range;

static cw_error *check_ranges(const range *ranges, size_t count)
{
    for (const range *at = ranges; at < ranges + count; at++) {
        if (at->value < at->low || at->value > at->high)
            return cw_error_new(CW_USAGE, "%s must be from %" PRId64 " to %" PRId64, at->name,
                                at->low, at->high);
    }
    return NULL;
}

static cw_error *check_fault_group(const cw_sim_options *options, const cw_sim_fault *fault)
{
    int64_t kind = fault->kind, axis = kind == CW_SIM_HOT_EXPERT ? CW_SIM_EP : fault->axis;
    if (axis == CW_NULL)
        return kind == CW_SIM_SLOW_LINK || kind == CW_SIM_WRONG_ORDER
                   ? cw_error_new(CW_USAGE, "it needs a group")
                   : NULL;
    bool in_collective = kind >= CW_SIM_STUCK_DEVICE && kind <= CW_SIM_WRONG_ORDER;
    if ((in_collective && axis == CW_SIM_PP) ||
        (kind == CW_SIM_WRONG_ORDER && axis == CW_SIM_WORLD) ||
        (kind == CW_SIM_WRONG_SIZE && axis == CW_SIM_EP))
        return cw_error_new(CW_USAGE, "it cannot happen in a %s group", cw_sim_roles[axis]);
    if (cw_sim_group_of(options, (cw_sim_axis)axis, 0).size < 2)
        return cw_error_new(CW_USAGE, "it needs --%s of 2 or more", cw_sim_roles[axis]);
    return NULL;
}

static cw_error *check_fault(const cw_sim_options *options, const cw_sim_fault *fault)
{
    int64_t kind = fault->kind, last = cw_sim_ranks(options) - 1;
    range ranges[] = {
        {"rank", fault->rank, 0, last},
        {"percent", fault->percent, 0, kind == CW_SIM_DATA_IMBALANCE ? 100 : 1000000},
        {"from", fault->from, 0, options->steps - 1},
        {"to", cw_min(fault->to, MAX_STEPS), fault->from + 1, MAX_STEPS},
        {"at", fault->at, 0, 100},
    };
    if (kind == CW_SIM_SLOW_HOST || kind == CW_SIM_OUTAGE)
        ranges[0] = (range){"host", fault->host, 0, cw_sim_host_of(options, last)};
    if (kind == CW_SIM_HEAVY_STAGE)
        ranges[0] = (range){"stage", fault->stage, 0, options->pp - 1};
    size_t skipped = kind == CW_SIM_DATA_IMBALANCE || kind == CW_SIM_JOB_SLOWDOWN;
    CW_TRY(check_ranges(ranges + skipped, CW_COUNT(ranges) - skipped));
    return check_fault_group(options, fault);
}

cw_error *cw_sim_check(const cw_sim_options *options)
{
    const range ranges[] = {
        {"--tp", options->tp, 1, MAX_RANKS},
        {"--pp", options->pp, 1, MAX_RANKS},
        {"--dp", options->dp, 1, MAX_RANKS},
        {"--ep", options->ep, 1, 256},
        {"--ranks-per-host", options->ranks_per_host, 1, MAX_RANKS},
        {"--steps", options->steps, 1, MAX_STEPS},
        {"--microbatches", options->microbatches, 1, 1024},
        {"--layers", options->layers, 1, CW_SIM_MAX_LAYERS},
        {"--step-us", options->step_us, 100, 600000000},
        {"--noise-percent", options->noise_percent, 0, 1000},
        {"--card-percent", options->card_percent, 0, 100},
        {"--uneven-percent", options->uneven_percent, 0, 100},
        {"--warmup-steps", options->warmup_steps, 0, MAX_STEPS},
        {"--gc-every", options->gc_every, 0, MAX_STEPS},
        {"--gc-percent", options->gc_percent, 0, 10000},
        {"--checkpoint-every", options->checkpoint_every, 0, MAX_STEPS},
        {"--checkpoint-percent", options->checkpoint_percent, 0, 1000000},
        {"--stall-s", options->stall_s, 1, 86400},
        {"--skew-ms", options->skew_ms, 0, 86400000},
        {"--drift-ppm", options->drift_ppm, 0, 10000},
        {"--lost-ppm", options->lost_ppm, 0, 1000000},
        {"--lost-run", options->lost_run, 1, 1000000},
    };
    CW_TRY(check_ranges(ranges, CW_COUNT(ranges)));
    CW_TRY(check_ranges(&(range){"tp * pp * dp", cw_sim_ranks(options), 2, MAX_RANKS}, 1));
    if (options->dp % options->ep)
        return cw_error_new(CW_USAGE, "--ep must divide --dp");
    CW_SIM_EACH_FAULT (fault, options)
        CW_TRY(cw_error_wrap(check_fault(options, fault), "%s", cw_sim_fault_name(fault)));
    return cw_sim_check_schedule(options);
}

cw_error *cw_sim_plant(cw_sim_options *options, cw_sim_fault fault)
{
    if (options->fault_count == CW_SIM_MAX_FAULTS)
        return cw_error_new(CW_USAGE, "a job can have %d faults at most", CW_SIM_MAX_FAULTS);
    options->faults[options->fault_count++] = fault;
    return NULL;
}

bool cw_sim_stops(const cw_sim_options *options)
{
    CW_SIM_EACH_FAULT (fault, options) {
        if (cw_sim_fault_stops(fault))
            return true;
    }
    return false;
}

cw_error *cw_sim_choose(const char *what, const char *word, const char *const *names, size_t count,
                        int64_t *index)
{
    for (*index = 0; *index < (int64_t)count; ++*index) {
        if (strcmp(names[*index], word) == 0)
            return NULL;
    }
    char *suggestion = cw_suggest(word, names, count);
    cw_error *error = cw_error_new(CW_USAGE, "no %s '%s'; %s", what, word, suggestion);
    free(suggestion);
    return error;
}

uint64_t cw_sim_random(const cw_sim_options *options, cw_sim_stream stream, int64_t rank,
                       int64_t index)
{
    int64_t key[] = {options->seed, stream, rank, index};
    return XXH3_64bits(key, sizeof key);
}

double cw_sim_fraction(const cw_sim_options *options, cw_sim_stream stream, int64_t rank,
                       int64_t index)
{
    return (double)(cw_sim_random(options, stream, rank, index) >> 11) * 0x1p-53;
}

/* From minus to plus `limit`. */
static int64_t spread(const cw_sim_options *options, int64_t rank, int64_t index, int64_t limit)
{
    if (!limit)
        return 0;
    uint64_t draw = cw_sim_random(options, CW_SIM_CLOCK, rank, index);
    return (int64_t)(draw % (uint64_t)(2 * limit + 1)) - limit;
}

cw_sim_dial cw_sim_dial_of(const cw_sim_options *options, int64_t rank)
{
    return (cw_sim_dial){options->epoch_ns +
                             spread(options, rank, 0, options->skew_ms * CW_MILLISECOND / 2),
                         spread(options, rank, 1, options->drift_ppm * 1000)};
}

int64_t cw_sim_read(cw_sim_dial dial, int64_t true_ns)
{
    if (true_ns == CW_NULL)
        return CW_NULL;
    int64_t drift_ns =
        true_ns / CW_SECOND * dial.drift_ppb + true_ns % CW_SECOND * dial.drift_ppb / CW_SECOND;
    return dial.start_ns + true_ns + drift_ns;
}

int64_t cw_sim_clock(const cw_sim_options *options, int64_t rank, int64_t true_ns)
{
    return cw_sim_read(cw_sim_dial_of(options, rank), true_ns);
}
