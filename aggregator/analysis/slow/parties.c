#include "aggregator/analysis/slow/parties.h"

#include <math.h>
#include <stdlib.h>

enum {
    SHORTEST_RUN = 4, /* Ranks. */
};

/* How far the recent scores of a slow host's ranks may lie from their mean, as a share of it. */
#define EVEN_WITHIN 0.5
#define MOST_AHEAD 1.6 /* Times the mean of the others. */

typedef struct {
    int64_t host;
    int64_t ranks, suspects, spells;
    double least, most;                       /* Of the suspects' levels. */
    double recent, least_recent, most_recent; /* Of all its ranks; the first is a sum. */
    bool has_proof;                           /* A spell has made one of them a suspect. */
    bool is_one_party;
    int64_t party;
} host_count;

static bool are_alike(double level, double other)
{
    return fmax(level, other) <= 2.5 * fmin(level, other);
}

static cw_track *suspect(const cw_slow_state *state, int64_t rank)
{
    cw_track *track = cw_map_find(&state->tracks, &(cw_subject){CW_SLOW_RANK, rank});
    return cw_track_is_suspected(track, state->job.judged) && !track->is_echo ? track : NULL;
}

static void count_rank(const cw_slow_state *state, const cw_rank_state *rank, host_count *count)
{
    const cw_track *track = suspect(state, rank->rank);
    if (!count->ranks++)
        *count = (host_count){count->host,
                              1,
                              .least = INFINITY,
                              .least_recent = INFINITY,
                              .is_one_party = rank->party != CW_NULL,
                              .party = rank->party};
    count->is_one_party &= rank->party == count->party;
    count->spells += rank->spell.steps > 1;
    count->has_proof |= track && track->last_spell >= state->job.judged - CW_SAME_ONSET;
    count->recent += rank->recent;
    count->least_recent = fmin(count->least_recent, rank->recent);
    count->most_recent = fmax(count->most_recent, rank->recent);
    if (!track)
        return;
    count->suspects++;
    count->least = fmin(count->least, track->level);
    count->most = fmax(count->most, track->level);
}

/* The partners of a slow card can seem half as slow themselves. */
static bool has_leader(const host_count *count)
{
    return count->most_recent * (double)(count->ranks - 1) >
           MOST_AHEAD * (count->recent - count->most_recent);
}

/* In noise, the ranks of a slow host are seldom all suspects at once. */
static bool is_evenly_slow(const host_count *count)
{
    double mean = count->recent / (double)count->ranks;
    return count->suspects > 2 && 2 * count->suspects >= count->ranks && mean >= CW_RANK_FLOOR &&
           count->least_recent >= (1 - EVEN_WITHIN) * mean &&
           count->most_recent <= (1 + EVEN_WITHIN) * mean;
}

static void find_hosts(cw_slow_state *state, int64_t presumed_size)
{
    cw_map hosts = CW_MAP(host_count, 1);
    CW_EACH (const cw_rank_state, rank, &state->ranks.items)
        count_rank(state, rank,
                   cw_map_insert(&hosts, &(int64_t){cw_presumed_host(rank, presumed_size)}, NULL));
    CW_EACH (cw_rank_state, rank, &state->ranks.items) {
        const host_count *count =
            cw_map_find(&hosts, &(int64_t){cw_presumed_host(rank, presumed_size)});
        bool are_all_suspects = rank->host != CW_NULL && count->ranks > 1 &&
                                count->suspects == count->ranks &&
                                are_alike(count->least, count->most);
        /* A slow card's partners share its data, which can make them seem as slow. */
        bool is_partly_data = count->has_proof && 2 * count->spells <= count->ranks;
        if (!count->is_one_party && !is_partly_data && !has_leader(count) &&
            (are_all_suspects || is_evenly_slow(count)))
            rank->party = count->host;
    }
    cw_map_free(&hosts);
}

static void find_runs(cw_slow_state *state)
{
    cw_rank_state *ranks = state->ranks.items.items;
    for (size_t first = 0, end; first < state->ranks.items.count; first = end) {
        const cw_track *leader =
            ranks[first].host == CW_NULL ? suspect(state, ranks[first].rank) : NULL;
        for (end = first + 1; leader && end < state->ranks.items.count; end++) {
            const cw_track *next = suspect(state, ranks[end].rank);
            if (!next || ranks[end].host != CW_NULL || ranks[end].rank != ranks[end - 1].rank + 1 ||
                llabs(next->onset - leader->onset) > CW_SAME_ONSET ||
                !are_alike(next->level, leader->level))
                break;
        }
        if (end - first < SHORTEST_RUN)
            continue;
        host_count count = {0};
        for (size_t i = first; i < end; i++)
            count_rank(state, &ranks[i], &count);
        for (size_t i = first; i < end && !has_leader(&count); i++)
            ranks[i].party = ranks[first].rank;
    }
}

void cw_find_parties(cw_slow_state *state)
{
    size_t suspects = 0;
    CW_EACH (cw_track, track, &state->tracks.items) {
        track->party = CW_NULL;
        suspects += track->latest.subject.kind == CW_SLOW_RANK &&
                    cw_track_is_suspected(track, state->job.judged);
    }
    if (suspects < 2)
        return;
    CW_EACH (cw_rank_state, rank, &state->ranks.items)
        rank->party = CW_NULL;
    find_runs(state);
    find_hosts(state, CW_PRESUMED_HOST / 2);
    find_hosts(state, CW_PRESUMED_HOST);
    CW_EACH (const cw_rank_state, rank, &state->ranks.items) {
        cw_track *track = rank->party != CW_NULL ? suspect(state, rank->rank) : NULL;
        if (track)
            track->party = rank->party;
    }
}
