/* Paths and scratch space. The caller frees every name that is given back. */
#pragma once

#include "common/files.h"

/* The path need not exist. */
char *cw_absolute_path(const char *path);

/* The path, or the nearest folder above it that exists. */
char *cw_existing_ancestor(const char *path);

/* The last part, whether or not slashes follow it. */
char *cw_base_name(const char *path);

/* Makes a private folder whose name starts with `prefix`: in `parent`, or if that is NULL in
 * TMPDIR, else /tmp. Its name is absolute. */
CW_MUST_USE cw_error *cw_scratch_folder(const char *parent, const char *prefix, char **path);
