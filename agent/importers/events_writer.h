/* Writes records as an events file (docs/events-file.md), from which cw_import() gives back every
 * field but position and origin. */
#pragma once

#include <stdio.h>

#include "common/error.h"
#include "proto/model.h"

typedef struct cw_events_writer cw_events_writer;

/* Borrows `out` until the writer is closed. `name` stands for it in messages and is copied. */
cw_events_writer *cw_events_writer_open(FILE *out, const char *name);

/* Writes the records of one decoded block, which are borrowed. A group becomes one "group" line if
 * all its members come in one run by local rank, which may span calls; else "member" lines. */
CW_MUST_USE cw_error *cw_events_writer_add(cw_events_writer *writer, const cw_records *records);

/* Writes what was held back, flushes `out` without closing it, and frees the writer. */
CW_MUST_USE cw_error *cw_events_writer_close(cw_events_writer *writer);
