/* Removes every key of an attempt, in one commit.
 *
 * Its files are forgotten, so they can be imported again. A process that has not ended keeps its
 * marks: what it sends next starts a new attempt, in which the past must not count as lost. */
#pragma once

#include "aggregator/ingest/roster.h"

/* Adds the removal to `write`, for cw_erase_commit(), and takes the attempt out of the
 * roster. Adds its bytes to `freed`, by family. */
CW_MUST_USE cw_error *cw_erase_attempt(cw_roster *roster, int64_t attempt, cw_write *write,
                                       int64_t *freed);

/* Removes the agents, and the processes of erased attempts, that have been silent since
 * `heard_by_ns`. Sets
 * `*forgets` if that needs cw_erase_commit(). */
CW_MUST_USE cw_error *cw_erase_silent(cw_reader *reader, int64_t heard_by_ns, cw_write *write,
                                      bool *forgets);

/* Commits, and tells the writer that sources are forgotten. */
CW_MUST_USE cw_error *cw_erase_commit(cw_write *write, bool sync, cw_counters *counters);

/* Gives the disk space of erased attempts (int64_t) back. Blocks. */
CW_MUST_USE cw_error *cw_erase_reclaim(cw_store *store, const cw_array *attempts);
