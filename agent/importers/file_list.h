/* Expands the paths that a user names into the files to read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"

typedef enum {
    CW_FILE_REGULAR,
    CW_FILE_STREAM,  /* A pipe, a device or standard input: its size is unknown. */
    CW_FILE_MISSING, /* It could not be looked at, or is a folder that could not be listed. */
} cw_file_type;

typedef struct {
    char *path;
    cw_file_type type;
    int errnum; /* Why it is missing. */
    uint64_t size;
    bool named; /* By the user, as opposed to found in a folder. */
} cw_listed_file;

/* Appends a cw_listed_file for `path` or, in sorted order, for all that is below it. Links are
 * followed, except back into a folder that is being walked. */
void cw_file_list_add(cw_array *files, const char *path);

void cw_file_list_free(cw_array *files);
