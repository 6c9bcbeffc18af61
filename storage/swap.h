/* Puts a restored store in the place of a folder's own, in steps that a crash may interrupt.
 *
 *   restore-draft/      the new store, while it is built
 *   restore-ready/      the same, once it is whole: from here on the swap will happen
 *   restore-outgoing/   takes the old store, and then becomes
 *   replaced-N/         which is a store like any other, and the operator's to remove
 *
 * All of it happens inside the folder, which may be a volume's mount point, and under its lock.
 * The caller frees the paths. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

char *cw_swap_draft(const char *folder);

/* Where the next swap will leave the old store. */
char *cw_swap_destination(const char *folder);

CW_MUST_USE cw_error *cw_swap_commit(const char *folder);

bool cw_swap_is_due(const char *folder);

/* Carries out a committed swap, if there is one. The store must not be open. */
CW_MUST_USE cw_error *cw_swap_finish(const char *folder, int folder_fd);

/* Removes a draft, and what a crash has left of a swap that was done. */
void cw_swap_tidy(const char *folder);
