/* How far a job's processes have got. Windows close when nothing has come for them for a while,
 * but a backlog passes hundreds of them in that time, and their matches would have left the cache.
 * So those that every process which is still sending has passed close at once. */
#pragma once

#include "common/map.h"

typedef struct {
    cw_map of_source;
    int64_t passed; /* Slices before it are. CW_NULL if none is. */
} cw_fronts;

void cw_fronts_init(cw_fronts *fronts);
void cw_fronts_free(cw_fronts *fronts);

/* The source has sent records that reach into `slice`. Times are on the monotonic clock. */
void cw_fronts_note(cw_fronts *fronts, int64_t source, int64_t slice, int64_t now_ns);

/* Sets `passed`, without the sources that have sent nothing since `since_ns`. */
void cw_fronts_update(cw_fronts *fronts, int64_t since_ns);
