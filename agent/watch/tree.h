/* What lies in the watched folders, found by polling: shared file systems announce no changes.
 *
 * A poll costs a bounded number of system calls however much there is. Entries that have changed
 * lately take turns among themselves, and so do the others. */
#pragma once

#include <sys/stat.h>

#include "agent/importers/follow.h"
#include "agent/watch/versions.h"
#include "common/clock.h"
#include "common/map.h"

/* A second change this soon may leave the same stamp. */
#define CW_COARSEST_TIME_NS (2 * CW_SECOND)

typedef enum {
    CW_ENTRY_FOLDER,
    CW_ENTRY_CAPTURE, /* A profiler's folder, which is one whole with all below it. */
    CW_ENTRY_FILE,
    CW_ENTRY_GONE,
} cw_entry_kind;

/* What outlasts the agent, in plain numbers. */
typedef struct {
    int64_t key;   /* A hash of the job and the path. */
    uint64_t done; /* The stamp that it had when it was last taken in. */
    cw_place place;
    cw_versions versions;
} cw_bookmark;

typedef struct cw_entry {
    cw_bookmark bookmark;
    char *path;
    char *job;
    struct cw_entry *parent; /* NULL for a watched folder itself. */
    cw_entry_kind kind;
    dev_t device;
    ino_t inode;
    uint64_t stamp; /* Changes when the content does. 0 until it has been looked at. */
    int64_t changed_ns;
    int64_t listed_ns;
    int64_t lively_until_ns;
    bool is_finished; /* The profiler says so. */
    bool is_cut;      /* The tree had no room for all that the folder holds. */
    bool reported;    /* That it cannot be read. */

    /* For those who take it in. */
    uint64_t surveyed;  /* The stamp at which its lines were last looked over. */
    uint64_t succeeded; /* The stamp that it had when a later file of its process came. */
    uint64_t tried;     /* The stamp at which it was found unfinished. */
    int64_t retry_ns;   /* It is not worth trying before this. */
    struct {
        uint64_t stamp;   /* At which its statistics were last read. */
        int64_t again_ns; /* When to read them again, even if it is the same. */
        int64_t rest_until_ns;
        uint64_t open_digest;  /* Of the reports that had no end then, */
        int64_t open_since_ns; /* and since when they have been so. */
        bool is_caught_up;     /* It is text, and all its reports have been read to their ends. */
    } sampling;
} cw_entry;

typedef struct {
    const char *job;  /* Borrowed. NULL to name jobs after folders. */
    cw_array entries; /* cw_entry *, parents before their children. */
    cw_map by_key;
    cw_map bookmarks; /* From an earlier run, for entries that are still to be found. */
    size_t turns[CW_ENTRY_GONE][2];
    size_t most_entries; /* The watched folders themselves are added even past it. */
    bool has_polled, has_been_full;
} cw_tree;

void cw_tree_init(cw_tree *tree, const char *job, size_t most_entries);
void cw_tree_free(cw_tree *tree);

/* The folder need not exist. */
void cw_tree_add_root(cw_tree *tree, const char *path);

/* Entries may be freed and added. */
void cw_tree_poll(cw_tree *tree);

/* Looks at a file or a capture now. Returns whether its stamp has changed. */
bool cw_tree_refresh(cw_tree *tree, cw_entry *entry);

/* Makes tree->bookmarks say where things stand now. */
void cw_tree_update_bookmarks(cw_tree *tree);
