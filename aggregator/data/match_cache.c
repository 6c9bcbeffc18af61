#include "aggregator/data/match_cache.h"

#include <stdlib.h>

#include "aggregator/data/holding.h"
#include "common/memory.h"

enum {
    BUDGET = 24 << 20,
    /* The pages that a job is working on grow with its ranks, as does a page of a group of them
     * all. So there is also room for so many of the largest. */
    LARGE_PAGES = 24,
    RANK_BUDGET = 10 << 10,
    FEW_MEMBERS = 8,       /* A spare page keeps the room for so many. */
    MOST_SPACES = 1 << 19, /* Then their last pages are all forgotten. */
};

#define LEAF_SPREAD UINT64_C(0xc2b2ae3d27d4eb4f) /* Odd, so that leaves stay apart. */

typedef struct {
    cw_match_key key;
    cw_match_page *page;
    size_t bytes; /* As last counted. */
    int64_t stored_bytes;
    uint64_t last_use;
    bool changed;
} entry;

typedef struct {
    cw_symbol group;
    int64_t space;
    int64_t page;
} last_page;

typedef struct {
    const cw_match_cache *cache;
    entry *cached;
    cw_write *write;
} page_writer;

typedef struct {
    cw_match_page *page;
    size_t leaf, leaf_count;
    int64_t bytes;
} page_reader;

/* Later leaves are not always written, so they are taken to be like the first. */
static int64_t stored_bytes_of(size_t first_leaf_size, size_t leaf_count)
{
    return cw_entry_bytes(first_leaf_size) * (int64_t)leaf_count;
}

static cw_key stored_key(const cw_match_cache *cache, const cw_match_key *key, size_t leaf)
{
    return CW_KEY(leaf ? CW_KEY_MATCH_LEAF : CW_KEY_MATCH, cache->attempt, key->group,
                  (int64_t)((uint64_t)key->space ^ leaf * LEAF_SPREAD), key->page);
}

static void count_page(cw_match_cache *cache, entry *cached)
{
    const cw_map *members = &cached->page->members;
    size_t bytes = sizeof *cached->page + members->items.capacity * sizeof(cw_match_member) +
                   members->slot_count * sizeof *members->slots;
    cache->bytes += bytes - cached->bytes;
    cache->largest = bytes > cache->largest ? bytes : cache->largest;
    cached->bytes = bytes;
}

void cw_match_cache_init(cw_match_cache *cache, cw_reader *reader, int64_t attempt)
{
    *cache =
        (cw_match_cache){reader, attempt, CW_MAP(entry, 3), .last_pages = CW_MAP(last_page, 2)};
}

static void free_page(cw_match_page *page)
{
    cw_match_page_free(page);
    free(page);
}

static cw_match_page *take_page(cw_match_cache *cache)
{
    if (cache->spares.count)
        return *CW_AT(&cache->spares, cw_match_page *, --cache->spares.count);
    cw_match_page *page = cw_alloc(sizeof *page);
    cw_match_page_init(page);
    return page;
}

static void retire_page(cw_match_cache *cache, cw_match_page *page)
{
    cw_map members = page->members;
    if (members.items.capacity > FEW_MEMBERS)
        cw_map_free(&members);
    cw_map_clear(&members);
    cw_match_page_init(page);
    page->members = members;
    *CW_PUSH(&cache->spares, cw_match_page *) = page;
}

void cw_match_cache_free(cw_match_cache *cache)
{
    CW_EACH (entry, cached, &cache->entries.items)
        free_page(cached->page);
    CW_EACH (cw_match_page *, spare, &cache->spares)
        free_page(*spare);
    cw_array_free(&cache->spares);
    cw_map_free(&cache->entries);
    cw_map_free(&cache->last_pages);
    cw_array_free(&cache->changed);
    cache->evictions++;
    cache->bytes = 0;
}

static int by_latest_use(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    return (a->last_use < b->last_use) - (a->last_use > b->last_use);
}

/* Keeps what was used last, in seven eighths of the room. */
static void keep_to_budget(cw_match_cache *cache)
{
    size_t budget = BUDGET + LARGE_PAGES * cache->largest + RANK_BUDGET * cache->ranks;
    if (cache->bytes <= budget || cache->changed.count)
        return;
    cache->evictions++;
    if (cache->last_pages.items.count > MOST_SPACES)
        cw_map_free(&cache->last_pages);
    cw_array *entries = &cache->entries.items;
    cw_array_sort(entries, sizeof(entry), by_latest_use);
    while (cache->bytes > budget / 8 * 7) {
        entry *oldest = CW_AT(entries, entry, --entries->count);
        cache->bytes -= oldest->bytes;
        retire_page(cache, oldest->page);
    }
    cw_map_reindex(&cache->entries);
}

static cw_error *decode_leaf(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    page_reader *r = context;
    CW_TRY(cw_match_page_decode(value, size, r->leaf, r->page, &r->leaf_count));
    if (!r->leaf)
        r->bytes = stored_bytes_of(size, r->leaf_count);
    return NULL;
}

static cw_error *note_page(void *page, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    *(int64_t *)page = key->part[3];
    return NULL;
}

/* For a page that is about to change. A running job's are new, and to look for each of them in
 * the store would cost more than to fill it. */
static cw_error *ask_if_new(cw_match_cache *cache, const cw_match_key *key, bool *is_new)
{
    last_page *last = cw_map_find(&cache->last_pages, key);
    if (!last) {
        int64_t stored = CW_NULL;
        CW_TRY(cw_read_last(cache->reader, cw_keys_under(stored_key(cache, key, 0), 3), note_page,
                            &stored));
        last = cw_map_insert(&cache->last_pages, key, NULL);
        last->page = stored;
    }
    *is_new = key->page > last->page;
    last->page = cw_max(last->page, key->page);
    return NULL;
}

cw_error *cw_match_cache_find(cw_match_cache *cache, const cw_match_key *key, bool will_change,
                              cw_match_page **page)
{
    entry *cached = cw_map_find(&cache->entries, key);
    if (!cached)
        keep_to_budget(cache);
    bool is_new = false;
    if (will_change && (!cached || !cached->stored_bytes))
        CW_TRY(ask_if_new(cache, key, &is_new));
    if (!cached) {
        cached = cw_map_insert(&cache->entries, key, NULL);
        cached->page = take_page(cache);
        page_reader r = {cached->page, 0, !is_new};
        for (; r.leaf < r.leaf_count; r.leaf++)
            CW_TRY(cw_read(cache->reader, stored_key(cache, key, r.leaf), decode_leaf, &r));
        cached->stored_bytes = r.bytes;
        count_page(cache, cached);
    }
    cached->last_use = ++cache->uses;
    if (will_change && !cached->changed) {
        cached->changed = true;
        *CW_PUSH(&cache->changed, size_t) = (size_t)(cached - (entry *)cache->entries.items.items);
    }
    *page = cached->page;
    return NULL;
}

static void put_leaf(void *context, size_t leaf, const cw_array *bytes)
{
    const page_writer *w = context;
    cw_write_put(w->write, stored_key(w->cache, &w->cached->key, leaf), bytes);
    if (!leaf)
        w->cached->stored_bytes =
            stored_bytes_of(bytes->count, cw_match_page_leaves(w->cached->page));
}

static int by_key(const void *left, const void *right, void *entries)
{
    const cw_match_key *a = &((const entry *)entries)[*(const size_t *)left].key;
    const cw_match_key *b = &((const entry *)entries)[*(const size_t *)right].key;
    return a->group != b->group   ? cw_compare(a->group, b->group)
           : a->space != b->space ? cw_compare(a->space, b->space)
                                  : cw_compare(a->page, b->page);
}

int64_t cw_match_cache_put_changes(cw_match_cache *cache, cw_write *write)
{
    int64_t growth = 0;
    /* RocksDB looks for a key's place from that of the one before. */
    if (cache->changed.count)
        qsort_r(cache->changed.items, cache->changed.count, sizeof(size_t), by_key,
                cache->entries.items.items);
    CW_EACH (const size_t, place, &cache->changed) {
        entry *cached = CW_AT(&cache->entries.items, entry, *place);
        count_page(cache, cached);
        growth -= cached->stored_bytes;
        cw_match_page_encode_changes(cached->page, put_leaf, &(page_writer){cache, cached, write});
        growth += cached->stored_bytes;
        cached->changed = false;
    }
    cache->changed.count = 0;
    keep_to_budget(cache);
    return growth;
}

static cw_error *describe_page(void *stored, const cw_key *key, const void *value, size_t size)
{
    cw_match_page page;
    cw_match_page_init(&page);
    page_reader r = {&page, 0, 1};
    cw_error *error = decode_leaf(&r, key, value, size);
    *(cw_stored_page *)stored = (cw_stored_page){{key->part[1], key->part[2], key->part[3]},
                                                 page.first_slice,
                                                 page.last_slice,
                                                 r.leaf_count,
                                                 r.bytes};
    cw_match_page_free(&page);
    return error;
}

cw_error *cw_match_cache_next_stored(const cw_match_cache *cache, cw_match_key from,
                                     cw_stored_page *page)
{
    *page = (cw_stored_page){0};
    cw_key_range range = cw_keys_under(CW_KEY(CW_KEY_MATCH, cache->attempt), 1);
    range.first = stored_key(cache, &from, 0);
    return cw_read_first(cache->reader, range, describe_page, page);
}

void cw_match_cache_delete(const cw_match_cache *cache, const cw_stored_page *page, cw_write *write)
{
    for (size_t leaf = 0; leaf < page->leaf_count; leaf++)
        cw_write_delete(write, stored_key(cache, &page->key, leaf));
}
