/* Global ranks for the processes of one launch. Frameworks keep the order of global ranks in every
 * communicator and give each host a run of them, and all that is inferred here rests on that. */
#include <stdlib.h>

#include "agent/importers/nccl/launch.h"
#include "common/memory.h"

typedef struct {
    int64_t key;
    int64_t value;
} pair;

typedef struct {
    int64_t communicator, local_rank;
    size_t entrant;
} holder;

typedef struct {
    cw_nccl_entrant *entrants;
    size_t count;
    cw_map holders;  /* holder */
    cw_map presence; /* pair: how many of a communicator's places are held. */
    int64_t hosts;
} launch;

static int by_name(const void *left, const void *right)
{
    const cw_nccl_process *a = ((const cw_nccl_entrant *)left)->process;
    const cw_nccl_process *b = ((const cw_nccl_entrant *)right)->process;
    int orders[] = {cw_compare(a->host_number, b->host_number), cw_compare(a->host, b->host),
                    cw_compare(a->pid, b->pid)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static int by_position(const void *left, const void *right)
{
    const cw_nccl_entrant *a = left, *b = right;
    return a->host_position != b->host_position ? cw_compare(a->host_position, b->host_position)
                                                : cw_compare(a->position, b->position);
}

static void take_roll(launch *l)
{
    for (size_t i = 0; i < l->count; i++) {
        l->entrants[i].position = CW_NULL;
        CW_EACH_SEAT (seat, &l->entrants[i]) {
            bool added;
            ((holder *)cw_map_insert(&l->holders, &seat->communicator, &added))->entrant = i;
            ((pair *)cw_map_insert(&l->presence, &seat->communicator, NULL))->value += added;
        }
    }
}

static int64_t presence_in(const launch *l, const cw_nccl_seat *seat)
{
    return ((const pair *)cw_map_find(&l->presence, &seat->communicator))->value;
}

/* One that comes just before it in some communicator, and has not been looked at. The communicator
 * that reaches furthest goes first, so that the members of a narrow one end up side by side. */
static cw_nccl_entrant *forerunner_of(const launch *l, const cw_nccl_entrant *entrant)
{
    cw_nccl_entrant *found = NULL;
    int64_t nodes = CW_NULL;
    CW_EACH_SEAT (seat, entrant) {
        const holder *before =
            cw_map_find(&l->holders, (int64_t[]){seat->communicator, seat->local_rank - 1});
        if (before && l->entrants[before->entrant].position == CW_NULL &&
            (!found || seat->nodes > nodes)) {
            found = &l->entrants[before->entrant];
            nodes = seat->nodes;
        }
    }
    return found;
}

/* Each after those that precede it in a communicator, and otherwise by host and pid. */
static void find_positions(launch *l)
{
    cw_array path = {0};
    int64_t placed = 0;
    for (size_t i = 0; i < l->count; i++) {
        if (l->entrants[i].position == CW_NULL)
            *CW_PUSH(&path, cw_nccl_entrant *) = &l->entrants[i];
        while (path.count) {
            cw_nccl_entrant *last = *CW_AT(&path, cw_nccl_entrant *, path.count - 1);
            last->position = placed;
            cw_nccl_entrant *before = forerunner_of(l, last);
            if (before) {
                *CW_PUSH(&path, cw_nccl_entrant *) = before;
            } else {
                placed++;
                path.count--;
            }
        }
    }
    cw_array_free(&path);
}

static size_t end_of_host(const launch *l, size_t first)
{
    size_t end = first;
    while (end < l->count && l->entrants[end].process->host == l->entrants[first].process->host)
        end++;
    return end;
}

static void put_in_order(launch *l)
{
    qsort(l->entrants, l->count, sizeof *l->entrants, by_name);
    take_roll(l);
    find_positions(l);
    for (size_t first = 0, end; first < l->count; first = end, l->hosts++) {
        end = end_of_host(l, first);
        int64_t lowest = CW_NULL;
        for (size_t i = first; i < end; i++)
            lowest = cw_min(lowest, l->entrants[i].position);
        for (size_t i = first; i < end; i++)
            l->entrants[i].host_position = lowest;
    }
    qsort(l->entrants, l->count, sizeof *l->entrants, by_position);
    cw_map_free(&l->holders);
}

/* The likeliest communicator of all ranks. NULL if another reaches more hosts. */
static const cw_nccl_seat *find_world(const launch *l)
{
    const cw_nccl_seat *best = l->entrants->seats;
    int64_t nodes = l->hosts;
    for (size_t i = 0; i < l->count; i++) {
        CW_EACH_SEAT (seat, &l->entrants[i]) {
            int orders[] = {cw_compare(seat->size, best->size),
                            cw_compare(seat->is_default, best->is_default),
                            cw_compare(presence_in(l, seat), presence_in(l, best)),
                            cw_compare(seat->communicator, best->communicator)};
            if (cw_first_order(orders, CW_COUNT(orders)) > 0)
                best = seat;
            nodes = cw_max(nodes, seat->nodes);
        }
    }
    /* Ranks on one host can be made to look like several nodes, but not the other way round. */
    return cw_or(best->nodes, nodes) < nodes && !best->is_default ? NULL : best;
}

/* Its first seat in the world, or else in a communicator as large, which is the world once more. */
static const cw_nccl_seat *seat_in(const cw_nccl_entrant *entrant, const cw_nccl_seat *world)
{
    const cw_nccl_seat *found = NULL;
    CW_EACH_SEAT (seat, entrant) {
        if (seat->communicator == world->communicator)
            return seat;
        if (!found && seat->size == world->size)
            found = seat;
    }
    return found;
}

/* With every process at hand, those that have not shown their rank have the ones that are left. */
static void fill_vacancies(launch *l, const cw_map *taken)
{
    int64_t vacant = 0;
    for (cw_nccl_entrant *each = l->entrants; each < l->entrants + l->count; each++) {
        if (each->standing != CW_NCCL_UNRANKED)
            continue;
        while (cw_map_find(taken, &vacant))
            vacant++;
        each->rank = vacant++;
        each->standing = CW_NCCL_INFERRED;
    }
}

/* False if it cannot be the world: two communicators of its size have other members, or there are
 * more processes than it has room for. */
static bool rank_by_world(launch *l, const cw_nccl_seat *world)
{
    cw_map taken = CW_MAP(pair, 1);
    int64_t outside = 0;
    bool fits = true;
    for (cw_nccl_entrant *each = l->entrants; each < l->entrants + l->count; each++) {
        const cw_nccl_seat *seat = seat_in(each, world);
        each->standing = seat ? CW_NCCL_STATED : CW_NCCL_UNRANKED;
        outside += !seat;
        if (!seat)
            continue;
        each->rank = seat->local_rank;
        bool added;
        pair *claim = cw_map_insert(&taken, &each->rank, &added);
        fits &= added || claim->value == seat->communicator;
        claim->value = seat->communicator;
    }
    int64_t needed = (int64_t)taken.items.count + outside;
    fits &= needed <= world->size;
    if (fits && needed == world->size)
        fill_vacancies(l, &taken);
    cw_map_free(&taken);
    return fits;
}

static bool is_whole(const launch *l)
{
    for (size_t i = 0; i < l->count; i++) {
        CW_EACH_SEAT (seat, &l->entrants[i]) {
            if (presence_in(l, seat) < seat->size)
                return false;
        }
    }
    return true;
}

/* The process's one communicator between hosts, which then must pass through them all. NULL if it
 * has none or several, or if some of its own host's processes are missing. */
static const cw_nccl_seat *only_bridge(const launch *l, const cw_nccl_entrant *entrant)
{
    const cw_nccl_seat *bridge = NULL;
    CW_EACH_SEAT (seat, entrant) {
        if (seat->nodes < 1 || seat->size % seat->nodes ||
            presence_in(l, seat) < seat->size / seat->nodes || (bridge && seat->nodes > 1))
            return NULL;
        bridge = seat->nodes > 1 ? seat : bridge;
    }
    return bridge;
}

/* For hosts that are alike, some of which are not at hand. Returns the world's size, or 0. */
static int64_t rank_by_hosts(launch *l)
{
    int64_t width = (int64_t)end_of_host(l, 0), nodes = CW_NULL;
    for (size_t first = 0, end; first < l->count; first = end) {
        end = end_of_host(l, first);
        int64_t node = CW_NULL;
        for (size_t i = first; i < end; i++) {
            const cw_nccl_seat *bridge = only_bridge(l, &l->entrants[i]);
            if (!bridge || (int64_t)(end - first) != width || width < 2)
                return 0;
            int64_t index = bridge->local_rank / (bridge->size / bridge->nodes);
            nodes = cw_or(nodes, bridge->nodes);
            node = cw_or(node, index);
            if (nodes != bridge->nodes || node != index || nodes * width > CW_MAX_RANKS)
                return 0;
            l->entrants[i].rank = node * width + (int64_t)(i - first);
        }
    }
    return nodes * width;
}

static cw_nccl_proposal rank_without_world(launch *l)
{
    bool has_all = is_whole(l);
    int64_t world_size = has_all ? 0 : rank_by_hosts(l), largest = (int64_t)l->count;
    for (size_t i = 0; i < l->count; i++) {
        cw_nccl_entrant *each = &l->entrants[i];
        each->standing = cw_holds_several(each)  ? CW_NCCL_UNRANKED
                         : has_all || world_size ? CW_NCCL_INFERRED
                                                 : CW_NCCL_GUESSED;
        each->rank = world_size ? each->rank : (int64_t)i;
        CW_EACH_SEAT (seat, each)
            largest = cw_max(largest, seat->size);
    }
    return (cw_nccl_proposal){.world_size = world_size ? world_size : largest};
}

cw_nccl_proposal cw_propose_ranks(cw_nccl_entrant *entrants, size_t count)
{
    launch l = {entrants, count, .holders = CW_MAP(holder, 2), .presence = CW_MAP(pair, 1)};
    put_in_order(&l);
    const cw_nccl_seat *world = find_world(&l);
    cw_nccl_proposal proposal = world && rank_by_world(&l, world)
                                    ? (cw_nccl_proposal){world->size, world->is_default}
                                    : rank_without_world(&l);
    cw_map_free(&l.presence);
    return proposal;
}
