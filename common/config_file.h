/* A configuration file: lines of `key = value`, comments after #, and [section] headings.
 * docs/operations.md gives the syntax. */
#pragma once

#include "common/array.h"
#include "common/error.h"

typedef struct {
    char *key; /* With dashes where the file has underscores. */
    char *value;
    char *place; /* FILE:LINE */
} cw_config_entry;

/* Appends to `entries` those above the first heading and those under [`section`], in their order.
 * The caller frees them, even after an error. No error quotes a line, which might be a secret. */
CW_MUST_USE cw_error *cw_config_read(const char *path, const char *section, cw_array *entries);

void cw_config_free(cw_array *entries);

/* The error for an entry whose key is none of `names`. */
CW_MUST_USE cw_error *cw_config_unknown(const cw_config_entry *entry, const char *const *names,
                                        size_t count);
