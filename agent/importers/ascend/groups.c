#include "agent/importers/ascend/groups.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "agent/importers/ascend/vocabulary.h"

#include "agent/importers/json_stream.h"
#include "common/memory.h"

enum {
    SUFFIX_DIGITS = 3
};

static int ascending(const void *a, const void *b)
{
    return cw_compare(*(const int64_t *)a, *(const int64_t *)b);
}

/* Takes over `ranks`. */
static void set_roster(cw_ascend_import *import, cw_ascend_place *place, cw_array *ranks)
{
    cw_array_sort(ranks, sizeof(int64_t), ascending);
    const int64_t *sorted = ranks->items;
    bool added = false;
    if (ranks->count && sorted[0] >= 0 && sorted[ranks->count - 1] < CW_MAX_RANKS) {
        place->roster = (int64_t)(XXH3_64bits(sorted, ranks->count * sizeof *sorted) | 1);
        place->size = (int64_t)ranks->count;
        cw_ascend_roster *roster = cw_map_insert(&import->rosters, &place->roster, &added);
        if (added)
            roster->ranks = *ranks;
    }
    if (!added)
        cw_array_free(ranks);
}

static cw_symbol keep_word(cw_ascend_import *import, const char *text)
{
    return text && *text ? cw_symbols_add(&import->names, text) : CW_NULL;
}

void cw_ascend_take_group(cw_ascend_import *import, cw_map *places, const char *id,
                          const cw_json *entry, cw_ascend_facts *facts)
{
    const cw_json *role = cw_json_field(entry, "group_name");
    const cw_json *members = cw_json_field(entry, "global_ranks");
    if (!*id || !members)
        return;
    cw_ascend_place *place =
        cw_ascend_place_in(places, cw_ascend_group_named(id, &import->names), CW_NULL);
    place->name = keep_word(import, id);
    place->role = keep_word(import, role ? role->text.data : NULL);
    cw_array ranks = {0};
    CW_JSON_EACH (member, members)
        *CW_PUSH(&ranks, int64_t) = cw_json_scaled(member, 0);
    set_roster(import, place, &ranks);
    int64_t local_rank = cw_json_scaled(cw_json_field(entry, "group_rank"), 0);
    const cw_ascend_roster *roster = cw_map_find(&import->rosters, &place->roster);
    cw_ascend_facts implied = CW_ASCEND_NO_FACTS;
    if (roster && local_rank >= 0 && (size_t)local_rank < roster->ranks.count) {
        place->local_rank = local_rank;
        implied.rank = *CW_AT(&roster->ranks, int64_t, local_rank);
    }
    if (place->role == cw_symbol_of("default_group"))
        implied.world_size = place->size;
    cw_ascend_learn(facts, &implied);
}

typedef struct {
    cw_ascend_import *import;
    cw_map *places;
    cw_ascend_facts *facts;
} group_info;

static cw_json_choice choose_entry(void *context, const cw_json_path *path, cw_json_type type)
{
    (void)context, (void)type;
    return path->depth ? CW_JSON_TAKE : CW_JSON_ENTER;
}

static cw_error *take_entry(void *context, const cw_json_path *path, const cw_json *entry)
{
    const group_info *info = context;
    if (path->depth)
        cw_ascend_take_group(info->import, info->places, path->keys[0], entry, info->facts);
    return NULL;
}

void cw_ascend_read_group_info(cw_ascend_import *import, cw_map *places, cw_bytes json,
                               cw_ascend_facts *facts)
{
    cw_input *input = cw_input_over(json);
    group_info info = {import, places, facts};
    cw_error *damage; /* It costs the roles of the groups after it, and no data. */
    cw_error_free(
        cw_json_stream(input, &(cw_json_reader){&info, choose_entry, take_entry}, &damage));
    cw_error_free(damage);
    cw_input_close(input);
}

void cw_ascend_list_group(cw_ascend_reading *reading, const char *hash, const char *id,
                          const char *role, cw_array *ranks)
{
    cw_ascend_import *import = reading->import;
    cw_symbol group = keep_word(import, hash);
    /* Without a role there was no metadata, and the list has only the ranks that were captured. */
    if (group != CW_NULL && role && *role) {
        cw_ascend_place *place = cw_ascend_place_in(&reading->part->places, group, CW_NULL);
        place->name = keep_word(import, id);
        place->role = keep_word(import, role);
        set_roster(import, place, ranks);
        return;
    }
    CW_EACH (const int64_t, rank, ranks) {
        if (group != CW_NULL && *rank >= 0 && *rank < CW_MAX_RANKS)
            cw_ascend_place_in(&reading->part->places, group, *rank);
    }
    cw_array_free(ranks);
}

/* The capture's own places, then those of each part; NULL after the last. */
static const cw_array *places_of(const cw_ascend_capture *capture, size_t index)
{
    if (index > capture->parts.count)
        return NULL;
    return index ? &CW_AT(&capture->parts, cw_ascend_part, index - 1)->places.items
                 : &capture->places.items;
}

/* Notes the hashes that the capture knows, as far as they may be of `rank`, if that is given. */
static void note_hashes(const cw_ascend_import *import, const cw_ascend_capture *capture,
                        int64_t rank, cw_map *aliases)
{
    const cw_array *places;
    for (size_t i = 0; (places = places_of(capture, i)); i++) {
        CW_EACH (const cw_ascend_place, place, places) {
            const char *hash = cw_symbols_text(&import->names, place->group);
            if (!hash || strlen(hash) <= SUFFIX_DIGITS || (rank != CW_NULL && place->rank != rank))
                continue;
            bool added;
            cw_symbol suffix = cw_symbol_of(hash + strlen(hash) - SUFFIX_DIGITS);
            cw_ascend_alias *alias = cw_map_insert(aliases, &suffix, &added);
            alias->group = added || alias->group == place->group ? place->group : suffix;
        }
    }
}

cw_map cw_ascend_common_aliases(const cw_ascend_import *import)
{
    cw_map aliases = CW_MAP(cw_ascend_alias, 1);
    CW_EACH (const cw_ascend_capture, capture, &import->captures) {
        if (!capture->is_dropped)
            note_hashes(import, capture, CW_NULL, &aliases);
    }
    return aliases;
}

/* An alias to itself for each group that is known by its digits. */
static cw_map list_suffixes(const cw_ascend_import *import, const cw_ascend_capture *capture)
{
    cw_map aliases = CW_MAP(cw_ascend_alias, 1);
    CW_EACH (const cw_ascend_part, part, &capture->parts) {
        CW_EACH (const cw_ascend_place, place, &part->places.items) {
            const char *id = cw_symbols_text(&import->names, place->group);
            if (id && strlen(id) == SUFFIX_DIGITS)
                ((cw_ascend_alias *)cw_map_insert(&aliases, &place->group, NULL))->group =
                    place->group;
        }
    }
    return aliases;
}

cw_map cw_ascend_aliases_of(const cw_ascend_import *import, const cw_ascend_capture *capture,
                            const cw_map *common)
{
    cw_map aliases = list_suffixes(import, capture), own = CW_MAP(cw_ascend_alias, 1);
    if (!aliases.items.count)
        return aliases;
    note_hashes(import, capture, CW_NULL, &own);
    CW_EACH (const cw_ascend_capture, merged, &import->captures) {
        if (merged->is_merged && !merged->is_dropped && capture->rank != CW_NULL)
            note_hashes(import, merged, capture->rank, &own);
    }
    CW_EACH (cw_ascend_alias, alias, &aliases.items)
        alias->group = cw_ascend_unalias(cw_map_find(&own, alias) ? &own : common, alias->suffix);
    cw_map_free(&own);
    return aliases;
}

static bool lacks_hashes(const cw_ascend_import *import, const cw_ascend_capture *capture)
{
    cw_map aliases = cw_ascend_aliases_of(import, capture, &CW_MAP(cw_ascend_alias, 1));
    bool lacks = false;
    CW_EACH (const cw_ascend_alias, alias, &aliases.items)
        lacks |= alias->group == alias->suffix;
    cw_map_free(&aliases);
    return lacks;
}

static void borrow_places(cw_ascend_import *import, cw_ascend_capture *capture,
                          const cw_ascend_form *form, cw_ascend_file file)
{
    cw_ascend_capture aside = cw_ascend_read_aside(import, form, file);
    const cw_ascend_part *part = aside.parts.items;
    CW_EACH (const cw_ascend_place, place, &part->places.items)
        cw_ascend_place_in(&capture->places, place->group, CW_NULL);
    cw_ascend_capture_free(&aside);
}

bool cw_ascend_seek_hashes(cw_ascend_import *import, cw_ascend_capture *capture)
{
    CW_EACH (const cw_ascend_part, part, &capture->parts) {
        bool has_hashes = part->form->topics & (CW_OF_OPERATIONS | CW_OF_MATRIX) &&
                          !(part->form->topics & CW_OF_COMPUTE);
        if (has_hashes && !part->was_read && lacks_hashes(import, capture))
            borrow_places(import, capture, part->form, *CW_AT(&part->files, cw_ascend_file, 0));
    }
    /* A trace that is named alone gets the groups that it would get with its whole folder. */
    cw_array beside = {0};
    if (capture->root && lacks_hashes(import, capture))
        cw_ascend_look_in(
            import, capture->root,
            "{,ASCEND_PROFILER_OUTPUT/,analyze/}{communication.json,analysis.db}{,.gz}", &beside);
    CW_EACH (const cw_claimed_file, file, &beside) {
        if (lacks_hashes(import, capture))
            borrow_places(import, capture, file->format, (cw_ascend_file){file->path, file->name});
    }
    cw_array_free(&beside);
    return lacks_hashes(import, capture);
}

static cw_member *add_member(cw_records *records, const cw_ascend_place *place, int64_t rank,
                             int64_t local_rank)
{
    cw_member *member = cw_records_add(records, CW_MEMBER);
    member->rank = rank;
    member->group = place->group;
    member->local_rank = local_rank;
    member->size = cw_max(place->size, cw_sum(local_rank, local_rank == CW_NULL ? CW_NULL : 1));
    member->role = place->role;
    member->name = place->name;
    return member;
}

static void add_roster(const cw_ascend_import *import, const cw_ascend_place *place, cw_map *listed,
                       cw_records *records)
{
    bool added;
    cw_map_insert(listed, (int64_t[]){place->group, place->roster}, &added);
    const cw_ascend_roster *roster = cw_map_find(&import->rosters, &place->roster);
    for (size_t i = 0; added && i < roster->ranks.count; i++)
        add_member(records, place, *CW_AT(&roster->ranks, int64_t, i), (int64_t)i)->size =
            (int64_t)roster->ranks.count;
}

void cw_ascend_list_members(const cw_ascend_import *import, const cw_ascend_capture *capture,
                            const cw_map *aliases, cw_map *listed, cw_records *records)
{
    /* Lists of members are in the files' own numbering, which --rank may have overruled. */
    bool lists_hold = capture->rank == cw_or(capture->facts.rank, capture->rank);
    cw_map with_roster = CW_MAP(int64_t, 1);
    const cw_array *places;
    for (size_t i = 0; (places = places_of(capture, i)); i++) {
        CW_EACH (const cw_ascend_place, known, places) {
            cw_ascend_place place = *known;
            place.group = cw_ascend_unalias(aliases, place.group);
            int64_t rank = cw_or(place.rank, capture->rank);
            if (place.roster != CW_NULL && lists_hold) {
                add_roster(import, &place, listed, records);
                cw_map_insert(&with_roster, &place.group, NULL);
            } else if (rank != CW_NULL && !cw_map_find(&with_roster, &place.group)) {
                add_member(records, &place, rank, place.local_rank);
            }
        }
    }
    cw_map_free(&with_roster);
}

void cw_ascend_members_in(cw_bytes json, cw_records *records)
{
    cw_ascend_import import = {.names = records->symbols, .rosters = CW_MAP(cw_ascend_roster, 1)};
    cw_map places = CW_MAP(cw_ascend_place, 2), listed = CW_MAP(int64_t[2], 2);
    cw_ascend_read_group_info(&import, &places, json, &CW_ASCEND_NO_FACTS);
    records->symbols = import.names;
    CW_EACH (const cw_ascend_place, place, &places.items) {
        if (place->roster != CW_NULL)
            add_roster(&import, place, &listed, records);
    }
    cw_ascend_free_rosters(&import.rosters);
    cw_map_free(&places);
    cw_map_free(&listed);
}

void cw_ascend_move_rosters(cw_map *to, cw_map *from)
{
    CW_EACH (cw_ascend_roster, roster, &from->items) {
        bool added;
        cw_ascend_roster *kept = cw_map_insert(to, roster, &added);
        if (added) {
            *kept = *roster;
            roster->ranks = (cw_array){0};
        }
    }
}

void cw_ascend_free_rosters(cw_map *rosters)
{
    CW_EACH (cw_ascend_roster, roster, &rosters->items)
        cw_array_free(&roster->ranks);
    cw_map_free(rosters);
}
