/* Which processes are of one launch. Those that share a communicator are. So are sets that share
 * none so far, if they ran at the same time or, in a log without times, on different devices. */
#include "agent/importers/nccl/launch.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/memory.h"

/* A launcher takes longer than this to start a job again. */
#define PAUSE_NS CW_SECOND

/* Processes that are joined by communicators, at the index of the first. */
typedef struct {
    size_t leader;
    int64_t scope, first_ns, last_ns;
} party;

typedef struct {
    int64_t communicator;
    size_t entrant;
} first_member;

static void list_entrants(cw_nccl_census *census, cw_array *entrants)
{
    cw_map_sort(&census->seats);
    cw_nccl_seat *seats = census->seats.items.items;
    for (size_t first = 0, end, count = census->seats.items.count; first < count; first = end) {
        for (end = first; end < count && seats[end].process == seats[first].process; end++)
            continue;
        cw_nccl_process *process = cw_map_find(&census->processes, &seats[first].process);
        if (process)
            *CW_PUSH(entrants, cw_nccl_entrant) =
                (cw_nccl_entrant){process, .seats = seats + first, .seat_count = end - first};
    }
}

/* The census keeps processes in the order in which they were met. */
static int as_met(const void *left, const void *right)
{
    const cw_nccl_entrant *a = left, *b = right;
    return (a->process > b->process) - (a->process < b->process);
}

static size_t leader_of(party *parties, size_t index)
{
    while (parties[index].leader != index)
        index = parties[index].leader = parties[parties[index].leader].leader;
    return index;
}

static void unite(party *parties, size_t one, size_t other)
{
    size_t a = leader_of(parties, one), b = leader_of(parties, other);
    party *first = &parties[a < b ? a : b], *second = &parties[a < b ? b : a];
    second->leader = first->leader;
    first->first_ns = cw_min(first->first_ns, second->first_ns);
    first->last_ns = cw_max(first->last_ns, second->last_ns);
}

/* Leaves each process's party in its `launch`. */
static void form_parties(cw_nccl_entrant *entrants, size_t count, party *parties)
{
    cw_map firsts = CW_MAP(first_member, 1);
    for (size_t i = 0; i < count; i++) {
        const cw_nccl_process *process = entrants[i].process;
        parties[i] = (party){i, process->scope, process->first_ns, process->last_ns};
        CW_EACH_SEAT (seat, &entrants[i]) {
            bool added;
            first_member *first = cw_map_insert(&firsts, &seat->communicator, &added);
            if (added)
                first->entrant = i;
            unite(parties, first->entrant, i);
        }
    }
    for (size_t i = 0; i < count; i++)
        entrants[i].launch = (int64_t)leader_of(parties, i);
    cw_map_free(&firsts);
}

static int by_party(const void *left, const void *right, void *context)
{
    const party *parties = context;
    const cw_nccl_entrant *a = left, *b = right;
    int orders[] = {cw_compare(parties[a->launch].scope, parties[b->launch].scope),
                    cw_compare(parties[a->launch].first_ns, parties[b->launch].first_ns),
                    cw_compare(a->launch, b->launch)};
    return cw_first_order(orders, CW_COUNT(orders));
}

/* Looks for the devices of these processes in `devices`, or adds them. */
static bool visit_devices(cw_map *devices, const cw_nccl_entrant *entrants, size_t count, bool adds)
{
    for (size_t i = 0; i < count; i++) {
        CW_EACH_SEAT (seat, &entrants[i]) {
            int64_t device[] = {entrants[i].process->host, seat->bus_id};
            if (adds)
                cw_map_insert(devices, device, NULL);
            else if (cw_map_find(devices, device))
                return true;
        }
    }
    return false;
}

static void join_parties(cw_nccl_entrant *entrants, size_t count, const party *parties)
{
    cw_map devices = CW_MAP(int64_t[2], 2);
    party launch = {0};
    int64_t number = 0;
    for (size_t first = 0, end; first < count; first = end) {
        const party *next = &parties[entrants[first].launch];
        for (end = first; end < count && entrants[end].launch == entrants[first].launch; end++)
            continue;
        bool joins = next->first_ns == CW_NULL
                         ? !visit_devices(&devices, entrants + first, end - first, false)
                         : next->first_ns - PAUSE_NS <= launch.last_ns;
        if (!joins || next->scope != launch.scope) {
            launch = *next;
            number++;
            cw_map_free(&devices);
        }
        launch.last_ns = cw_max(launch.last_ns, next->last_ns);
        visit_devices(&devices, entrants + first, end - first, true);
        for (size_t i = first; i < end; i++)
            entrants[i].launch = number;
    }
    cw_map_free(&devices);
}

void cw_list_launches(cw_nccl_census *census, cw_array *entrants)
{
    list_entrants(census, entrants);
    if (!entrants->count)
        return;
    cw_array_sort(entrants, sizeof(cw_nccl_entrant), as_met);
    party *parties = cw_resize(NULL, entrants->count, sizeof *parties);
    form_parties(entrants->items, entrants->count, parties);
    qsort_r(entrants->items, entrants->count, sizeof(cw_nccl_entrant), by_party, parties);
    join_parties(entrants->items, entrants->count, parties);
    free(parties);
}

bool cw_holds_several(const cw_nccl_entrant *entrant)
{
    int64_t bus_id = CW_NULL;
    CW_EACH_SEAT (seat, entrant) {
        if ((seat > entrant->seats && seat->communicator == seat[-1].communicator) ||
            (bus_id != CW_NULL && seat->bus_id != CW_NULL && seat->bus_id != bus_id))
            return true;
        bus_id = cw_max(bus_id, seat->bus_id);
    }
    return false;
}
