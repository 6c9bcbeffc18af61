#include "aggregator/analysis/slow/centres.h"

#include <math.h>

#include "aggregator/analysis/median.h"

/* How much further out a host may be in one crew than most of its ranks are. */
#define ALIKE 1.5

/* A host that holds most of some crew. Its witnesses are its ranks' peers on other hosts. */
typedef struct {
    int64_t host;
    size_t witnesses;
    double witness_rise;      /* Of the last of them. */
    cw_array excesses, rises; /* Of each rank that has a witness. */
    double excess;
} large_host;

typedef struct {
    cw_graph *graph;
    const cw_slow_state *state;
    cw_measure measure;
    cw_map slow_groups;
    int64_t host_size; /* Where they are unknown. */
    cw_map hosts;
} search;

static int64_t host_of(const search *s, const cw_runner *runner)
{
    return cw_presumed_host(runner->state, s->host_size);
}

static double value_of(const search *s, const cw_runner *runner)
{
    return runner->measures[s->measure];
}

static void list_slow_groups(const cw_slow_state *state, cw_map *groups)
{
    CW_EACH (const cw_track, track, &state->tracks.items) {
        if (track->latest.group != CW_NULL && cw_track_is_suspected(track, state->job.judged))
            cw_map_insert(groups, &track->latest.group, NULL);
    }
}

/* Work can go on behind a slow transfer, and the gap after it is then too short. */
static bool is_in_slow_group(const search *s, const cw_runner *runner)
{
    for (size_t i = 0; i < runner->ports && s->slow_groups.items.count; i++) {
        const cw_channel *channel =
            CW_AT(&s->graph->ports, cw_port, runner->first_port + i)->channel;
        if (!channel->is_message && cw_map_find(&s->slow_groups, &channel->group))
            return true;
    }
    return false;
}

static bool is_fit_to_compare(const search *s, const cw_runner *runner)
{
    const cw_track *track =
        cw_map_find(&s->state->tracks, &(cw_subject){CW_SLOW_RANK, runner->state->rank});
    return !(track && track->is_steady && cw_track_is_suspected(track, s->state->job.judged)) &&
           !is_in_slow_group(s, runner);
}

static double median_of(const search *s, const cw_crew *crew)
{
    cw_array *values = &s->graph->values;
    for (int takes_all = 0; takes_all < 2; takes_all++) {
        values->count = 0;
        for (size_t i = 0; i < crew->count; i++) {
            const cw_runner *runner = crew->runners[i];
            if (!isnan(value_of(s, runner)) && (takes_all || is_fit_to_compare(s, runner)))
                *CW_PUSH(values, double) = value_of(s, runner);
        }
        if (values->count > 1)
            return cw_select_median(values);
    }
    return NAN;
}

/* The host that holds more than half of it, or CW_NULL. */
static int64_t majority_of(const search *s, const cw_crew *crew)
{
    int64_t leader = CW_NULL;
    size_t count = 0;
    for (size_t i = 0, lead = 0; i < crew->count; i++) {
        leader = lead ? leader : host_of(s, crew->runners[i]);
        lead = host_of(s, crew->runners[i]) == leader ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < crew->count; i++)
        count += host_of(s, crew->runners[i]) == leader;
    return 2 * count > crew->count ? leader : CW_NULL;
}

/* The median of the crew's ranks on other hosts, or NaN. They are left counted in `values`. */
static double elsewhere(const search *s, const cw_crew *crew, large_host *host)
{
    cw_array *values = &s->graph->values;
    values->count = 0;
    for (size_t i = 0; i < crew->count; i++) {
        const cw_runner *runner = crew->runners[i];
        if (host_of(s, runner) == host->host || isnan(value_of(s, runner)))
            continue;
        *CW_PUSH(values, double) = value_of(s, runner);
        host->witness_rise = runner->rise;
    }
    return cw_select_median(values);
}

static void hear_witnesses(search *s, const cw_crew *crew)
{
    large_host *majority = cw_map_find(&s->hosts, &(int64_t){majority_of(s, crew)});
    double witnessed = majority ? elsewhere(s, crew, majority) : NAN;
    if (majority)
        majority->witnesses += s->graph->values.count;
    for (size_t i = 0; i < crew->count; i++) {
        const cw_runner *runner = crew->runners[i];
        large_host *host = cw_map_find(&s->hosts, &(int64_t){host_of(s, runner)});
        double excess =
            value_of(s, runner) - (host == majority ? witnessed : crew->centres[s->measure]);
        if (!host || isnan(excess))
            continue;
        host->witnesses += host != majority;
        *CW_PUSH(&host->excesses, double) = excess;
        if (!isnan(runner->rise))
            *CW_PUSH(&host->rises, double) = runner->rise;
    }
}

/* A single witness may just have less to do, so it counts only as far as things have changed. */
static void settle(large_host *host)
{
    double change = cw_select_median(&host->rises) - host->witness_rise;
    host->excess = cw_select_median(&host->excesses);
    if (host->witnesses < 2)
        host->excess = isnan(change) ? 0 : fmin(host->excess, change);
    cw_array_free(&host->excesses);
    cw_array_free(&host->rises);
}

/* A crew that is all on the host has only its own past to show that it shares the host's fate. */
static void move_centre(const search *s, cw_crew *crew)
{
    large_host *host = cw_map_find(&s->hosts, &(int64_t){majority_of(s, crew)});
    if (!host || !(host->excess > 0))
        return;
    double *centre = &crew->centres[s->measure], above = *centre - elsewhere(s, crew, host);
    if (isnan(above)) {
        for (size_t i = 0; i < crew->count; i++) {
            if (!isnan(crew->runners[i]->rise))
                *CW_PUSH(&s->graph->values, double) = crew->runners[i]->rise;
        }
        above = cw_select_median(&s->graph->values);
    }
    if (above > 0)
        *centre -= fmin(above, ALIKE * host->excess);
}

static void allow_for_hosts(search *s, int64_t presumed_size)
{
    s->host_size = presumed_size;
    CW_EACH (const cw_crew, crew, &s->graph->crews) {
        int64_t host = isnan(crew->centres[s->measure]) ? CW_NULL : majority_of(s, crew);
        if (host != CW_NULL)
            cw_map_insert(&s->hosts, &host, NULL);
    }
    if (!s->hosts.items.count)
        return;
    CW_EACH (const cw_crew, crew, &s->graph->crews)
        hear_witnesses(s, crew);
    CW_EACH (large_host, host, &s->hosts.items)
        settle(host);
    CW_EACH (cw_crew, crew, &s->graph->crews)
        move_centre(s, crew);
    cw_map_free(&s->hosts);
}

void cw_find_centres(cw_graph *graph, const cw_slow_state *state, cw_measure measure)
{
    search s = {graph, state, measure, CW_MAP(cw_symbol, 1), .hosts = CW_MAP(large_host, 1)};
    list_slow_groups(state, &s.slow_groups);
    CW_EACH (cw_crew, crew, &graph->crews)
        crew->centres[measure] = median_of(&s, crew);
    cw_map_free(&s.slow_groups);
    allow_for_hosts(&s, CW_PRESUMED_HOST);
    if (CW_AT(&graph->runners, cw_runner, 0)->state->host == CW_NULL)
        allow_for_hosts(&s, CW_PRESUMED_HOST / 2);
}
