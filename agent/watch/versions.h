/* A file of a library's statistics, which is rewritten in place or added to: which of its snapshots
 * are new, and whether they are whole. */
#pragma once

#include "agent/importers/rapidsmpf/statistics.h"

/* What is remembered of one file, in plain numbers, however many versions it has had. */
typedef struct {
    uint64_t done;    /* The stamp that it had when nothing more was to be had from it. */
    int64_t searched; /* Its size when it was last searched for statistics, */
    uint64_t edge;    /* and a digest of its last bytes then. */
    int64_t holds_statistics, states_rank;
    uint64_t taken;        /* How many snapshots from its start were taken whole, */
    uint64_t first, chain; /* and digests of the first of those and of them all. */
    uint64_t latest;       /* The digest of the last that was sent. 0 before the first. */
    int64_t size, time_ns; /* The file's at that moment. */
    int64_t had_counters;
    int64_t cleared_ns; /* When it was last seen emptied, or 0. */
} cw_versions;

/* One reading of the file. */
typedef struct {
    const char *path;
    const cw_statistics *statistics;
    int64_t size, modified_ns;
    int64_t rank;    /* For snapshots that state none. */
    bool takes_open; /* Also reports whose end nothing marks. */
} cw_version;

/* Whether the file's beginning has statistics or, for a job's output, what is new at its end. */
bool cw_versions_search(cw_versions *versions, const char *path);

/* For a file whose reports have all been read: false if it is a log that has gained no other. */
bool cw_versions_may_have_news(cw_versions *versions, const char *path);

/* The errors are those of options->batch. */
CW_MUST_USE cw_error *cw_versions_send(cw_versions *versions, const cw_version *version,
                                       const cw_import_options *options);
