#include "tests/simulator/costs.h"

enum {
    HOST_LATENCY_NS = 2000,
    HOST_BYTES_PER_NS = 200,
    NETWORK_LATENCY_NS = 8000,
    NETWORK_BYTES_PER_NS = 25,
};

static int64_t with_noise(const cw_sim_options *options, cw_sim_stream stream, int64_t rank,
                          int64_t draw, int64_t ns)
{
    uint64_t most = (uint64_t)(ns * options->noise_percent / 100);
    return ns + (int64_t)(cw_sim_random(options, stream, rank, draw) % (most + 1));
}

int64_t cw_sim_compute_ns(const cw_sim_options *options, int64_t rank, int64_t draw,
                          int64_t healthy_ns)
{
    int64_t extra_ns = rank == options->slow_rank ? healthy_ns * options->slow_percent / 100 : 0;
    return with_noise(options, CW_SIM_COMPUTE_NOISE, rank, draw, healthy_ns + extra_ns);
}

int64_t cw_sim_transfer_ns(const cw_sim_options *options, int64_t rank, int64_t draw, int64_t peer,
                           int64_t bytes)
{
    int64_t ns = cw_sim_same_host(options, rank, peer)
                     ? HOST_LATENCY_NS + bytes / HOST_BYTES_PER_NS
                     : NETWORK_LATENCY_NS + bytes / NETWORK_BYTES_PER_NS;
    return with_noise(options, CW_SIM_TRANSFER_NOISE, rank, draw, ns);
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
