#include "aggregator/analysis/spread.h"

void cw_spread_add(cw_spread *spread, const cw_link_load *load, int64_t elapsed_ns)
{
    bool is_first = !cw_spread_has_traffic(spread);
    spread->ranks++;
    if (!load || !(cw_load_bandwidth(load) > 0)) {
        spread->idle_ranks++;
        return;
    }
    double bandwidth = cw_load_bandwidth(load);
    spread->sum += bandwidth;
    spread->timed_bytes += (double)load->timed_bytes;
    spread->ideal_ns += load->ideal_ns;
    if (is_first || bandwidth > cw_load_bandwidth(&spread->fastest))
        spread->fastest = *load;
    if (is_first || bandwidth < cw_load_bandwidth(&spread->slowest)) {
        spread->slowest = *load;
        spread->slowest_elapsed_ns = elapsed_ns;
    }
}

double cw_spread_max(const cw_spread *spread)
{
    return cw_load_bandwidth(&spread->fastest);
}

double cw_spread_min(const cw_spread *spread)
{
    return spread->idle_ranks ? 0 : cw_load_bandwidth(&spread->slowest);
}

/* Transfers on several planes run at once, so their summed time can exceed the operations'. */
int64_t cw_spread_cost_ns(const cw_spread *spread)
{
    int64_t time_ns = cw_min(spread->slowest.time_ns, spread->slowest_elapsed_ns);
    double share = 1 - cw_load_bandwidth(&spread->slowest) / cw_spread_max(spread);
    return llround(fmin(share * (double)time_ns, (double)CW_MAX_TIME_NS));
}
