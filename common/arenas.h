/* How many pools of memory the threads of a program with a store have between them. */
#pragma once

#include <malloc.h>

/* Every thread that reads refills the store's cache. With an arena each, each would come to hold a
 * cache's worth of freed memory, so they share two. `busy_threads` allocate all the time, would
 * queue for those, and get one more each. The last call before the first thread starts counts. */
static inline void cw_limit_arenas(int busy_threads)
{
    mallopt(M_ARENA_MAX, 2 + busy_threads);
}
