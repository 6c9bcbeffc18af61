/* The items of the maps in cw_msmonitor, for the survey and the reader alone. */
#pragma once

#include "agent/importers/msmonitor/reader.h"

typedef struct {
    int64_t key;
    int64_t value;
} cw_known;

static inline int64_t cw_known_value(const cw_map *map, int64_t key)
{
    const cw_known *known = cw_map_find(map, &key);
    return known ? known->value : CW_NULL;
}

static inline void cw_known_set(cw_map *map, int64_t key, int64_t value)
{
    ((cw_known *)cw_map_insert(map, &key, NULL))->value = value;
}

/* A key or a source id for `value` within the job and its attempt. It is never 0 or CW_NULL. */
int64_t cw_msmonitor_key(const cw_import_options *options, int64_t value, int64_t more);
