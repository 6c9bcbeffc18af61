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
    cw_map said;     /* Hashes of the warnings that were given. */
    bool is_unsaved; /* Something has been taken in since the state was saved. */
} cw_intake;

/* Sends the new lines of all files that can be followed. */
void cw_intake_follow(cw_intake *intake);

/* Imports captures and other files that are finished, the latest first, until `until_ns` has
 * passed. Returns whether more are waiting. It comes after the function above. */
bool cw_intake_import(cw_intake *intake, int64_t until_ns);
