/* Decides when what the tree has found is ready, and sends it. */
#pragma once

#include "agent/watch/sender.h"
#include "agent/watch/tree.h"
#include "agent/watch/watcher.h"

typedef struct {
    cw_watch_options options;
    cw_tree tree;
    cw_msmonitor monitor;
    cw_nccl_files nccl;
    cw_sender sender;
    cw_map said; /* Hashes of the warnings that were given. */
    cw_map *saved[9];
    bool is_unsaved; /* Something has been taken in since the state was saved. */
} cw_intake;

/* It must not move afterwards. Its sender's outbox is the caller's to open and close. */
void cw_intake_init(cw_intake *intake, const cw_watch_options *options);
void cw_intake_free(cw_intake *intake);

/* What outlasts the agent, as in agent/watch/state.h. */
CW_MUST_USE cw_error *cw_intake_load(cw_intake *intake, const char *path);
CW_MUST_USE cw_error *cw_intake_save(cw_intake *intake, const char *path);

/* Sends the new lines of all files that can be followed. */
void cw_intake_follow(cw_intake *intake);

/* Sends the new snapshots of files that hold a library's statistics. It comes after that. */
void cw_intake_sample(cw_intake *intake);

/* Imports captures and other files that are finished, the latest first, until `until_ns` has
 * passed. Returns whether more are waiting. It comes after both. */
bool cw_intake_import(cw_intake *intake, int64_t until_ns);
