#include "aggregator/analysis/slow/state.h"

#include <math.h>
#include <string.h>

#include "aggregator/analysis/digest.h"
#include "common/memory.h"

enum {
    LAYOUT = 4, /* Raise it when the structs or the rules change. */
    MAPS = 7,
};

static void list_maps(cw_slow_state *state, cw_map *maps[MAPS])
{
    cw_map *all[MAPS] = {&state->ranks,  &state->groups, &state->channels, &state->habits,
                         &state->tracks, &state->cases,  &state->offences};
    memcpy(maps, all, sizeof all);
}

static cw_slow_state empty_state(void)
{
    return (cw_slow_state){.ranks = CW_MAP(cw_rank_state, 1),
                           .groups = CW_MAP(cw_group_state, 1),
                           .channels = CW_MAP(cw_channel_state, 2),
                           .habits = CW_MAP(cw_habit, 1),
                           .tracks = CW_MAP(cw_track, 3),
                           .cases = CW_MAP(cw_open_case, 1),
                           .offences = CW_MAP(cw_offences, 3)};
}

/* Where a rank is in several pipeline groups, those are single hops and give no stages. */
static void declare_stages(cw_slow_state *state, const cw_catalog *catalog)
{
    cw_symbol pipeline = cw_symbol_of("pp");
    bool is_ambiguous = false;
    CW_EACH (const cw_membership, member, &catalog->memberships.items) {
        cw_rank_state *rank = member->role == pipeline && member->local_rank >= 0
                                  ? cw_map_find(&state->ranks, &member->rank)
                                  : NULL;
        if (rank) {
            is_ambiguous |= rank->declared_stage >= 0;
            rank->declared_stage = member->local_rank;
        }
    }
    CW_EACH (cw_rank_state, rank, &state->ranks.items)
        rank->declared_stage = is_ambiguous ? -1 : rank->declared_stage;
}

static uint64_t digest_rank(uint64_t digest, const cw_rank_state *rank, const cw_process *process)
{
    const int64_t facts[] = {rank->rank,           rank->step_source,  rank->declared_stage,
                             process->host,        process->pod,       process->device,
                             process->device_uuid, process->device_pci};
    for (size_t i = 0; i < CW_COUNT(facts); i++)
        digest = cw_digest(digest, facts[i]);
    return digest;
}

void cw_slow_state_init(cw_slow_state *state, const cw_queues *queues, const cw_catalog *catalog)
{
    *state = empty_state();
    state->job.rhythm.group = state->job.sampled_ns = CW_NULL;
    CW_EACH (const cw_queue, queue, &queues->of_rank.items) {
        const cw_rank *known = cw_map_find(&catalog->ranks, &queue->rank);
        cw_rank_state *rank = cw_map_insert(&state->ranks, &queue->rank, NULL);
        rank->step_source = known->numbers_ops != CW_NULL   ? CW_STEPS_BY_FIELDS
                            : known->step_origin != CW_NULL ? CW_STEPS_BY_MARKS
                                                            : CW_STEPS_BY_OTHERS;
        rank->declared_stage = -1;
        rank->taken_ns = rank->extras_ns = rank->seen_ns = CW_NULL;
        rank->step = rank->resumed_ns = rank->busy_ns = CW_NULL;
        rank->score = rank->loaded_score = rank->past_work_ns = NAN;
    }
    declare_stages(state, catalog);
    state->job.setup = queues->takes_untimed;
    CW_EACH (cw_rank_state, rank, &state->ranks.items) {
        cw_process process = cw_catalog_process(catalog, rank->rank);
        rank->host = process.host;
        state->job.setup = digest_rank(state->job.setup, rank, &process);
    }
}

void cw_slow_state_free(cw_slow_state *state)
{
    cw_map *maps[MAPS];
    list_maps(state, maps);
    for (size_t i = 0; i < MAPS; i++)
        cw_map_free(maps[i]);
    cw_incidents_free(&state->open);
}

static cw_group_state facts_of(const cw_group *group)
{
    return (cw_group_state){group->group, group->size, (int64_t)group->members.count,
                            group->reporting};
}

const cw_group *cw_slow_state_use_group(cw_slow_state *state, const cw_catalog *catalog,
                                        cw_symbol group)
{
    const cw_group *found = cw_map_find(&catalog->groups, &group);
    bool added;
    cw_group_state *used = cw_map_insert(&state->groups, &group, &added);
    if (added)
        *used = facts_of(found);
    return found;
}

bool cw_slow_state_fits(const cw_slow_state *state, const cw_slow_state *fresh,
                        const cw_catalog *catalog)
{
    CW_EACH (const cw_group_state, used, &state->groups.items) {
        cw_group_state now = facts_of(cw_map_find(&catalog->groups, &used->group));
        if (memcmp(used, &now, sizeof now) != 0)
            return false;
    }
    return state->job.setup == fresh->job.setup;
}

static void put_part(cw_array *bytes, const void *data, size_t size)
{
    cw_put_varint(bytes, size);
    cw_array_append(bytes, data, size);
}

/* A checkpoint only saves work, so it is the structs as they lie in memory. */
void cw_slow_state_encode(const cw_slow_state *state, cw_array *bytes)
{
    cw_map *maps[MAPS];
    list_maps((cw_slow_state *)state, maps);
    cw_put_varint(bytes, LAYOUT);
    put_part(bytes, &state->job, sizeof state->job);
    for (size_t i = 0; i < MAPS; i++) {
        cw_put_varint(bytes, maps[i]->item_size);
        put_part(bytes, maps[i]->items.items, maps[i]->items.count * maps[i]->item_size);
    }
    cw_array encoded = {0};
    CW_EACH (const cw_incident, incident, &state->open) {
        encoded.count = 0;
        cw_incident_encode(incident, &encoded);
        put_part(bytes, encoded.items, encoded.count);
    }
    cw_array_free(&encoded);
}

static bool decode_map(cw_cursor *cursor, cw_map *map)
{
    if (!map->item_size || cw_get_varint(cursor) != map->item_size)
        return false;
    cw_cursor part = cw_get_span(cursor, cw_get_varint(cursor));
    size_t count = cw_cursor_left(&part) / map->item_size;
    if (count)
        memcpy(cw_array_grow(&map->items, map->item_size, count), part.at, count * map->item_size);
    cw_map_reindex(map);
    return true;
}

bool cw_slow_state_decode(const void *data, size_t size, cw_slow_state *state)
{
    *state = empty_state();
    cw_cursor cursor = cw_cursor_over(data, size);
    if (cw_get_varint(&cursor) != LAYOUT)
        return false;
    cw_cursor part = cw_get_span(&cursor, cw_get_varint(&cursor));
    if (cw_cursor_left(&part) != sizeof state->job)
        return false;
    memcpy(&state->job, part.at, sizeof state->job);
    cw_map *maps[MAPS];
    list_maps(state, maps);
    bool is_read = true;
    for (size_t i = 0; i < MAPS && is_read; i++)
        is_read = decode_map(&cursor, maps[i]);
    for (size_t i = 0; i < state->cases.items.count && is_read; i++) {
        part = cw_get_span(&cursor, cw_get_varint(&cursor));
        cw_error *error =
            cw_incident_decode(part.at, cw_cursor_left(&part), CW_PUSH(&state->open, cw_incident));
        is_read = !error;
        cw_error_free(error);
    }
    return is_read;
}
