/* Temporary files, in TMPDIR, else /var/tmp (which unlike /tmp is seldom memory), else /tmp. */
#pragma once

#include <stdio.h>

#include "common/error.h"

/* Opens a new file for writing and reading. With `path` NULL it is unlinked at once; otherwise the
 * caller unlinks and frees the path. */
CW_MUST_USE cw_error *cw_scratch_open(FILE **file, char **path);

/* The error for a failed read or write of such a file. */
CW_MUST_USE cw_error *cw_scratch_error(int errnum);
