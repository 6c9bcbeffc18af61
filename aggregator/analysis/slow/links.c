#include "aggregator/analysis/slow/links.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/digest.h"
#include "common/memory.h"

enum {
    MOST_SEARCHED = 256 /* Calls before a transfer, for the one that it belongs to. */
};

/* One pair's transfers of one kind. */
typedef struct {
    uint64_t kind;
    int64_t src, dst;
    cw_symbol group, link;
    double time_ns, size;
    bool is_doubtful, leaves_host;
    double slowest_rate; /* Of its messages; 0 if it has transfer records. */
} flow;

typedef struct {
    cw_graph *graph;
    const cw_slow_state *state;
    cw_map *uses;
    cw_map flows;
} survey;

int64_t cw_size_class(double bytes)
{
    return bytes >= 1 ? (int64_t)(8 * log2(bytes) + 0.5) : -1;
}

int64_t cw_span_class(const int64_t *ranks, size_t count)
{
    uint64_t digest = cw_digest(0, count ? ranks[count - 1] - ranks[0] : 0);
    for (int64_t size = 2; size <= 16; size *= 2) {
        int64_t hosts = 1;
        for (size_t i = 1; i < count; i++)
            hosts += ranks[i] / size != ranks[i - 1] / size;
        digest = cw_digest(digest, hosts);
    }
    return (int64_t)digest;
}

static cw_symbol host_of(const survey *s, int64_t rank)
{
    const cw_rank_state *found = cw_map_find(&s->state->ranks, &rank);
    return found ? found->host : CW_NULL;
}

/* Without sizes, only the same call of the same crew is alike. Without a kind of link or hosts,
 * pairs that are equally far apart may be. */
static void add_flow(survey *s, const cw_node *node, const cw_transfer *sent, double time_ns)
{
    const cw_channel *channel = node->meeting->channel;
    int64_t src = node->runner->state->rank;
    cw_symbol from = node->runner->state->host, to = host_of(s, sent->peer);
    bool has_hosts = from != CW_NULL && to != CW_NULL;
    uint64_t kind = cw_digest(channel->is_message ? 0 : (uint64_t)channel->known->size, sent->link);
    kind = cw_digest(kind, sent->bytes == CW_NULL ? (int64_t)node->slot->habit->key
                                                  : cw_size_class((double)sent->bytes));
    const int64_t ends[] = {cw_min(src, sent->peer), cw_max(src, sent->peer)};
    if (has_hosts || sent->link == CW_NULL)
        kind = cw_digest(kind, has_hosts ? -(from == to) : cw_span_class(ends, 2));
    flow *sum = cw_map_insert(&s->flows, &(flow){kind, src, sent->peer}, NULL);
    *sum = (flow){kind,
                  src,
                  sent->peer,
                  channel->group,
                  sent->link,
                  sum->time_ns + time_ns,
                  sum->size + (double)cw_max(1, sent->bytes),
                  !has_hosts && sent->link == CW_NULL,
                  has_hosts && from != to,
                  sum->slowest_rate};
    if (!channel->has_transfers)
        sum->slowest_rate = fmax(sum->slowest_rate, time_ns / (double)cw_max(1, sent->bytes));
    int64_t meeting = node->meeting - (cw_meeting *)s->graph->meetings.items;
    cw_link_use *use = cw_map_insert(s->uses, (int64_t[]){meeting, src, sent->peer}, NULL);
    use->time_ns += time_ns;
}

static const cw_node *owner_of(const cw_runner *runner, size_t begun, const cw_transfer *sent)
{
    for (size_t i = begun; i-- > 0 && begun - i <= MOST_SEARCHED;) {
        const cw_call *call = runner->nodes[i].call;
        if (call->group == sent->group && call->seq == sent->seq && call->known_type != CW_RECV &&
            (!call->is_message || call->peer == sent->peer))
            return &runner->nodes[i];
    }
    return NULL;
}

static void add_transfers(survey *s, const cw_runner *runner)
{
    size_t begun = 0;
    for (size_t i = 0; i < cw_queue_length(runner->queue, CW_FED_TRANSFERS); i++) {
        const cw_transfer *sent = cw_queue_at(runner->queue, CW_FED_TRANSFERS, i);
        if (sent->start_ns > runner->part->extras_ns)
            break;
        while (begun < runner->count && runner->nodes[begun].call->start_ns <= sent->start_ns)
            begun++;
        const cw_node *owner = owner_of(runner, begun, sent);
        if (owner) {
            owner->meeting->channel->has_transfers = true;
            add_flow(s, owner, sent, (double)(sent->end_ns - sent->start_ns));
        }
    }
}

/* Between processes of one host, times taken by the host show its scheduler and no link. */
static bool times_link(const cw_meeting *message)
{
    cw_symbol host = message->first->runner->state->host;
    return !message->is_blurred &&
           (message->first->call->blocked_ns == CW_NULL || host == CW_NULL ||
            host != message->second->runner->state->host);
}

static void add_messages(survey *s)
{
    CW_EACH (const cw_meeting, message, &s->graph->meetings) {
        const cw_channel *channel = message->channel;
        if (!channel->is_message || !message->is_whole || channel->has_transfers ||
            !times_link(message))
            continue;
        cw_transfer sent = {.peer = message->second->runner->state->rank,
                            .link = CW_NULL,
                            .bytes = message->first->call->bytes};
        add_flow(s, message->first, &sent, message->transfer_ns);
    }
}

/* As a measure for others. A receive that begins in mid-transfer makes its message seem quick, so
 * only the slowest is believed. */
static double rate_of(const flow *each)
{
    return fmax(each->time_ns / each->size, each->slowest_rate);
}

static int by_kind_and_rate(const void *left, const void *right)
{
    const flow *a = left, *b = right;
    double faster = rate_of(a) - rate_of(b);
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (faster != 0)
        return faster < 0 ? -1 : 1;
    return a->src != b->src ? cw_compare(a->src, b->src) : cw_compare(a->dst, b->dst);
}

typedef struct {
    cw_signal signal;
    double usual_ns, worst_ns;
} pair_total;

static void add_kind(const flow *flows, size_t count, cw_map *pairs)
{
    /* One host's network can hold two thirds of the links between a few hosts. */
    const flow *middle = &flows[(count - 1) / (flows->leaves_host ? 3 : 2)];
    for (const flow *each = flows; each < flows + count && count > 1; each++) {
        bool added;
        pair_total *pair =
            cw_map_insert(pairs, &(cw_subject){CW_SLOW_LINK, each->src, each->dst}, &added);
        double usual_ns = each->size * rate_of(middle);
        pair->signal.took_ns += each->time_ns;
        pair->usual_ns += usual_ns;
        if (!added && each->time_ns - usual_ns <= pair->worst_ns)
            continue;
        pair->worst_ns = each->time_ns - usual_ns;
        pair->signal = (cw_signal){pair->signal.subject,
                                   0,
                                   pair->signal.took_ns,
                                   (int64_t)count - 1,
                                   each->group,
                                   each->link,
                                   NAN,
                                   .is_doubtful = each->is_doubtful};
    }
}

static bool is_high(const cw_graph *graph, const cw_signal *signal)
{
    return signal->score >= cw_transfer_floor(signal->took_ns, graph->length_ns);
}

static void flag_channels(cw_graph *graph, const cw_map *uses, const cw_map *pairs)
{
    CW_EACH (const cw_link_use, use, &uses->items) {
        const pair_total *pair =
            cw_map_find(pairs, &(cw_subject){CW_SLOW_LINK, use->src, use->dst});
        if (pair && is_high(graph, &pair->signal))
            CW_AT(&graph->meetings, cw_meeting, use->meeting)->channel->has_slow_link = true;
    }
}

void cw_signal_links(cw_graph *graph, const cw_slow_state *state, cw_map *uses, cw_array *signals)
{
    survey s = {graph, state, uses, CW_MAP(flow, 3)};
    cw_map_clear(uses);
    CW_EACH (const cw_runner, runner, &graph->runners)
        add_transfers(&s, runner);
    add_messages(&s);
    cw_array_sort(&s.flows.items, sizeof(flow), by_kind_and_rate);
    cw_map pairs = CW_MAP(pair_total, 3);
    const flow *flows = s.flows.items.items;
    for (size_t first = 0, end = 0; first < s.flows.items.count; first = end) {
        while (end < s.flows.items.count && flows[end].kind == flows[first].kind)
            end++;
        add_kind(flows + first, end - first, &pairs);
    }
    bool any_slow = false;
    CW_EACH (pair_total, pair, &pairs.items) {
        pair->signal.score = pair->usual_ns > 0 ? log(pair->signal.took_ns / pair->usual_ns) : NAN;
        any_slow |= is_high(graph, &pair->signal);
        *CW_PUSH(signals, cw_signal) = pair->signal;
    }
    if (any_slow)
        flag_channels(graph, uses, &pairs);
    cw_map_free(&pairs);
    cw_map_free(&s.flows);
}

void cw_apply_link_trials(cw_graph *graph, const cw_map *uses)
{
    cw_link_use *slowest = cw_alloc(graph->meetings.count * sizeof *slowest);
    CW_EACH (const cw_link_use, use, &uses->items) {
        slowest[use->meeting].time_ns = fmax(slowest[use->meeting].time_ns, use->time_ns);
        slowest[use->meeting].trial_ns = fmax(slowest[use->meeting].trial_ns, use->trial_ns);
    }
    for (size_t i = 0; i < graph->meetings.count; i++) {
        cw_meeting *meeting = CW_AT(&graph->meetings, cw_meeting, i);
        if (slowest[i].trial_ns < slowest[i].time_ns)
            meeting->trial_ns = fmax(meeting->trial_ns - slowest[i].time_ns + slowest[i].trial_ns,
                                     meeting->trial_ns * slowest[i].trial_ns / slowest[i].time_ns);
    }
    free(slowest);
}
