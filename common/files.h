#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "common/error.h"

/* Creates `path` and its parents if need be, so that they survive a loss of power, and checks that
 * files can be made in it. A new `path` is private. A full disk passes that check, since it may not
 * stay full. */
CW_MUST_USE cw_error *cw_make_writable_folder(const char *path);

/* Makes the names in a folder survive a loss of power. `at` and `path` are as for openat(). False,
 * with errno set, if it fails. */
bool cw_sync_folder(int at, const char *path);

/* Whether its owner has given the folder to a group, whose members may then use what we put in it.
 */
bool cw_folder_is_shared(const char *path);

/* TMPDIR, else /tmp. */
const char *cw_temporary_folder(void);

/* A file without a name, for writing and reading back. */
CW_MUST_USE cw_error *cw_temporary_file(FILE **file);

/* Removes a file or a folder with its contents, as far as it can. It follows no link. */
void cw_remove_tree(const char *path);
