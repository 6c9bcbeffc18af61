/* The way to the rings folder, which usually lies where every user can write. */
#pragma once

#include "common/error.h"

/* Opens the folder and locks it against other agents; the caller closes `fd`. If it is missing it
 * is created, open to every user as /tmp is. No link on the way is followed but root's and our own,
 * or a user could have us read and remove files anywhere. */
CW_MUST_USE cw_error *cw_rings_folder_open(const char *path, int *fd);
