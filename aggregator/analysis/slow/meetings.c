#include "aggregator/analysis/slow/meetings.h"

#include <math.h>

#include "aggregator/analysis/median.h"

/* A call that takes this many times its transfer has waited for something. */
#define WAITED 1.5

/* A collective's transfer is the least time that a member spent in it with its channel free. If the
 * last to arrive may be missing, like calls of other groups bound it. */
static void time_collectives(cw_graph *graph)
{
    CW_EACH (cw_meeting, meeting, &graph->meetings)
        meeting->transfer_ns = meeting->members ? INFINITY : 0;
    CW_EACH (cw_port, port, &graph->ports)
        port->ended_ns = CW_NULL;
    CW_EACH (cw_node, node, &graph->nodes) {
        cw_port *port = CW_AT(&graph->ports, cw_port, node->port);
        cw_meeting *meeting = node->meeting;
        int64_t free_ns = port->ended_ns <= node->end_ns && !node->call->is_message
                              ? cw_max(node->start_ns, port->ended_ns)
                              : node->start_ns;
        port->ended_ns = node->end_ns;
        meeting->transfer_ns = fmin(meeting->transfer_ns, (double)(node->end_ns - free_ns));
        if (!meeting->is_whole || !meeting->channel->is_matched)
            meeting->transfer_ns = fmin(meeting->transfer_ns, node->slot->least_ns);
    }
    CW_EACH (cw_node, node, &graph->nodes) {
        double transfer_ns = node->meeting->transfer_ns;
        node->gates = !node->call->is_message;
        node->waits =
            node->gates && (node->call->synchronises || node->call->known_type == CW_ALLTOALLV ||
                            cw_node_length(node) > WAITED * transfer_ns);
        node->own_ns = node->waits ? 0 : transfer_ns;
    }
}

/* Whether no other call of its rank ends with it, so that its length is its own. */
static bool is_alone(const cw_node *node)
{
    const cw_runner *runner = node->runner;
    return (node == runner->nodes || node[-1].end_ns != node->end_ns) &&
           (node + 1 == runner->nodes + runner->count || node[1].end_ns != node->end_ns);
}

/* How far the receiver's clock can at most be ahead of the sender's. */
typedef struct {
    int64_t sender, receiver;
    int64_t ahead_ns;
} clock_bound;

static void bound_clocks(const cw_graph *graph, cw_map *bounds)
{
    CW_EACH (const cw_meeting, message, &graph->meetings) {
        if (!message->channel->is_message || !message->is_whole)
            continue;
        const cw_node *send = message->first, *receive = message->second;
        int64_t sent_ns = send->start_ns + (is_alone(send) ? (int64_t)message->transfer_ns : 0);
        bool added;
        clock_bound *bound = cw_map_insert(
            bounds, (int64_t[]){send->runner->state->rank, receive->runner->state->rank}, &added);
        int64_t ahead_ns = cw_minus(receive->end_ns, sent_ns);
        bound->ahead_ns = added ? ahead_ns : cw_min(bound->ahead_ns, ahead_ns);
    }
}

static int64_t offset_of(const cw_map *bounds, const cw_meeting *message)
{
    int64_t sender = message->first->runner->state->rank;
    int64_t receiver = message->second->runner->state->rank;
    const clock_bound *forth = cw_map_find(bounds, (int64_t[]){sender, receiver});
    const clock_bound *back = cw_map_find(bounds, (int64_t[]){receiver, sender});
    return back ? forth->ahead_ns / 2 - back->ahead_ns / 2 : forth->ahead_ns;
}

static double size_of(const cw_meeting *message)
{
    return (double)cw_max(1, message->first->call->bytes);
}

/* The longest time for a byte of a send that clearly ended before its receive began; 0 if there is
 * none. Sends that take about as long or less do not wait for their receivers. */
static double buffered_rate(const cw_meeting *first, const cw_meeting *end, const cw_map *bounds)
{
    double rate = 0;
    int64_t offset_ns = CW_NULL;
    for (const cw_meeting *message = first; message < end; message++) {
        if (!message->is_whole || !is_alone(message->first))
            continue;
        offset_ns = offset_ns == CW_NULL ? offset_of(bounds, message) : offset_ns;
        const cw_node *send = message->first;
        int64_t idle_ns = cw_minus(cw_minus(message->second->start_ns, offset_ns), send->end_ns);
        if ((double)idle_ns > cw_node_length(send) / 2)
            rate = fmax(rate, cw_node_length(send) / size_of(message));
    }
    return rate;
}

/* Both ends of a message can be held up by calls that they were issued with. So a transfer is no
 * longer than is usual for its channel, or than one that went alone. */
static void time_messages(cw_meeting *first, cw_meeting *end, double buffered, cw_array *rates)
{
    double alone = INFINITY;
    rates->count = 0;
    for (cw_meeting *message = first; message < end; message++) {
        if (!message->is_whole)
            continue;
        cw_node *send = message->first, *receive = message->second;
        bool is_buffered = cw_node_length(send) <= WAITED * buffered * size_of(message);
        if (is_buffered && is_alone(send))
            message->transfer_ns = cw_node_length(send);
        send->waits = receive->gates =
            !is_buffered && cw_node_length(send) > cw_node_length(receive);
        send->gates = receive->waits = true;
        *CW_PUSH(rates, double) = message->transfer_ns / size_of(message);
        if (is_alone(send) && is_alone(receive))
            alone = fmin(alone, message->transfer_ns / size_of(message));
    }
    double usual = fmin(WAITED * cw_lower_median(rates), alone);
    for (cw_meeting *message = first; message < end; message++) {
        if (!message->is_whole)
            continue;
        if (!is_alone(message->first) || !is_alone(message->second))
            message->transfer_ns = fmin(message->transfer_ns, usual * size_of(message));
        message->first->own_ns = message->transfer_ns;
        message->second->own_ns = fmin(message->transfer_ns, cw_node_length(message->second));
    }
}

/* The least buffered rate of the channels with one size and kind of path. */
typedef struct {
    int64_t size, is_local;
    double rate;
} like_rate;

static like_rate *like_rate_of(cw_map *rates, const cw_meeting *message, const cw_meeting *end)
{
    while (message + 1 < end && !message->is_whole)
        message++;
    int64_t key[] = {message->channel->largest_bytes,
                     message->is_whole && message->first->runner->state->host ==
                                              message->second->runner->state->host};
    return cw_map_insert(rates, key, NULL);
}

/* A channel whose receiver is never late cannot show that its sends are buffered. Like ones can. */
void cw_time_meetings(cw_graph *graph)
{
    time_collectives(graph);
    cw_map bounds = CW_MAP(clock_bound, 2), rates = CW_MAP(like_rate, 2);
    bound_clocks(graph, &bounds);
    CW_EACH (cw_channel, channel, &graph->channels.items) {
        cw_meeting *first = CW_AT(&graph->meetings, cw_meeting, channel->first_meeting);
        if (channel->is_message && channel->is_matched)
            channel->buffered_rate = buffered_rate(first, first + channel->meetings, &bounds);
        if (channel->buffered_rate <= 0)
            continue;
        like_rate *like = like_rate_of(&rates, first, first + channel->meetings);
        like->rate =
            like->rate > 0 ? fmin(like->rate, channel->buffered_rate) : channel->buffered_rate;
    }
    CW_EACH (const cw_channel, channel, &graph->channels.items) {
        cw_meeting *first = CW_AT(&graph->meetings, cw_meeting, channel->first_meeting);
        cw_meeting *end = first + channel->meetings;
        if (channel->is_message && channel->is_matched)
            time_messages(first, end,
                          fmax(channel->buffered_rate, like_rate_of(&rates, first, end)->rate),
                          &graph->values);
    }
    cw_map_free(&bounds);
    cw_map_free(&rates);
}
