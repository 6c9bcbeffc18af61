#include "common/map.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/speed.h"

static int64_t *item_at(const cw_map *map, size_t index)
{
    return (int64_t *)((char *)map->items.items + index * map->item_size);
}

static inline int compare_keys(const int64_t *a, const int64_t *b, size_t words)
{
    for (size_t i = 0; i < words; i++) {
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    }
    return 0;
}

CW_INLINE uint32_t *probe_words(const cw_map *map, const int64_t *key, size_t words)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < words; i++)
        hash = (hash >> 29 ^ hash ^ (uint64_t)key[i]) * UINT64_C(0x9e3779b97f4a7c15);
    /* A product's high bits are the ones that depend on the whole key. */
    for (size_t at = hash >> __builtin_clzll(map->slot_count - 1);; at++) {
        uint32_t *slot = &map->slots[at & (map->slot_count - 1)];
        if (!*slot)
            return slot;
        const int64_t *item = item_at(map, *slot - 1);
        int64_t difference = 0;
        for (size_t i = 0; i < words; i++)
            difference |= item[i] ^ key[i];
        if (!difference)
            return slot;
    }
}

/* The slot that holds `key`, or the free one where it belongs. Several look-ups are made for each
 * event, so the usual widths get loops that the compiler unrolls. */
CW_INLINE uint32_t *probe(const cw_map *map, const int64_t *key)
{
    switch (map->key_words) {
    case 1:
        return probe_words(map, key, 1);
    case 2:
        return probe_words(map, key, 2);
    case 3:
        return probe_words(map, key, 3);
    default:
        return probe_words(map, key, map->key_words);
    }
}

void *cw_map_find(const cw_map *map, const void *key)
{
    if (!map->slots)
        return NULL;
    uint32_t slot = *probe(map, key);
    return slot ? item_at(map, slot - 1) : NULL;
}

void *cw_map_insert(cw_map *map, const void *key, bool *added)
{
    if (map->items.count * 4 >= map->slot_count)
        cw_map_reindex(map);
    uint32_t *slot = probe(map, key);
    if (added)
        *added = !*slot;
    if (!*slot) {
        char *item = cw_array_grow(&map->items, map->item_size, 1);
        size_t key_size = map->key_words * sizeof(int64_t);
        memcpy(item, key, key_size);
        memset(item + key_size, 0, map->item_size - key_size);
        *slot = (uint32_t)map->items.count;
    }
    return item_at(map, *slot - 1);
}

static int compare_items(const void *a, const void *b, void *words)
{
    return compare_keys(a, b, *(const size_t *)words);
}

static bool is_sorted(const cw_map *map)
{
    size_t in_order = 1;
    while (in_order < map->items.count &&
           compare_keys(item_at(map, in_order - 1), item_at(map, in_order), map->key_words) < 0)
        in_order++;
    return in_order >= map->items.count;
}

void cw_map_sort(cw_map *map)
{
    if (is_sorted(map))
        return;
    qsort_r(map->items.items, map->items.count, map->item_size, compare_items, &map->key_words);
    cw_map_reindex(map);
}

static void index_for(cw_map *map, size_t count)
{
    map->slot_count = 64;
    while (map->slot_count <= count * 4)
        map->slot_count *= 2;
    free(map->slots);
    map->slots = cw_alloc(map->slot_count * sizeof *map->slots);
    for (size_t i = 0; i < map->items.count; i++)
        *probe(map, item_at(map, i)) = (uint32_t)i + 1;
}

void cw_map_reindex(cw_map *map)
{
    index_for(map, map->items.count);
}

void cw_map_expect(cw_map *map, size_t count)
{
    if (!count || count * 4 < map->slot_count || count <= map->items.count)
        return;
    cw_array_reserve(&map->items, map->item_size, count - map->items.count);
    index_for(map, count);
}

void cw_map_clear(cw_map *map)
{
    if (map->slots)
        memset(map->slots, 0, map->slot_count * sizeof *map->slots);
    map->items.count = 0;
}

void cw_map_free(cw_map *map)
{
    cw_array_free(&map->items);
    free(map->slots);
    map->slots = NULL;
    map->slot_count = 0;
}
