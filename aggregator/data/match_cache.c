#include "aggregator/data/match_cache.h"

#include <stdlib.h>

#include "common/memory.h"

enum {
    BUDGET = 24 << 20,
    /* A page of a group of all ranks is costly to read again, so there is also room for so many. */
    LARGE_PAGES = 16,
};

typedef struct {
    cw_match_key key;
    cw_match_page *page;
    bool changed;
} entry;

static cw_key stored_key(const cw_match_cache *cache, const cw_match_key *key)
{
    return CW_KEY(CW_KEY_MATCH, cache->attempt, key->group, key->space, key->page);
}

static void count_page(cw_match_cache *cache, const cw_match_page *page)
{
    size_t bytes = sizeof *page + page->members.items.capacity * sizeof(cw_match_member) +
                   page->members.slot_count * sizeof *page->members.slots;
    cache->bytes += bytes;
    cache->largest = bytes > cache->largest ? bytes : cache->largest;
}

void cw_match_cache_init(cw_match_cache *cache, cw_reader *reader, int64_t attempt)
{
    *cache = (cw_match_cache){reader, attempt, CW_MAP(entry, 3)};
}

void cw_match_cache_free(cw_match_cache *cache)
{
    CW_EACH (entry, cached, &cache->entries.items) {
        cw_match_page_free(cached->page);
        free(cached->page);
    }
    cw_map_free(&cache->entries);
    cache->bytes = cache->changed = 0;
}

/* Starting afresh is cheap: the pages in use come back with one read each. */
static void keep_to_budget(cw_match_cache *cache)
{
    if (cache->bytes > BUDGET + LARGE_PAGES * cache->largest && !cache->changed)
        cw_match_cache_free(cache);
}

static cw_error *decode_page(void *page, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    return cw_match_page_decode(value, size, page);
}

cw_error *cw_match_cache_find(cw_match_cache *cache, const cw_match_key *key, bool will_change,
                              cw_match_page **page)
{
    entry *cached = cw_map_find(&cache->entries, key);
    if (!cached) {
        keep_to_budget(cache);
        cached = cw_map_insert(&cache->entries, key, NULL);
        cached->page = cw_alloc(sizeof *cached->page);
        cw_match_page_init(cached->page);
        CW_TRY(cw_read(cache->reader, stored_key(cache, key), decode_page, cached->page));
        count_page(cache, cached->page);
    }
    if (will_change && !cached->changed) {
        cached->changed = true;
        cache->changed++;
    }
    *page = cached->page;
    return NULL;
}

void cw_match_cache_put_changes(cw_match_cache *cache, cw_write *write)
{
    if (!cache->changed)
        return;
    cw_array bytes = {0};
    cache->bytes = cache->changed = 0;
    CW_EACH (entry, cached, &cache->entries.items) {
        count_page(cache, cached->page);
        if (!cached->changed)
            continue;
        bytes.count = 0;
        cw_match_page_encode(cached->page, &bytes);
        cw_write_put(write, stored_key(cache, &cached->key), &bytes);
        cached->changed = false;
    }
    cw_array_free(&bytes);
    keep_to_budget(cache);
}
