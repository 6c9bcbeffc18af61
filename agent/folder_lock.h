#pragma once

#include <stdbool.h>

#include "common/error.h"

/* Opens a folder for this agent alone, until `fd` is closed. The lock is on the folder itself, so
 * nothing is written. `role`, such as "spool", is for the message. */
CW_MUST_USE cw_error *cw_folder_lock(const char *path, const char *role, int *fd);

/* The same for a folder that is open already. */
CW_MUST_USE cw_error *cw_folder_lock_open(int fd, const char *path, const char *role);

/* Whether some process holds that lock. `fd` is the caller's own opening of the folder. */
bool cw_folder_is_locked(int fd);
