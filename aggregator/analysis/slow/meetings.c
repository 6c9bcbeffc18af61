#include "aggregator/analysis/slow/meetings.h"

#include <math.h>

#include "aggregator/analysis/median.h"

/* Whether no other call of its rank ends with it, so that its length is its own. */
static bool is_alone(const cw_runner *runner, const cw_node *node)
{
    return (node == runner->nodes || node[-1].end_ns != node->end_ns) &&
           (node + 1 == runner->nodes + runner->count || node[1].end_ns != node->end_ns);
}

static void note_side(const cw_runner *runner, const cw_node *node)
{
    cw_meeting *message = node->meeting;
    if (node == message->first) {
        message->send = (cw_message_end){node->start_ns, node->end_ns};
        message->is_sent_alone = is_alone(runner, node);
    } else if (node == message->second) {
        message->receive = (cw_message_end){node->start_ns, node->end_ns};
        message->is_received_alone = is_alone(runner, node);
    }
}

/* A collective's transfer is the least time that a member spent in it with its channel free. If the
 * last to arrive may be missing, like calls of other groups bound it. */
void cw_time_calls(const cw_graph *graph, const cw_runner *runner)
{
    cw_port *ports = graph->ports.items;
    for (size_t i = 0; i < runner->ports; i++)
        ports[runner->first_port + i].ended_ns = CW_NULL;
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        cw_port *port = &ports[node->port];
        cw_meeting *meeting = node->meeting;
        int64_t free_ns = port->ended_ns <= node->end_ns && !node->is_message
                              ? cw_max(node->start_ns, port->ended_ns)
                              : node->start_ns;
        port->ended_ns = node->end_ns;
        meeting->transfer_ns = cw_smaller(meeting->transfer_ns, (double)(node->end_ns - free_ns));
        if (!meeting->is_whole || !meeting->channel->is_matched)
            meeting->transfer_ns = cw_smaller(meeting->transfer_ns, cw_slot_least_ns(node->slot));
        if (node->is_message)
            note_side(runner, node);
    }
}

static double length_of(cw_message_end side)
{
    return (double)(side.end_ns - side.start_ns);
}

static void bound_clocks(cw_graph *graph)
{
    CW_EACH (cw_pair, pair, &graph->pairs.items)
        pair->ahead_ns = CW_NULL;
    CW_EACH (const cw_meeting, message, &graph->meetings) {
        cw_pair *pair = message->channel->pair;
        if (!pair || !message->is_whole)
            continue;
        int64_t sent_ns =
            message->send.start_ns + (message->is_sent_alone ? (int64_t)message->transfer_ns : 0);
        pair->ahead_ns = cw_min(pair->ahead_ns, cw_minus(message->receive.end_ns, sent_ns));
    }
}

static int64_t offset_of(const cw_pair *pair)
{
    return pair->back ? pair->ahead_ns / 2 - pair->back->ahead_ns / 2 : pair->ahead_ns;
}

static double size_of(const cw_meeting *message)
{
    return (double)cw_max(1, message->bytes);
}

/* The longest time for a byte of a send that clearly ended before its receive began; 0 if there is
 * none. Sends that take about as long or less do not wait for their receivers. */
static double buffered_rate(const cw_meeting *first, const cw_meeting *end)
{
    double rate = 0;
    int64_t offset_ns = offset_of(first->channel->pair);
    for (const cw_meeting *message = first; message < end; message++) {
        if (!message->is_whole || !message->is_sent_alone)
            continue;
        int64_t idle_ns =
            cw_minus(cw_minus(message->receive.start_ns, offset_ns), message->send.end_ns);
        if ((double)idle_ns > length_of(message->send) / 2)
            rate = cw_larger(rate, length_of(message->send) / size_of(message));
    }
    return rate;
}

static bool went_alone(const cw_meeting *message)
{
    return message->is_sent_alone && message->is_received_alone;
}

/* Both ends of a message can be held up by calls that they were issued with. So a transfer is no
 * longer than is usual for its channel, or than one that went alone. */
static void time_messages(cw_meeting *first, cw_meeting *end, double buffered, cw_array *rates)
{
    double alone = INFINITY;
    bool all_alone = true;
    rates->count = 0;
    for (cw_meeting *message = first; message < end; message++) {
        if (!message->is_whole)
            continue;
        double sending_ns = length_of(message->send);
        bool is_buffered = sending_ns <= CW_WAITED * buffered * size_of(message);
        message->shortest_ns = message->transfer_ns;
        if (is_buffered && message->is_sent_alone)
            message->transfer_ns = sending_ns;
        message->sender_waits = !is_buffered && sending_ns > length_of(message->receive);
        double rate = *CW_PUSH(rates, double) = message->transfer_ns / size_of(message);
        alone = went_alone(message) ? cw_smaller(alone, rate) : alone;
        all_alone &= went_alone(message);
    }
    if (all_alone)
        return;
    double usual = cw_smaller(CW_WAITED * cw_select_median(rates), alone);
    for (cw_meeting *message = first; message < end; message++) {
        if (message->is_whole && !went_alone(message))
            message->transfer_ns = cw_smaller(message->transfer_ns, usual * size_of(message));
    }
}

/* The least buffered rate of the channels with one size and kind of path. */
typedef struct {
    int64_t size, is_local;
    double rate;
} like_rate;

static like_rate *like_rate_of(cw_map *rates, const cw_channel *channel)
{
    int64_t key[] = {channel->largest_bytes, channel->pair->hosts[0] == channel->pair->hosts[1]};
    return cw_map_insert(rates, key, NULL);
}

/* A channel whose receiver is never late cannot show that its sends are buffered. Like ones can. */
void cw_time_meetings(cw_graph *graph)
{
    cw_map rates = CW_MAP(like_rate, 2);
    bound_clocks(graph);
    CW_EACH (cw_channel, channel, &graph->channels.items) {
        const cw_meeting *first = CW_AT(&graph->meetings, cw_meeting, channel->first_meeting);
        if (!channel->pair)
            continue;
        channel->buffered_rate = buffered_rate(first, first + channel->meetings);
        if (channel->buffered_rate <= 0)
            continue;
        like_rate *like = like_rate_of(&rates, channel);
        like->rate = like->rate > 0 ? cw_smaller(like->rate, channel->buffered_rate)
                                    : channel->buffered_rate;
    }
    CW_EACH (const cw_channel, channel, &graph->channels.items) {
        cw_meeting *first = CW_AT(&graph->meetings, cw_meeting, channel->first_meeting);
        if (channel->pair)
            time_messages(first, first + channel->meetings,
                          cw_larger(channel->buffered_rate, like_rate_of(&rates, channel)->rate),
                          &graph->values);
    }
    cw_map_free(&rates);
}
