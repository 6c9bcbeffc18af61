/* The process groups that the traces of one import describe. Every member's trace lists a group,
 * and it is kept once. */
#pragma once

#include "agent/importers/kineto/facts.h"

typedef struct {
    cw_symbol id; /* The key. */
    cw_symbol description;
    cw_array ranks; /* int64_t by place, CW_NULL where a list was cut. Empty without a size. */
    int64_t digest; /* Of the ranks, once all are known; else CW_NULL. */
    bool is_unsent;
} cw_trace_group;

typedef struct {
    cw_map all;          /* cw_trace_group */
    cw_symbols *symbols; /* Borrowed. */
    /* A size and a stride stand for any number of members, so the file's size does not bound them.
     */
    size_t members;
    const char *excess; /* Static text, once a limit is passed. No more members are listed then. */
} cw_group_table;

/* An entry of one trace's pg_config. */
typedef struct {
    cw_symbol id;
    int64_t uid;
    bool runs_on_host, runs_on_device;
} cw_listed_group;

cw_group_table cw_group_table_of(cw_symbols *symbols);
void cw_group_table_free(cw_group_table *table);

/* NULL if there is none. It moves when another is added. */
cw_trace_group *cw_group_find(const cw_group_table *table, cw_symbol id);

/* Appends a cw_listed_group for each entry. */
void cw_read_group_config(cw_group_table *table, cw_bytes config, int64_t world_size,
                          cw_array *listed);

/* The group that a call's facts name, or list the members of; else CW_NULL. */
cw_symbol cw_group_of_facts(cw_group_table *table, const cw_facts *facts, const cw_array *listed,
                            int64_t world_size);

/* The group of all ranks, for traces that list no groups. */
cw_symbol cw_world_group(cw_group_table *table, int64_t world_size);

/* Stands for whichever of the groups with the same members as `id` a call was made in. */
cw_symbol cw_group_like(cw_group_table *table, cw_symbol id);
