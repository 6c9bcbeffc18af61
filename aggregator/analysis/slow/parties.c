#include "aggregator/analysis/slow/parties.h"

#include <math.h>
#include <stdlib.h>

enum {
    SHORTEST_RUN = 4, /* Ranks. */
};

typedef struct {
    cw_symbol host;
    int64_t ranks, suspects;
    double least, most; /* Of their levels. */
} host_count;

/* The partners of one slow card can seem a little slow themselves. */
static bool are_alike(double level, double other)
{
    return fmax(level, other) <= 2.5 * fmin(level, other);
}

static cw_track *suspect(const cw_slow_state *state, int64_t rank)
{
    cw_track *track = cw_map_find(&state->tracks, &(cw_subject){CW_SLOW_RANK, rank});
    return cw_track_is_suspected(track, state->job.judged) && !track->is_echo ? track : NULL;
}

static void find_hosts(cw_slow_state *state)
{
    cw_map hosts = CW_MAP(host_count, 1);
    CW_EACH (const cw_rank_state, rank, &state->ranks.items) {
        host_count *count = cw_map_insert(&hosts, &rank->host, NULL);
        const cw_track *track = suspect(state, rank->rank);
        count->ranks++;
        if (!track)
            continue;
        count->least = count->suspects++ ? fmin(count->least, track->level) : track->level;
        count->most = fmax(count->most, track->level);
    }
    CW_EACH (cw_rank_state, rank, &state->ranks.items) {
        const host_count *count = cw_map_find(&hosts, &rank->host);
        bool is_slow = count->ranks > 1 && count->suspects == count->ranks &&
                       are_alike(count->least, count->most);
        rank->party = is_slow ? rank->host : CW_NULL;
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
        for (size_t i = first; i < end && end - first >= SHORTEST_RUN; i++)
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
    find_hosts(state);
    find_runs(state);
    CW_EACH (const cw_rank_state, rank, &state->ranks.items) {
        cw_track *track = rank->party != CW_NULL ? suspect(state, rank->rank) : NULL;
        if (track)
            track->party = rank->party;
    }
}
