/* Takes in what appears in some folders, on a thread of its own: docs/daemons.md.
 *
 * Nothing here has to be exactly once. What is sent twice counts once, so the saved state only
 * spares work, and is saved after the aggregator has all that it speaks of. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

typedef struct cw_watcher cw_watcher;

/* The text is borrowed until the watcher has stopped. */
typedef struct {
    const char *server;
    const char *const *folders; /* They need not exist, and are never written to. */
    size_t folder_count;
    const char *state;        /* A folder, created if missing. */
    uint64_t spool_size;      /* As in cw_agent_options. That spool lies in `state`. */
    const char *job;          /* NULL names jobs after folders. */
    const char *node;         /* The host of ranks whose files name none. May be NULL. */
    const char *comm_kernels; /* As in cw_import_options. */
    int64_t patience_ns;      /* How long a broken file must lie still to be taken as it is. */
    int64_t most_entries;     /* How many files and folders are kept track of. */
} cw_watch_options;

/* Fails if the state's folder is unusable or another agent has it, or the address is malformed. */
CW_MUST_USE cw_error *cw_watcher_start(const cw_watch_options *options, cw_watcher **watcher);

/* Frees the watcher, unless it is still inside a large file or a stalled file system after
 * `limit_ns`. It then returns false, and the process must end without its exit handlers. */
bool cw_watcher_stop(cw_watcher *watcher, int64_t limit_ns);
