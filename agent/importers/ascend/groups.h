/* What the files of an import know of groups: their members, and the whole hashes of those that an
 * old trace knows by three digits. */
#pragma once

#include "agent/importers/ascend/capture.h"
#include "agent/importers/json_line.h"

/* One entry of a "parallel_group_info". It also tells the rank, and the default group the world
 * size.
 */
void cw_ascend_take_group(cw_ascend_import *import, cw_map *places, const char *id,
                          const cw_json *entry, cw_ascend_facts *facts);

/* The same for all of one, as text. */
void cw_ascend_read_group_info(cw_ascend_import *import, cw_map *places, cw_bytes json,
                               cw_ascend_facts *facts);

/* A row of a merged file's list of groups. It takes over `ranks`, of int64_t. */
void cw_ascend_list_group(cw_ascend_reading *reading, const char *hash, const char *id,
                          const char *role, cw_array *ranks);

/* Reads the summaries in and beside the capture for their hashes, if its trace has none. Returns
 * whether a group is still known by its digits alone. */
bool cw_ascend_seek_hashes(cw_ascend_import *import, cw_ascend_capture *capture);

typedef struct {
    cw_symbol suffix;
    cw_symbol group; /* The suffix itself if several hashes end in it. */
} cw_ascend_alias;

/* The aliases that all captures imply together; then those for one capture, given the former. The
 * caller frees both. */
cw_map cw_ascend_common_aliases(const cw_ascend_import *import);
cw_map cw_ascend_aliases_of(const cw_ascend_import *import, const cw_ascend_capture *capture,
                            const cw_map *common);

static inline cw_symbol cw_ascend_unalias(const cw_map *aliases, cw_symbol group)
{
    const cw_ascend_alias *alias = aliases->items.count ? cw_map_find(aliases, &group) : NULL;
    return alias ? alias->group : group;
}

/* Appends member records, without their text, for all that the capture knows. `listed` has two
 * words a key, and remembers the rosters that are done. */
void cw_ascend_list_members(const cw_ascend_import *import, const cw_ascend_capture *capture,
                            const cw_map *aliases, cw_map *listed, cw_records *records);

/* For other readers: appends the members that the text of a "parallel_group_info" declares. */
void cw_ascend_members_in(cw_bytes json, cw_records *records);

/* Leaves `from` to be freed. */
void cw_ascend_move_rosters(cw_map *to, cw_map *from);

void cw_ascend_free_rosters(cw_map *rosters);
