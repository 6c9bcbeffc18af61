#include "proto/rendezvous.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

cw_symbol cw_job_symbol(const char *job)
{
    char *clean = cw_clean_text(job, strlen(job));
    cw_symbol symbol = cw_symbol_of(clean);
    free(clean);
    return symbol;
}

size_t cw_home_shard(cw_symbol job, size_t count)
{
    uint64_t bytes = htole64((uint64_t)job), heaviest = 0;
    size_t home = 0;
    for (size_t shard = 0; shard < count; shard++) {
        uint64_t weight = XXH64(&bytes, sizeof bytes, shard);
        if (weight > heaviest) {
            heaviest = weight;
            home = shard;
        }
    }
    return home;
}
