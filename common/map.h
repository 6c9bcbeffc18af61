/* A hash map whose items begin with their key, a fixed number of int64_t.
 *
 * Items lie side by side in `items`, in the order of insertion, so a map is also a table that the
 * block codec can write as it is. Inserting moves the items. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"

typedef struct {
    cw_array items;
    size_t item_size;
    size_t key_words;
    uint32_t *slots; /* One more than an item's index; 0 is a free slot. */
    size_t slot_count;
} cw_map;

#define CW_MAP(type, words) ((cw_map){.item_size = sizeof(type), .key_words = (words)})

void *cw_map_find(const cw_map *map, const void *key);

/* Finds the item or adds one that is zero after its key. `added` may be NULL. */
__attribute__((returns_nonnull)) void *cw_map_insert(cw_map *map, const void *key, bool *added);

/* Makes room for so many items in all, which spares it growing by steps. */
void cw_map_expect(cw_map *map, size_t count);

/* Orders the items by key. If they are in order already, the index is not touched. */
void cw_map_sort(cw_map *map);

/* Call this after removing, reordering or appending items directly. */
void cw_map_reindex(cw_map *map);

/* Both leave the map empty and usable; the first keeps its memory. */
void cw_map_clear(cw_map *map);
void cw_map_free(cw_map *map);
