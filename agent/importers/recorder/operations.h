/* A dump's entries and counters as operations and progress. */
#pragma once

#include "agent/importers/recorder/dump.h"

/* Appends the cw_op and cw_progress records of `rank`, whose text is in the dump's symbols. An
 * entry gives the same call and start in every dump that has it, so that it counts once. Returns
 * a copy of the heartbeat that stands for the dump. */
cw_progress cw_dump_operations(cw_dump *dump, int64_t rank, cw_records *records);
