/* One attempt's pages of matches, kept in memory up to a budget. */
#pragma once

#include "aggregator/analysis/match.h"
#include "storage/store.h"

typedef struct {
    cw_reader *reader; /* Borrowed. */
    int64_t attempt;
    cw_map entries;
    size_t bytes;   /* Roughly what the pages take. */
    size_t largest; /* And the largest so far. */
    size_t ranks;   /* For whose current pages it keeps room as well. */
    uint64_t uses;
    uint64_t evictions;
    cw_map last_pages; /* Of each space that has been changed, as far as the store may have it. */
    cw_array spares;   /* Evicted pages, emptied. Freed, they would leave the heap full of holes. */
    cw_array changed;  /* The places (size_t) of the entries that are newer than the store. */
} cw_match_cache;

void cw_match_cache_init(cw_match_cache *cache, cw_reader *reader, int64_t attempt);
void cw_match_cache_free(cw_match_cache *cache);

/* The page lasts while `evictions` stays the same. One that is not stored comes back empty. */
CW_MUST_USE cw_error *cw_match_cache_find(cw_match_cache *cache, const cw_match_key *key,
                                          bool will_change, cw_match_page **page);

/* Writes the pages that were changed, and may forget them: commit before the next find. Returns
 * by how many bytes the stored pages grow. */
int64_t cw_match_cache_put_changes(cw_match_cache *cache, cw_write *write);

/* A stored page, as its first leaf shows it. */
typedef struct {
    cw_match_key key;
    int64_t first_slice, last_slice;
    size_t leaf_count;
    int64_t bytes;
} cw_stored_page;

/* Gives the first one from `from` on, in the order of keys. It has no leaves if there is none. */
CW_MUST_USE cw_error *cw_match_cache_next_stored(const cw_match_cache *cache, cw_match_key from,
                                                 cw_stored_page *page);

/* Free the cache afterwards. */
void cw_match_cache_delete(const cw_match_cache *cache, const cw_stored_page *page,
                           cw_write *write);
