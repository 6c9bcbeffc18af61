/* Where jobs are, as one shard knows it. It does no I/O.
 *
 * A job lies on its home by the hash, unless it was there before that shard was. So each shard
 * lists the jobs that it *keeps* against the hash, and a job belongs to the lowest shard that can
 * have been its home and keeps it. A shard gives out its list only after it has stopped taking new
 * jobs whose home is the one that asks. Whoever has the lists of the shards below it can therefore
 * decide alone, and no two shards take the same job. */
#pragma once

#include "common/error.h"
#include "proto/rendezvous.h"

typedef uint64_t cw_shard_set; /* A bit for each. */

typedef struct {
    char *address;
    cw_map kept;          /* Of cw_symbol. */
    bool has_handed_over; /* `kept` came from it, now or before a restart. */
    bool was_asked;       /* Since our start, so a list from before is trusted only if need be. */
} cw_directory_entry;

typedef struct {
    size_t self, count;
    cw_directory_entry shards[CW_MAX_SHARDS];
} cw_directory;

static inline cw_shard_set cw_shard_bit(size_t shard)
{
    return UINT64_C(1) << shard;
}

/* Adds the next shard, and copies its address. */
void cw_directory_add(cw_directory *directory, const char *address);

/* Forgets the shards from `count` on. With 0 it frees the directory. */
void cw_directory_cut(cw_directory *directory, size_t count);

/* The shard that gets the job's data from now on. */
size_t cw_directory_owner(const cw_directory *directory, cw_symbol job);

/* The owner, and any other that has data of the job. */
cw_shard_set cw_directory_holders(const cw_directory *directory, cw_symbol job);

/* The shards below this one whose lists it lacks. */
cw_shard_set cw_directory_awaited(const cw_directory *directory);

/* NULL if this shard takes the job's data. Otherwise CW_UNAVAILABLE, with the reason. */
CW_MUST_USE cw_error *cw_directory_check(const cw_directory *directory, const char *job);

/* Of `jobs` (cw_symbol), which this shard has data of, it keeps those that would not be looked for
 * here in a cluster of `count` shards. */
void cw_directory_keep(cw_directory *directory, const cw_array *jobs, size_t count);

/* Replaces the list of another shard. */
void cw_directory_take_list(cw_directory *directory, size_t shard, const cw_symbol *jobs,
                            size_t count);

/* Of a shard's list, in whatever order. */
uint64_t cw_directory_digest(const cw_directory *directory, size_t shard);
