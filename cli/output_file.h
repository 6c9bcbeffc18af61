/* The flag --output. A file is written under another name and renamed when it is whole. */
#pragma once

#include <stdio.h>

#include "common/error.h"

/* `name` is the output's, for messages. It may run in a child process, so it opens and closes
 * whatever it needs itself. */
typedef cw_error *cw_produce_fn(FILE *out, const char *name, void *context);

/* Writes to `path`, gzipped if it ends in .gz, or to standard output for NULL and "-". It must be
 * called before any thread is started. Returns the exit status. */
int cw_write_output(const char *path, cw_produce_fn *produce, void *context);

/* The same for a file that, if new, only its owner may read. No `path` is special. */
int cw_write_private_output(const char *path, cw_produce_fn *produce, void *context);
