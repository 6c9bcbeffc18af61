#pragma once

#include <string.h>

#include "common/array.h"
#include "proto/query.h"

/* Of an answer's notes (char *), the first that says that a shard is missing from it; else NULL. */
static inline const char *cw_incomplete_note(const cw_array *notes)
{
    CW_EACH (char *, note, notes) {
        if (strncmp(*note, CW_INCOMPLETE_NOTE, strlen(CW_INCOMPLETE_NOTE)) == 0)
            return *note;
    }
    return NULL;
}
