#include "aggregator/shards/directory.h"

#include <stdlib.h>

#include "common/memory.h"

void cw_directory_add(cw_directory *directory, const char *address)
{
    directory->shards[directory->count++] =
        (cw_directory_entry){.address = cw_strdup(address), .kept = CW_MAP(cw_symbol, 1)};
}

void cw_directory_cut(cw_directory *directory, size_t count)
{
    while (directory->count > count) {
        cw_directory_entry *last = &directory->shards[--directory->count];
        free(last->address);
        cw_map_free(&last->kept);
    }
}

static bool keeps(const cw_directory *directory, size_t shard, cw_symbol job)
{
    return cw_map_find(&directory->shards[shard].kept, &job) != NULL;
}

size_t cw_directory_owner(const cw_directory *directory, cw_symbol job)
{
    size_t home = cw_home_shard(job, directory->count);
    for (size_t shard = 0; shard < home; shard++) {
        if (keeps(directory, shard, job) && cw_can_be_home(job, shard))
            return shard;
    }
    return home;
}

cw_shard_set cw_directory_holders(const cw_directory *directory, cw_symbol job)
{
    cw_shard_set holders = cw_shard_bit(cw_directory_owner(directory, job));
    for (size_t shard = 0; shard < directory->count; shard++)
        holders |= keeps(directory, shard, job) ? cw_shard_bit(shard) : 0;
    return holders;
}

cw_shard_set cw_directory_awaited(const cw_directory *directory)
{
    cw_shard_set awaited = 0;
    for (size_t shard = 0; shard < directory->self; shard++) {
        const cw_directory_entry *lower = &directory->shards[shard];
        awaited |= lower->has_handed_over && lower->was_asked ? 0 : cw_shard_bit(shard);
    }
    return awaited;
}

cw_error *cw_directory_check(const cw_directory *directory, const char *job)
{
    cw_symbol symbol = cw_job_symbol(job);
    size_t owner = cw_directory_owner(directory, symbol);
    if (owner != directory->self)
        return cw_error_new(CW_UNAVAILABLE, "job '%s' belongs on shard %zu, at %s", job, owner,
                            directory->shards[owner].address);
    cw_shard_set awaited = cw_directory_awaited(directory);
    for (size_t shard = 0; shard < directory->self; shard++) {
        if (awaited & cw_shard_bit(shard) && cw_can_be_home(symbol, shard))
            return cw_error_new(CW_UNAVAILABLE,
                                "job '%s' may be on shard %zu, at %s, which has not said so yet",
                                job, shard, directory->shards[shard].address);
    }
    return NULL;
}

void cw_directory_keep(cw_directory *directory, const cw_array *jobs, size_t count)
{
    CW_EACH (const cw_symbol, job, jobs) {
        if (cw_home_shard(*job, count) != directory->self ||
            cw_directory_owner(directory, *job) != directory->self)
            cw_map_insert(&directory->shards[directory->self].kept, job, NULL);
    }
}

void cw_directory_take_list(cw_directory *directory, size_t shard, const cw_symbol *jobs,
                            size_t count)
{
    cw_directory_entry *entry = &directory->shards[shard];
    cw_map_clear(&entry->kept);
    for (size_t i = 0; i < count; i++)
        cw_map_insert(&entry->kept, &jobs[i], NULL);
}

uint64_t cw_directory_digest(const cw_directory *directory, size_t shard)
{
    uint64_t digest = 0;
    CW_EACH (const cw_symbol, job, &directory->shards[shard].kept.items)
        digest ^= (uint64_t)*job;
    return digest;
}
