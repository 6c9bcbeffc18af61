#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "agent/importers/nccl/launch.h"
#include "common/clock.h"

/* The processes of a node write their first lines about together. */
#define GATHERING_NS (2 * CW_SECOND)

enum {
    MAX_HOST_DIGITS = 18
};

typedef struct {
    int64_t communicator, local_rank;
    int64_t rank;
} ranked_place;

void cw_census_init(cw_nccl_census *census)
{
    *census = (cw_nccl_census){CW_MAP(cw_nccl_process, 1), CW_MAP(cw_nccl_seat, 3),
                               .places = CW_MAP(ranked_place, 2)};
}

void cw_census_free(cw_nccl_census *census)
{
    cw_map_free(&census->processes);
    cw_map_free(&census->seats);
    cw_map_free(&census->places);
}

int64_t cw_nccl_hash(const int64_t *words, size_t count)
{
    return (int64_t)(XXH3_64bits(words, count * sizeof *words) | 1);
}

static int64_t scope_of(const cw_import_options *options)
{
    return CW_NCCL_HASH(cw_symbol_of(options->job), cw_symbol_of(options->attempt_token));
}

/* NCCL's log leaves out the domain, and Inspector does not. An address has none. */
static size_t size_without_domain(const char *host)
{
    return host[strspn(host, "0123456789.")] ? strcspn(host, ".") : strlen(host);
}

static cw_symbol host_of(const char *host)
{
    return (cw_symbol)XXH3_64bits(host, size_without_domain(host));
}

static int64_t number_in(const char *host)
{
    size_t end = size_without_domain(host);
    while (end && !isdigit((unsigned char)host[end - 1]))
        end--;
    size_t first = end;
    while (first && end - first < MAX_HOST_DIGITS && isdigit((unsigned char)host[first - 1]))
        first--;
    return first < end ? strtoll(host + first, NULL, 10) : 0;
}

int64_t cw_nccl_process_key(const cw_import_options *options, const char *host, int64_t pid)
{
    return CW_NCCL_HASH(scope_of(options), host_of(host), pid);
}

int64_t cw_nccl_communicator_key(const cw_import_options *options, const char *id)
{
    return CW_NCCL_HASH(scope_of(options), cw_symbol_of(id));
}

int64_t cw_census_note(cw_nccl_census *census, const cw_import_options *options, const char *host,
                       int64_t pid, int64_t time_ns)
{
    int64_t key = cw_nccl_process_key(options, host, pid);
    bool added;
    cw_nccl_process *process = cw_map_insert(&census->processes, &key, &added);
    if (added)
        *process = (cw_nccl_process){
            key,           scope_of(options),
            host_of(host), number_in(host),
            pid,           CW_NULL,
            CW_NULL,       .given_rank = options->has_rank ? options->rank : CW_NULL};
    process->first_ns = cw_min(process->first_ns, time_ns);
    process->last_ns = cw_max(process->last_ns, time_ns);
    process->seen_ns = cw_wall_ns();
    return key;
}

void cw_census_seat(cw_nccl_census *census, const cw_nccl_seat *seat)
{
    bool added;
    cw_nccl_seat *known = cw_map_insert(&census->seats, seat, &added);
    if (added) {
        *known = *seat;
        known->rank = CW_NULL;
    }
    if (added || seat->nodes > known->nodes) {
        cw_nccl_process *process = cw_map_find(&census->processes, &seat->process);
        process->news_ns = process->seen_ns;
        census->due_ns = 0;
    }
    known->nodes = cw_max(known->nodes, seat->nodes);
    known->bus_id = cw_max(known->bus_id, seat->bus_id);
    known->first_ns = cw_min(known->first_ns, seat->first_ns);
    known->is_default |= seat->is_default;
}

void cw_census_merge(cw_nccl_census *census, const cw_nccl_census *other)
{
    CW_EACH (const cw_nccl_process, process, &other->processes.items) {
        bool added;
        cw_nccl_process *known = cw_map_insert(&census->processes, process, &added);
        if (added)
            *known = *process;
        known->first_ns = cw_min(known->first_ns, process->first_ns);
        known->last_ns = cw_max(known->last_ns, process->last_ns);
    }
    CW_EACH (const cw_nccl_seat, seat, &other->seats.items)
        cw_census_seat(census, seat);
}

/* Among several ranks of one process, only the device tells whose a smaller communicator is. */
static int64_t rank_by_device(const cw_nccl_entrant *entrant, const cw_nccl_seat *seat)
{
    int64_t world_size = entrant->process->world_size;
    if (seat->size == world_size)
        return seat->local_rank;
    CW_EACH_SEAT (other, entrant) {
        if (other->size == world_size && other->bus_id == seat->bus_id && seat->bus_id != CW_NULL)
            return other->local_rank;
    }
    return CW_NULL;
}

static void rank_seats(const cw_nccl_entrant *entrant)
{
    bool holds_several = cw_holds_several(entrant);
    CW_EACH_SEAT (seat, entrant)
        seat->rank = holds_several ? rank_by_device(entrant, seat) : entrant->process->rank;
}

static int64_t first_use_of_widest(const cw_nccl_entrant *entrant)
{
    const cw_nccl_seat *widest = entrant->seats;
    CW_EACH_SEAT (seat, entrant) {
        int orders[] = {cw_compare(seat->nodes, widest->nodes),
                        cw_compare(seat->size, widest->size),
                        cw_compare(widest->first_ns, seat->first_ns)};
        if (seat->first_ns != CW_NULL &&
            (widest->first_ns == CW_NULL || cw_first_order(orders, 3) > 0))
            widest = seat;
    }
    return widest->first_ns;
}

static int64_t wait_for(const cw_nccl_entrant *entrant, const cw_nccl_proposal *proposal,
                        int64_t patience_ns)
{
    if (entrant->standing != CW_NCCL_STATED)
        return patience_ns;
    return proposal->is_sure ? 0 : cw_min(GATHERING_NS, patience_ns);
}

/* What has been sent under a rank cannot be taken back, so a rank stays unless the job turns out to
 * be of another size. */
static void decide(cw_nccl_census *census, cw_nccl_entrant *entrant,
                   const cw_nccl_proposal *proposal, int64_t news_ns, int64_t patience_ns)
{
    cw_nccl_process *process = entrant->process;
    bool is_given = process->given_rank != CW_NULL && !cw_holds_several(entrant);
    if (is_given) {
        entrant->rank = process->given_rank;
        entrant->standing = CW_NCCL_STATED;
    }
    if (entrant->standing == CW_NCCL_GUESSED && patience_ns)
        entrant->standing = CW_NCCL_UNRANKED;
    bool has_rank = entrant->standing != CW_NCCL_UNRANKED;
    bool stays = has_rank && process->world_size == proposal->world_size;
    int64_t due_ns = news_ns + wait_for(entrant, proposal, patience_ns);
    if (!stays && !is_given && patience_ns && cw_wall_ns() < due_ns) {
        process->standing = CW_NCCL_WAITING;
        census->due_ns = cw_min(census->due_ns, due_ns);
        return;
    }
    process->standing = entrant->standing;
    process->is_sized = is_given ? proposal->is_sure : entrant->standing != CW_NCCL_GUESSED;
    if (has_rank && !stays) {
        process->world_size = proposal->world_size;
        process->rank = entrant->rank;
        process->started_ns = first_use_of_widest(entrant);
    }
    if (has_rank)
        rank_seats(entrant);
}

static void settle_launch(cw_nccl_census *census, cw_nccl_entrant *entrants, size_t count,
                          int64_t patience_ns)
{
    cw_nccl_proposal proposal = cw_propose_ranks(entrants, count);
    int64_t news_ns = 0;
    for (size_t i = 0; i < count; i++)
        news_ns = cw_max(news_ns, entrants[i].process->news_ns);
    for (size_t i = 0; i < count; i++)
        decide(census, &entrants[i], &proposal, news_ns, patience_ns);
}

void cw_census_settle(cw_nccl_census *census, int64_t patience_ns)
{
    if (cw_wall_ns() < census->due_ns)
        return;
    census->due_ns = INT64_MAX;
    cw_array list = {0};
    cw_list_launches(census, &list);
    cw_nccl_entrant *all = list.items;
    for (size_t first = 0, end; first < list.count; first = end) {
        for (end = first; end < list.count && all[end].launch == all[first].launch; end++)
            continue;
        settle_launch(census, all + first, end - first, patience_ns);
    }
    cw_array_free(&list);
    cw_map_clear(&census->places);
    CW_EACH (const cw_nccl_seat, seat, &census->seats.items) {
        if (cw_census_ranked(census, seat->process))
            ((ranked_place *)cw_map_insert(&census->places, &seat->communicator, NULL))->rank =
                seat->rank;
    }
}

const cw_nccl_process *cw_census_ranked(const cw_nccl_census *census, int64_t process)
{
    const cw_nccl_process *found = cw_map_find(&census->processes, &process);
    return found && found->standing >= CW_NCCL_STATED ? found : NULL;
}

int64_t cw_census_rank_of(const cw_nccl_census *census, int64_t process, int64_t communicator,
                          int64_t local_rank)
{
    const cw_nccl_seat *seat =
        cw_map_find(&census->seats, (int64_t[]){process, communicator, local_rank});
    return seat && cw_census_ranked(census, process) ? seat->rank : CW_NULL;
}

int64_t cw_census_rank_at(const cw_nccl_census *census, int64_t communicator, int64_t local_rank)
{
    const ranked_place *place = cw_map_find(&census->places, (int64_t[]){communicator, local_rank});
    return place ? place->rank : CW_NULL;
}

void cw_census_sweep(const cw_nccl_census *census, cw_map *map)
{
    char *items = map->items.items;
    size_t kept = 0, size = map->item_size;
    for (size_t i = 0; i < map->items.count; i++) {
        if (cw_map_find(&census->processes, items + i * size))
            memmove(items + kept++ * size, items + i * size, size);
    }
    map->items.count = kept;
    cw_map_reindex(map);
}

bool cw_census_forget(cw_nccl_census *census, int64_t since_ns)
{
    cw_array *processes = &census->processes.items;
    size_t kept = 0;
    CW_EACH (const cw_nccl_process, process, processes) {
        if (process->seen_ns >= since_ns)
            *CW_AT(processes, cw_nccl_process, kept++) = *process;
    }
    if (kept == processes->count)
        return false;
    processes->count = kept;
    cw_map_reindex(&census->processes);
    cw_census_sweep(census, &census->seats);
    return true;
}
