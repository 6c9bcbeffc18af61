#include "aggregator/analysis/slow/parties.h"

#include <math.h>
#include <stdlib.h>

enum {
    SHORTEST_RUN = 4, /* Ranks. */
};

typedef struct {
    cw_symbol host;
    int64_t ranks, suspects;
    int64_t onset;      /* The earliest of those. */
    double least, most; /* Of their levels. */
    int64_t explained;  /* Ranks of heavy stages that are on this host alone. */
} host_count;

typedef struct {
    int64_t stage;
    cw_symbol host; /* CW_NULL if it is on several. */
} stage_place;

/* The partners of one slow card can seem a little slow themselves. */
static bool are_alike(double level, double other)
{
    return fmax(level, other) <= 2.5 * fmin(level, other);
}

static cw_track *suspect(const cw_slow_state *state, cw_incident_kind kind, int64_t number)
{
    cw_track *track = cw_map_find(&state->tracks, &(cw_subject){kind, number});
    return cw_track_is_suspected(track, state->job.judged) ? track : NULL;
}

static void count_ranks(const cw_slow_state *state, cw_map *hosts, cw_map *stages)
{
    CW_EACH (const cw_rank_state, rank, &state->ranks.items) {
        bool added;
        stage_place *place = cw_map_insert(stages, &rank->stage, &added);
        place->host = added || place->host == rank->host ? rank->host : CW_NULL;
        host_count *count = cw_map_insert(hosts, &rank->host, NULL);
        const cw_track *track = suspect(state, CW_SLOW_RANK, rank->rank);
        count->ranks++;
        if (!track)
            continue;
        bool is_first = !count->suspects++;
        count->onset = is_first ? track->onset : cw_min(count->onset, track->onset);
        count->least = is_first ? track->level : fmin(count->least, track->level);
        count->most = fmax(count->most, track->level);
    }
}

/* A stage that is on one host alone has no healthy peer. If it grew heavy just as the host's other
 * ranks slowed, that is the host too. */
static cw_track *heavy_with_host(const cw_slow_state *state, const cw_rank_state *rank,
                                 const host_count *count, const cw_map *stages)
{
    const stage_place *place = cw_map_find(stages, &rank->stage);
    cw_track *stage = suspect(state, CW_STAGE_IMBALANCE, rank->stage);
    return stage && place->host != CW_NULL && count->suspects > 1 &&
                   llabs(stage->onset - count->onset) <= CW_SAME_ONSET
               ? stage
               : NULL;
}

static void find_hosts(cw_slow_state *state)
{
    cw_map hosts = CW_MAP(host_count, 1), stages = CW_MAP(stage_place, 1);
    count_ranks(state, &hosts, &stages);
    CW_EACH (const cw_rank_state, rank, &state->ranks.items) {
        host_count *count = cw_map_find(&hosts, &rank->host);
        count->explained += heavy_with_host(state, rank, count, &stages) &&
                            !suspect(state, CW_SLOW_RANK, rank->rank);
    }
    CW_EACH (cw_rank_state, rank, &state->ranks.items) {
        const host_count *count = cw_map_find(&hosts, &rank->host);
        bool is_slow = count->ranks > 1 && count->suspects + count->explained == count->ranks &&
                       are_alike(count->least, count->most);
        cw_track *stage = is_slow ? heavy_with_host(state, rank, count, &stages) : NULL;
        rank->party = is_slow ? rank->host : CW_NULL;
        if (stage)
            stage->party = rank->party;
    }
    cw_map_free(&hosts);
    cw_map_free(&stages);
}

static void find_runs(cw_slow_state *state)
{
    cw_rank_state *ranks = state->ranks.items.items;
    for (size_t first = 0, end; first < state->ranks.items.count; first = end) {
        const cw_track *leader =
            ranks[first].host == CW_NULL ? suspect(state, CW_SLOW_RANK, ranks[first].rank) : NULL;
        for (end = first + 1; leader && end < state->ranks.items.count; end++) {
            const cw_track *next = suspect(state, CW_SLOW_RANK, ranks[end].rank);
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
    CW_EACH (cw_track, track, &state->tracks.items)
        track->party = CW_NULL;
    find_hosts(state);
    find_runs(state);
    CW_EACH (const cw_rank_state, rank, &state->ranks.items) {
        cw_track *track = rank->party != CW_NULL ? suspect(state, CW_SLOW_RANK, rank->rank) : NULL;
        if (track)
            track->party = rank->party;
    }
}
