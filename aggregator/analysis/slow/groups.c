#include "aggregator/analysis/slow/groups.h"

#include <math.h>
#include <string.h>

#include "aggregator/analysis/digest.h"
#include "aggregator/analysis/median.h"
#include "aggregator/analysis/slow/links.h"

/* Of the step. A group that takes less, such as for the loss, says nothing of the network. */
#define MATERIAL 0.005
/* How many times the parameters of the next largest stage one may hold, with its embeddings. */
#define MOST_UNEQUAL 3

enum {
    LEAST_PAST_STEPS = 3,
    MANY_CALLS = 8,
};

typedef struct {
    uint64_t kind;
    const cw_channel *channel;
    double time_ns, size, count;
    uint64_t calls; /* Its kind, but for its stage. */
    double rise;    /* The score against its past; NaN without one. */
    bool has_hosts, is_timed_by_host;
} group_total;

/* With uneven sizes, the shortest duration is not the transfer, unless just two exchange data. */
static bool times_transfer(const cw_meeting *meeting)
{
    if (!meeting->first || meeting->is_blurred)
        return false;
    if (meeting->known_type == CW_ALLTOALLV || meeting->known_type == CW_ALLTOALL) {
        if (meeting->channel->known->size == 2 && meeting->members == 2 &&
            meeting->bytes != CW_NULL && !meeting->is_timed_by_host)
            return true;
    }
    return meeting->synchronises && !meeting->is_uneven;
}

static void add_up(const cw_graph *graph, group_total *total)
{
    const cw_meeting *first = CW_AT(&graph->meetings, cw_meeting, total->channel->first_meeting);
    const cw_node *unsized = NULL;
    for (const cw_meeting *each = first; each < first + total->channel->meetings; each++) {
        if (!times_transfer(each))
            continue;
        total->time_ns += each->transfer_ns;
        total->is_timed_by_host |= each->is_timed_by_host;
        total->size += (double)cw_max(1, each->largest_bytes);
        total->count++;
        unsized = !unsized && each->bytes == CW_NULL ? each->first : unsized;
    }
    if (!unsized)
        return;
    /* Without sizes, only its place tells a rank's reduction of gradients from that of the loss.
     * Stages may hold unequal parameters, but pass equal activations in their many calls. */
    total->calls = cw_digest(0, total->channel->past->turns[0]);
    total->kind = total->channel->meetings < MANY_CALLS ? unsized->runner->crew->signature : 0;
}

/* Its spread is how many hosts it spans or, where those are unknown, would span. */
static cw_placement placement_of(const cw_graph *graph, const cw_group *group, cw_array *hosts)
{
    cw_placement found = {.is_known = true, .is_whole = true, .has_hosts = true};
    hosts->count = 0;
    CW_EACH (const int64_t, rank, &group->members) {
        const cw_runner *runner = cw_graph_runner(graph, *rank);
        if (!runner)
            return (cw_placement){.is_known = true};
        *CW_PUSH(hosts, cw_symbol) = runner->state->host;
        found.has_hosts &= runner->state->host != CW_NULL;
    }
    cw_array_sort(hosts, sizeof(cw_symbol), cw_by_integer);
    for (size_t i = 1; i < hosts->count; i++)
        found.spread += *CW_AT(hosts, cw_symbol, i) != *CW_AT(hosts, cw_symbol, i - 1);
    if (!found.has_hosts) {
        hosts->count = 0;
        CW_EACH (const int64_t, rank, &group->members)
            *CW_PUSH(hosts, int64_t) = *rank;
        cw_array_sort(hosts, sizeof(int64_t), cw_by_integer);
        found.spread = cw_span_class(hosts->items, hosts->count);
    }
    return found;
}

/* Groups are alike if they have the same spread. False if a member is missing: it may be the one
 * that the others wait for. */
static bool describe(const cw_graph *graph, cw_channel *channel, group_total *total,
                     cw_array *hosts)
{
    if (!channel->placement.is_known)
        channel->placement = placement_of(graph, channel->known, hosts);
    if (!channel->placement.is_whole)
        return false;
    int64_t spread = channel->placement.spread;
    total->has_hosts = channel->placement.has_hosts;
    const int64_t facts[] = {channel->types, (int64_t)channel->meetings, channel->known->size,
                             spread, cw_size_class(total->size / total->count)};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        total->calls = cw_digest(total->calls, facts[i]);
    total->kind += total->calls;
    /* Between processes of one host, such times show the scheduler and no link. */
    if (total->is_timed_by_host && total->has_hosts && spread == 0)
        return false;
    return channel->known->reporting == channel->known->size;
}

static double rate_of(const group_total *total)
{
    return total->time_ns / total->size;
}

static double usual_rate(const cw_channel_state *past)
{
    double rates[CW_PAST_RATES];
    memcpy(rates, past->usual_rates, sizeof rates);
    cw_array known = {.items = rates, .count = (size_t)cw_min(past->usual_steps, CW_PAST_RATES)};
    return known.count % 2 ? cw_select_median(&known) : cw_median(&known);
}

/* Only healthy steps enter the past. A step that moves another amount, as with an evaluation, is
 * passed over, and several in a row start a new past. */
static double rise_of(const group_total *total, double step_ns)
{
    cw_channel_state *past = total->channel->past;
    double bytes = total->size / total->count * (double)total->channel->meetings;
    if (fabs(bytes - past->usual_bytes) > 0.25 * bytes) {
        if (past->usual_steps >= LEAST_PAST_STEPS && ++past->odd_steps <= LEAST_PAST_STEPS)
            return NAN;
        past->usual_steps = 0;
        past->usual_bytes = bytes;
    }
    past->odd_steps = 0;
    double rise =
        past->usual_steps >= LEAST_PAST_STEPS ? log(rate_of(total) / usual_rate(past)) : NAN;
    if (isnan(rise) || rise < cw_transfer_floor(total->time_ns, step_ns))
        past->usual_rates[past->usual_steps++ % CW_PAST_RATES] = rate_of(total);
    return rise;
}

static int by_kind_and_rate(const void *left, const void *right)
{
    const group_total *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (rate_of(a) != rate_of(b))
        return rate_of(a) < rate_of(b) ? -1 : 1;
    return (a->channel > b->channel) - (a->channel < b->channel);
}

typedef struct {
    uint64_t calls;
    double slowest, second; /* Rates. */
    int64_t count;
} family;

static void list_families(const cw_array *totals, cw_map *families)
{
    CW_EACH (const group_total, total, totals) {
        family *each = cw_map_insert(families, &total->calls, NULL);
        each->second = fmax(each->second, fmin(each->slowest, rate_of(total)));
        each->slowest = fmax(each->slowest, rate_of(total));
        each->count++;
    }
}

/* Without sizes, a stage's only group can be compared with those of other stages only roughly. */
static void compare_with_stages(const group_total *total, const cw_map *families, cw_signal *signal)
{
    const family *others = cw_map_find(families, &total->calls);
    double score = log(rate_of(total) / others->second);
    if (others->count < 2 || score < log(MOST_UNEQUAL) || signal->score > score / 2 ||
        total->channel->has_slow_link)
        return;
    signal->score = score;
    signal->peers = others->count - 1;
    signal->is_doubtful = true;
}

static void signal_kind(const group_total *totals, size_t count, double common_rise,
                        cw_array *signals)
{
    for (const group_total *total = totals; total < totals + count; total++) {
        const cw_channel *channel = total->channel;
        double score = count > 1 ? log(rate_of(total) / rate_of(&totals[(count - 1) / 2]))
                                 : total->rise - common_rise;
        *CW_PUSH(signals, cw_signal) =
            (cw_signal){{CW_SLOW_TRANSFER, channel->group, channel->space},
                        channel->has_slow_link ? 0 : score,
                        total->time_ns,
                        (int64_t)count - 1,
                        channel->group,
                        CW_NULL,
                        NAN,
                        .is_doubtful = count > 1 && !total->has_hosts};
    }
}

void cw_signal_groups(cw_graph *graph, double work_rise, cw_array *signals)
{
    cw_array totals = {0}, hosts = {0}, *rises = &graph->values;
    rises->count = 0;
    CW_EACH (cw_channel, channel, &graph->channels.items) {
        group_total total = {0, channel};
        if (!channel->is_message && channel->is_matched && channel->known->size > 1)
            add_up(graph, &total);
        if (total.time_ns <= 0 || !describe(graph, channel, &total, &hosts))
            continue;
        total.rise = rise_of(&total, graph->length_ns);
        if (!isnan(total.rise) && total.time_ns > MATERIAL * graph->length_ns)
            *CW_PUSH(rises, double) = total.rise;
        *CW_PUSH(&totals, group_total) = total;
    }
    double common_rise = fmax(fmax(0, work_rise), rises->count > 1 ? cw_select_median(rises) : 0);
    cw_array_sort(&totals, sizeof(group_total), by_kind_and_rate);
    cw_map families = CW_MAP(family, 1);
    list_families(&totals, &families);
    const group_total *all = totals.items;
    for (size_t first = 0, end = 0; first < totals.count; first = end) {
        while (end < totals.count && all[end].kind == all[first].kind)
            end++;
        signal_kind(all + first, end - first, common_rise, signals);
        if (end - first == 1)
            compare_with_stages(all + first, &families,
                                CW_AT(signals, cw_signal, signals->count - 1));
    }
    cw_map_free(&families);
    cw_array_free(&totals);
    cw_array_free(&hosts);
}

typedef struct {
    cw_symbol host;
    int64_t groups; /* It is in each of the first so many. */
} crossing;

cw_symbol cw_host_of_slow_groups(const cw_graph *graph, const cw_array *suspects)
{
    cw_map hosts = CW_MAP(crossing, 1);
    int64_t groups = 0, shared = 0;
    CW_EACH (cw_track *const, track, suspects) {
        const cw_subject *subject = &(*track)->latest.subject;
        if (subject->kind != CW_SLOW_TRANSFER)
            continue;
        const cw_channel *channel = cw_map_find(&graph->channels, &subject->a);
        CW_EACH (const int64_t, rank, &channel->known->members) {
            crossing *each =
                cw_map_insert(&hosts, &cw_graph_runner(graph, *rank)->state->host, NULL);
            each->groups += each->groups == groups;
        }
        groups++;
    }
    cw_symbol host = CW_NULL;
    CW_EACH (const crossing, each, &hosts.items) {
        shared += each->groups == groups;
        host = each->groups == groups ? each->host : host;
    }
    bool is_found = shared == 1 && hosts.items.count > 1;
    cw_map_free(&hosts);
    return is_found ? host : CW_NULL;
}
