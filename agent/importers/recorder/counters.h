/* Counters of groups in which a rank lists no entry, as in a dump of pending entries alone.
 *
 * Only an entry states which group a local id means. But a process numbers its groups as it makes
 * them, and PyTorch names them by another count that rises in the same order. */
#pragma once

#include "agent/importers/recorder/dump.h"

/* Of all the dumps of one import. */
typedef struct {
    cw_map uses;        /* What entries show of each group. */
    cw_records implied; /* cw_progress */
} cw_dump_counters;

void cw_dump_counters_init(cw_dump_counters *counters);
void cw_dump_counters_free(cw_dump_counters *counters);

/* `heartbeat` is the dump's own, which gives the rank and the time. */
void cw_dump_counters_add(cw_dump_counters *counters, const cw_dump *dump,
                          const cw_progress *heartbeat);

/* After the last dump, appends cw_progress records with their text. Messages write into the same
 * counters, so it leaves out a group unless entries of other ranks show that it has had none. */
void cw_dump_counters_complete(const cw_dump_counters *counters, cw_records *records);
