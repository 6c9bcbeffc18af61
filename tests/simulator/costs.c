#include "tests/simulator/costs.h"

#include "tests/simulator/workload.h"

enum {
    HOST_LATENCY_NS = 2000,
    HOST_BYTES_PER_NS = 200,
    NETWORK_LATENCY_NS = 8000,
    NETWORK_BYTES_PER_NS = 25,
};

static int64_t with_noise(const cw_sim_options *options, cw_sim_stream stream, int64_t rank,
                          int64_t draw, int64_t ns)
{
    /* In proportion, so that a job with a fault and without it has the same luck. */
    double percent = (double)options->noise_percent * cw_sim_fraction(options, stream, rank, draw);
    return ns + (int64_t)((double)ns * percent / 100);
}

static double longer_by(double percent)
{
    return 1 + percent / 100;
}

bool cw_sim_fault_slows(const cw_sim_options *options, const cw_sim_fault *fault, int64_t rank)
{
    switch (fault->kind) {
    case CW_SIM_SLOW_RANK:
    case CW_SIM_INPUT_STALL:
        return rank == fault->rank;
    case CW_SIM_SLOW_HOST:
        return cw_sim_host_of(options, rank) == fault->host;
    case CW_SIM_HEAVY_STAGE:
        return cw_sim_stage_of(options, rank) == fault->stage;
    default:
        return fault->kind == CW_SIM_JOB_SLOWDOWN;
    }
}

int64_t cw_sim_compute_ns(const cw_sim_options *options, int64_t rank, int64_t step, int64_t draw,
                          const cw_sim_action *action)
{
    double ns = (double)action->duration_ns * cw_sim_load(options, rank, step, action);
    if (options->card_percent)
        ns *= longer_by((double)options->card_percent *
                        cw_sim_fraction(options, CW_SIM_CARD, rank, 0));
    CW_SIM_EACH_FAULT (fault, options) {
        if (fault->kind != CW_SIM_INPUT_STALL && cw_sim_fault_is_on(fault, step) &&
            cw_sim_fault_slows(options, fault, rank))
            ns *= longer_by((double)fault->percent);
    }
    return with_noise(options, CW_SIM_COMPUTE_NOISE, rank, draw, (int64_t)ns);
}

int64_t cw_sim_transfer_ns(const cw_sim_options *options, int64_t rank, int64_t step, int64_t draw,
                           int64_t peer, int64_t bytes)
{
    bool near = cw_sim_same_host(options, rank, peer);
    int64_t ns = bytes / (near ? HOST_BYTES_PER_NS : NETWORK_BYTES_PER_NS);
    CW_SIM_EACH_FAULT (fault, options) {
        if (fault->kind == CW_SIM_SLOW_LINK && fault->rank == rank &&
            cw_sim_fault_is_on(fault, step) &&
            peer == cw_sim_neighbour(options, (cw_sim_axis)fault->axis, rank))
            ns = (int64_t)((double)ns * longer_by((double)fault->percent));
    }
    ns += near ? HOST_LATENCY_NS : NETWORK_LATENCY_NS;
    return with_noise(options, CW_SIM_TRANSFER_NOISE, rank, draw, ns);
}

/* The next three give a pause as a percentage of a step's compute. */

static double input_percent(const cw_sim_options *options, int64_t rank, int64_t step)
{
    double percent = 0;
    /* Kernels are compiled and caches filled, less with each step. */
    if (step < options->warmup_steps)
        percent = (200 + 200 * cw_sim_fraction(options, CW_SIM_WARMUP, rank, step)) /
                  (double)((step + 1) * (step + 1));
    CW_SIM_EACH_FAULT (fault, options) {
        if (fault->kind == CW_SIM_INPUT_STALL && fault->rank == rank &&
            cw_sim_fault_is_on(fault, step))
            percent += (double)fault->percent;
    }
    return percent;
}

static double garbage_percent(const cw_sim_options *options, int64_t rank, int64_t step,
                              int64_t microbatch)
{
    uint64_t passes = (uint64_t)(options->gc_every * options->microbatches);
    int64_t pass = step * options->microbatches + microbatch;
    bool collects = passes && cw_sim_random(options, CW_SIM_GARBAGE, rank, pass) % passes == 0;
    return collects ? (double)options->gc_percent : 0;
}

/* The first replica writes the model, unless it is sharded over all of them. */
static double saving_percent(const cw_sim_options *options, int64_t rank, int64_t step)
{
    if (!options->fsdp && cw_sim_replica_of(options, rank))
        return 0;
    return (double)options->checkpoint_percent *
           (1 - cw_sim_fraction(options, CW_SIM_WRITING, rank, step) / 4);
}

int64_t cw_sim_pause_ns(const cw_sim_options *options, int64_t rank, int64_t step,
                        const cw_sim_action *action)
{
    double percent = action->work == CW_SIM_INPUT ? input_percent(options, rank, step)
                     : action->work == CW_SIM_SAVE
                         ? saving_percent(options, rank, step)
                         : garbage_percent(options, rank, step, action->microbatch);
    return (int64_t)((double)options->step_us * 1000 * percent / 100);
}

bool cw_sim_same_host(const cw_sim_options *options, int64_t rank, int64_t peer)
{
    return cw_sim_host_of(options, rank) == cw_sim_host_of(options, peer);
}

int64_t cw_sim_ring_bytes(cw_op_type type, int64_t bytes, int64_t size, int64_t place)
{
    if (type == CW_BROADCAST)
        return place < size - 1 ? bytes : 0;
    return (type == CW_ALL_REDUCE ? 2 : 1) * bytes * (size - 1) / size;
}
