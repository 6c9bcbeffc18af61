/* A thread that turns deleted keys into free disk space. RocksDB would do so only as new data
 * happens to push them down, which on a quiet store is never. */
#pragma once

#include "storage/store.h"

typedef struct cw_reclaimer cw_reclaimer;

cw_reclaimer *cw_reclaimer_start(cw_store *store);

/* Breaks off a compaction, after which the store is fit only to be closed. Accepts NULL. */
void cw_reclaimer_stop(cw_reclaimer *reclaimer);

/* Takes over the bytes that were deleted from each family, and zeroes them. A family is compacted
 * once they are a tenth of it, so each byte is rewritten ten times at most. */
void cw_reclaimer_add(cw_reclaimer *reclaimer, int64_t freed[CW_FAMILY_COUNT]);
