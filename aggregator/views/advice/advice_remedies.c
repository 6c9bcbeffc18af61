#include "aggregator/views/advice/advice_remedies.h"

#include "common/memory.h"

/* Below this share of another bandwidth, one is worth looking into. */
#define LOW_SHARE (CW_CONTENTION_PERCENT / 100.0)

const char cw_how_to_get_transfers[] =
    "On Ascend, profile at Level1 or above and import the trace, the database or "
    "communication.json. Elsewhere, record transfers with their link, size and end.";
const char cw_how_to_get_kernels[] =
    "On Ascend, also import kernel_details.csv, the trace or the profiler's database. Elsewhere, "
    "give compute records a name.";
const char cw_how_to_get_flags[] =
    "Only Ascend's profiler database and its recent traces have these flags. An events file can "
    "state them as relayed, retried and states_retries.";

static const char *network_check(cw_hardware hardware)
{
    return hardware == CW_HARDWARE_ASCEND
               ? "Read the link state and error counters of these ranks' ports with hccn_tool "
                 "(-link -g, -stat -g)"
               : "Read the link state and error counters of these ranks' network ports (ibstat, "
                 "ethtool -S)";
}

static const char *topology_check(cw_hardware hardware)
{
    return hardware == CW_HARDWARE_ASCEND   ? "npu-smi info -t topo"
           : hardware == CW_HARDWARE_NVIDIA ? "nvidia-smi topo -m"
                                            : "lstopo";
}

char *cw_rule_remedy(cw_rule rule, cw_hardware hardware)
{
    bool is_ascend = hardware == CW_HARDWARE_ASCEND;
    switch (rule) {
    case CW_RULE_ALIGNMENT:
        return cw_format(
            "Pad these buffers or gradient buckets so that each member's share is a multiple of "
            "512 bytes.%s",
            is_ascend ? "" : " That figure is Ascend's, so measure the gain on this hardware.");
    case CW_RULE_RETRANSMISSION:
        return cw_format("%s. Then check that the switches and the nodes agree on flow control "
                         "(PFC and ECN), and look for a bad cable or transceiver.%s",
                         network_check(hardware),
                         is_ascend ? " HCCL_RDMA_TIMEOUT sets how long a lost packet is waited for."
                                   : "");
    case CW_RULE_RELAY_RETRY:
        return cw_format("The job survived a network fault that may still be there. %s, and "
                         "repair the port or take its node out.",
                         network_check(hardware));
    case CW_RULE_SMALL_SDMA:
    case CW_RULE_SMALL_RDMA:
        return cw_strdup(
            "If the cost matters, send fewer and larger messages: raise the gradient bucket size, "
            "the batch size or gradient accumulation, reduce scalars together, and if memory "
            "allows shard less (ZeRO 1 or 2 instead of 3).");
    default:
        return cw_strdup(
            "Transfers and matmuls share the device's memory bandwidth. Time a few steps with "
            "their overlap turned off, and keep whichever is faster. Small transfers are slow "
            "without any contention, so look at the sizes first.");
    }
}

char *cw_bandwidth_remedy(const cw_spread *spread, cw_link_class link_class, cw_hardware hardware)
{
    double max = cw_spread_max(spread);
    long slowest = (long)spread->slowest.rank;
    if (cw_load_bandwidth(&spread->slowest) < LOW_SHARE * max)
        return cw_format("See whether rank %ld sends smaller packets ('bandwidth --rank %ld --by "
                         "size') or has one slow link ('matrix --rank %ld --value bandwidth'). If "
                         "it is a link, check %s%s.",
                         slowest, slowest, slowest,
                         link_class == CW_LINK_SDMA ? "the wiring with " : "its port and cable",
                         link_class == CW_LINK_SDMA ? topology_check(hardware) : "");
    if (max < LOW_SHARE * spread->timed_bytes / spread->ideal_ns)
        return cw_strdup("All ranks are well below the reference, so no one link is to blame. "
                         "'bandwidth --by size' shows whether large packets do better, and "
                         "--reference sets the figure for this hardware.");
    return NULL;
}
