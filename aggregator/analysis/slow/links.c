#include "aggregator/analysis/slow/links.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/digest.h"
#include "aggregator/analysis/median.h"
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
    cw_map *uses, *flows;
} survey;

/* The flows of one kind. */
typedef struct {
    uint64_t kind;
    cw_array flows; /* const flow * */
} kind_flows;

typedef struct {
    cw_signal signal;
    double usual_ns, worst_ns;
    const flow *first;
} pair_total;

void cw_link_survey_init(cw_link_survey *links)
{
    *links = (cw_link_survey){CW_MAP(cw_link_use, 3), CW_MAP(flow, 3), CW_MAP(pair_total, 3)};
}

void cw_link_survey_free(cw_link_survey *links)
{
    cw_map_free(&links->uses);
    cw_map_free(&links->flows);
    cw_map_free(&links->pairs);
}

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
static flow *flow_of(survey *s, const cw_channel *channel, const cw_pair *pair, const cw_node *node,
                     const cw_transfer *sent)
{
    int64_t src = pair->sender, dst = pair->receiver;
    cw_symbol from = pair->hosts[0], to = pair->hosts[1];
    bool has_hosts = from != CW_NULL && to != CW_NULL;
    uint64_t kind = cw_digest(channel->is_message ? 0 : (uint64_t)channel->known->size, sent->link);
    kind = cw_digest(kind, sent->bytes == CW_NULL ? (int64_t)node->slot->key
                                                  : cw_size_class((double)sent->bytes));
    const int64_t ends[] = {cw_min(src, dst), cw_max(src, dst)};
    if (has_hosts || sent->link == CW_NULL)
        kind = cw_digest(kind, has_hosts ? -(from == to) : cw_span_class(ends, 2));
    flow *sum = cw_map_insert(s->flows, (int64_t[]){(int64_t)kind, src, dst}, NULL);
    sum->group = channel->group;
    sum->link = sent->link;
    sum->is_doubtful = !has_hosts && sent->link == CW_NULL;
    sum->leaves_host = has_hosts && from != to;
    return sum;
}

static int64_t index_of(const survey *s, const cw_meeting *meeting)
{
    return meeting - (const cw_meeting *)s->graph->meetings.items;
}

static void add_transfer(survey *s, const cw_node *owner, const cw_transfer *sent)
{
    const cw_rank_state *from = owner->runner->state;
    cw_pair pair = {from->rank, sent->peer, .hosts = {from->host, host_of(s, sent->peer)}};
    double time_ns = (double)(sent->end_ns - sent->start_ns);
    owner->meeting->channel->has_transfers = true;
    flow *sum = flow_of(s, owner->meeting->channel, &pair, owner, sent);
    sum->time_ns += time_ns;
    sum->size += (double)cw_max(1, sent->bytes);
    int64_t key[] = {index_of(s, owner->meeting), from->rank, sent->peer};
    ((cw_link_use *)cw_map_insert(s->uses, key, NULL))->time_ns += time_ns;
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
        if (owner)
            add_transfer(s, owner, sent);
    }
}

/* Between processes of one host, times taken by the host show its scheduler and no link. */
static bool times_link(const cw_meeting *message)
{
    const cw_symbol *hosts = message->channel->pair->hosts;
    return !message->is_blurred &&
           (!message->is_timed_by_host || hosts[0] == CW_NULL || hosts[0] != hosts[1]);
}

static void add_messages(survey *s, const cw_channel *channel)
{
    const cw_meeting *first = CW_AT(&s->graph->meetings, cw_meeting, channel->first_meeting);
    const cw_pair *pair = channel->pair;
    cw_transfer sent = {.link = CW_NULL, .bytes = CW_NULL};
    flow *sum = NULL;
    for (const cw_meeting *message = first; message < first + channel->meetings; message++) {
        if (!message->is_whole || !times_link(message))
            continue;
        if (sent.bytes == CW_NULL || sent.bytes != message->bytes) {
            sent.bytes = message->bytes;
            sum = flow_of(s, channel, pair, message->first, &sent);
        }
        double size = (double)cw_max(1, message->bytes);
        sum->time_ns += message->transfer_ns;
        sum->size += size;
        sum->slowest_rate = cw_larger(sum->slowest_rate, message->transfer_ns / size);
        *CW_PUSH(&s->uses->items, cw_link_use) =
            (cw_link_use){index_of(s, message), pair->sender, pair->receiver, message->transfer_ns};
    }
}

/* As a measure for others. A receive that begins in mid-transfer makes its message seem quick, so
 * only the slowest is believed. */
static double rate_of(const flow *each)
{
    return cw_larger(each->time_ns / each->size, each->slowest_rate);
}

static int by_first_flow(const void *left, const void *right)
{
    const flow *a = (*(const pair_total *const *)left)->first;
    const flow *b = (*(const pair_total *const *)right)->first;
    double faster = rate_of(a) - rate_of(b);
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (faster != 0)
        return faster < 0 ? -1 : 1;
    return a->src != b->src ? cw_compare(a->src, b->src) : cw_compare(a->dst, b->dst);
}

static void add_kind(const cw_array *flows, cw_map *pairs, cw_array *rates)
{
    size_t count = flows->count;
    rates->count = 0;
    CW_EACH (const flow *, each, flows)
        *CW_PUSH(rates, double) = rate_of(*each);
    /* One host's network can hold two thirds of the links between a few hosts. */
    bool leaves_host = (*CW_AT(flows, const flow *, 0))->leaves_host;
    double usual_rate = cw_select_value(rates, (count - 1) / (leaves_host ? 3 : 2));
    for (size_t i = 0; i < count && count > 1; i++) {
        const flow *each = *CW_AT(flows, const flow *, i);
        bool added;
        pair_total *pair =
            cw_map_insert(pairs, &(cw_subject){CW_SLOW_LINK, each->src, each->dst}, &added);
        double usual_ns = each->size * usual_rate;
        pair->first = added ? each : pair->first;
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

static void add_up_pairs(cw_link_survey *links, cw_array *scratch)
{
    cw_map kinds = CW_MAP(kind_flows, 1);
    CW_EACH (const flow, each, &links->flows.items) {
        /* Turned so that the map sorts them as unsigned. */
        kind_flows *same = cw_map_insert(&kinds, &(uint64_t){each->kind ^ UINT64_C(1) << 63}, NULL);
        *CW_PUSH(&same->flows, const flow *) = each;
    }
    cw_map_sort(&kinds);
    CW_EACH (kind_flows, same, &kinds.items) {
        add_kind(&same->flows, &links->pairs, scratch);
        cw_array_free(&same->flows);
    }
    cw_map_free(&kinds);
}

void cw_signal_links(cw_graph *graph, const cw_slow_state *state, cw_link_survey *links,
                     cw_array *signals)
{
    survey s = {graph, state, &links->uses, &links->flows};
    cw_map_clear(&links->uses);
    cw_map_clear(&links->flows);
    cw_map_clear(&links->pairs);
    CW_EACH (const cw_runner, runner, &graph->runners)
        add_transfers(&s, runner);
    CW_EACH (const cw_channel, channel, &graph->channels.items) {
        if (channel->pair && !channel->has_transfers)
            add_messages(&s, channel);
    }
    add_up_pairs(links, &graph->values);
    /* Only the order of high ones matters: it is that in which they become suspects. */
    cw_array high = {0};
    CW_EACH (pair_total, pair, &links->pairs.items) {
        pair->signal.score = pair->usual_ns > 0 ? log(pair->signal.took_ns / pair->usual_ns) : NAN;
        if (is_high(graph, &pair->signal))
            *CW_PUSH(&high, const pair_total *) = pair;
        else
            *CW_PUSH(signals, cw_signal) = pair->signal;
    }
    cw_array_sort(&high, sizeof(const pair_total *), by_first_flow);
    CW_EACH (const pair_total *, pair, &high)
        *CW_PUSH(signals, cw_signal) = (*pair)->signal;
    if (high.count)
        flag_channels(graph, &links->uses, &links->pairs);
    cw_array_free(&high);
}

void cw_apply_link_trials(const cw_graph *graph, const cw_map *uses, double *trials_ns)
{
    cw_link_use *slowest = cw_alloc(graph->meetings.count * sizeof *slowest);
    CW_EACH (const cw_link_use, use, &uses->items) {
        slowest[use->meeting].time_ns = fmax(slowest[use->meeting].time_ns, use->time_ns);
        slowest[use->meeting].trial_ns = fmax(slowest[use->meeting].trial_ns, use->trial_ns);
    }
    for (size_t i = 0; i < graph->meetings.count; i++) {
        if (slowest[i].trial_ns < slowest[i].time_ns)
            trials_ns[i] = fmax(trials_ns[i] - slowest[i].time_ns + slowest[i].trial_ns,
                                trials_ns[i] * slowest[i].trial_ns / slowest[i].time_ns);
    }
    free(slowest);
}
