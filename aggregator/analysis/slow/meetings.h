/* How long each meeting's transfer took, and who waits for whom in it. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* For each runner, once its calls' lengths are final: tells its meetings of them. */
void cw_time_calls(const cw_graph *graph, const cw_runner *runner);

/* After that: settles transfer_ns on the meetings. */
void cw_time_meetings(cw_graph *graph);

/* A call that takes this many times its transfer has waited for something. */
#define CW_WAITED 1.5

typedef struct {
    double own_ns; /* How long it takes however early the others are. */
    bool gates;    /* The meeting cannot end without it. */
    bool waits;    /* It cannot end before the meeting does. */
} cw_role;

static inline cw_role cw_role_of(const cw_node *node)
{
    const cw_meeting *meeting = node->meeting;
    double transfer_ns = meeting->transfer_ns, length_ns = cw_node_length(node);
    if (!node->is_message) {
        bool waits = node->synchronises || node->known_type == CW_ALLTOALLV ||
                     length_ns > CW_WAITED * transfer_ns;
        return (cw_role){waits ? 0 : transfer_ns, true, waits};
    }
    if (!meeting->channel->is_message || !meeting->is_whole)
        return (cw_role){transfer_ns};
    if (node == meeting->first)
        return (cw_role){transfer_ns, true, meeting->sender_waits};
    if (node == meeting->second)
        return (cw_role){cw_smaller(transfer_ns, length_ns), meeting->sender_waits, true};
    return (cw_role){meeting->shortest_ns};
}
