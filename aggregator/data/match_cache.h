/* One attempt's pages of matches, kept in memory up to a budget. */
#pragma once

#include "aggregator/analysis/match.h"
#include "storage/store.h"

typedef struct {
    cw_reader *reader; /* Borrowed. */
    int64_t attempt;
    cw_map entries;
    size_t bytes;     /* Roughly what the pages take. */
    size_t largest;   /* And the largest so far. */
    cw_array changed; /* The places (size_t) of the entries that are newer than the store. */
} cw_match_cache;

void cw_match_cache_init(cw_match_cache *cache, cw_reader *reader, int64_t attempt);
void cw_match_cache_free(cw_match_cache *cache);

/* The page lasts until the next call. One that is not stored comes back empty. */
CW_MUST_USE cw_error *cw_match_cache_find(cw_match_cache *cache, const cw_match_key *key,
                                          bool will_change, cw_match_page **page);

/* Writes the pages that were changed, and may forget them: commit before the next find. */
void cw_match_cache_put_changes(cw_match_cache *cache, cw_write *write);
