/* For a map whose key is a step, and which rank after rank goes through in order. */
#pragma once

#include "common/map.h"

/* As cw_map_insert(), but it first tries the item at `*next`, which it moves on. With many steps,
 * hashing would miss the processor's cache for each. */
static inline void *cw_insert_step(cw_map *map, int64_t step, size_t *next, bool *added)
{
    char *item = NULL;
    *added = false;
    if (*next < map->items.count)
        item = (char *)map->items.items + *next * map->item_size;
    if (!item || *(int64_t *)item != step) {
        item = cw_map_insert(map, &step, added);
        *next = (size_t)(item - (char *)map->items.items) / map->item_size;
    }
    ++*next;
    return item;
}
