/* Whose each capture of an import is, and how one rank's captures follow each other. */
#pragma once

#include "agent/importers/importer.h"
#include "agent/importers/kineto/capture.h"

/* Sorts the cw_trace_capture, gives each its rank, base time, round and offset of steps, and marks
 * copies and earlier runs as left out. It warns of guesses and of what is lost. The error is wrong
 * usage of --rank. */
CW_MUST_USE cw_error *cw_arrange_captures(cw_array *captures, const cw_import_options *options,
                                          cw_import_totals *totals);
