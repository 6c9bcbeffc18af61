#pragma once

#include <stdio.h>

#include "common/error.h"

/* Creates `path` and its parents if need be, and checks that files can be made in it. */
CW_MUST_USE cw_error *cw_make_writable_folder(const char *path);

/* TMPDIR, else /tmp. */
const char *cw_temporary_folder(void);

/* A file without a name, for writing and reading back. */
CW_MUST_USE cw_error *cw_temporary_file(FILE **file);
