/* Lists that a flag gives as one text. Each function appends char * items, which the caller frees
 * even after an error. Any error is CW_USAGE. */
#pragma once

#include "common/array.h"
#include "common/error.h"

/* Names separated by commas or white space, with Slurm's ranges: "login,gpu[01-03,07]". */
CW_MUST_USE cw_error *cw_read_hosts(const char *text, cw_array *hosts);

/* Words separated by white space, which quotes may hold together. Nothing is expanded. */
CW_MUST_USE cw_error *cw_read_words(const char *text, cw_array *words);
