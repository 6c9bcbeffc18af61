/* From the faults outwards, breadth first, against the direction of the waits. */
#include <stdlib.h>

#include "aggregator/analysis/stall/causes.h"
#include "common/memory.h"

typedef struct {
    const cw_seat *waiting, *holding; /* NULL for a party with a fault. */
    bool is_reached;
} hop;

typedef struct {
    const cw_scene *scene;
    hop *hops;        /* By party. */
    bool *is_visited; /* By meeting. */
    cw_array queue;   /* const cw_party * */
} search;

static hop *hop_of(const search *s, const cw_party *party)
{
    return &s->hops[party - (const cw_party *)s->scene->parties.items.items];
}

static void reach(search *s, const cw_party *party, const cw_seat *waiting, const cw_seat *holding)
{
    if (hop_of(s, party)->is_reached)
        return;
    *hop_of(s, party) = (hop){waiting, holding, true};
    *CW_PUSH(&s->queue, const cw_party *) = party;
}

static void reach_waiters(search *s, const cw_seat *holding)
{
    const cw_open_meeting *meeting = holding->meeting;
    bool *is_visited =
        &s->is_visited[meeting - (const cw_open_meeting *)s->scene->meetings.items.items];
    for (size_t i = meeting->seat_count; i-- > 0 && !*is_visited;) {
        if (meeting->seats[i].waits)
            reach(s, meeting->seats[i].party, &meeting->seats[i], holding);
    }
    *is_visited = true;
}

/* A party's seats are listed from its last meeting back, and the first is the one to show. */
static void spread_from(search *s, const cw_party *party)
{
    cw_array seats = {0};
    for (const cw_seat *seat = party->seats; seat; seat = seat->next) {
        if (cw_seat_holds_up(seat))
            *CW_PUSH(&seats, const cw_seat *) = seat;
    }
    while (seats.count)
        reach_waiters(s, *CW_AT(&seats, const cw_seat *, --seats.count));
    cw_array_free(&seats);
}

void cw_trace_chain(const cw_scene *scene, cw_array *hops)
{
    search s = {scene, cw_alloc((scene->parties.items.count + 1) * sizeof(hop)),
                cw_alloc(scene->meetings.items.count + 1)};
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->fault)
            reach(&s, party, NULL, NULL);
    }
    const cw_party *farthest = NULL;
    for (size_t i = 0; i < s.queue.count; i++)
        spread_from(&s, farthest = *CW_AT(&s.queue, const cw_party *, i));
    for (const hop *at = farthest ? hop_of(&s, farthest) : NULL; at && at->waiting;
         at = hop_of(&s, at->holding->party)) {
        *CW_PUSH(hops, const cw_seat *) = at->waiting;
        *CW_PUSH(hops, const cw_seat *) = at->holding;
    }
    cw_array_free(&s.queue);
    free(s.hops);
    free(s.is_visited);
}

void cw_trace_cycle(const cw_open_meeting *meeting, cw_array *hops)
{
    const cw_party *party = NULL;
    for (size_t i = 0; i < meeting->seat_count && !party; i++) {
        if (meeting->seats[i].waits && meeting->seats[i].party->blocked_in)
            party = meeting->seats[i].party;
    }
    cw_map visited = CW_MAP(int64_t, 1);
    for (bool is_new = true; party; party = party->blocked_by->party) {
        cw_map_insert(&visited, &party->rank, &is_new);
        if (!is_new)
            break;
        *CW_PUSH(hops, const cw_seat *) = party->blocked_in;
        *CW_PUSH(hops, const cw_seat *) = party->blocked_by;
    }
    cw_map_free(&visited);
}
