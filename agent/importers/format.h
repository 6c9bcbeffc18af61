/* A file format. To add one, define a cw_importer and list it in formats.c. */
#pragma once

#include "agent/importers/input.h"
#include "agent/importers/reading.h"

typedef struct {
    cw_origin origin;
    /* Judges a file by its first bytes, which may stop anywhere. For a file that was probably meant
     * to be of this format and is not, it may point `hint` at static text that says what to do. */
    bool (*recognise)(cw_bytes head, const char **hint);
    /* Reads from the start to the end. Bad content is told to `reading` and is no error; the errors
     * are those of cw_reading_add(). */
    cw_error *(*read)(cw_input *input, cw_reading *reading);
} cw_importer;

extern const cw_importer cw_events_importer;

/* The format of `input`, of which nothing is consumed. Else NULL, and static text in `why`. */
const cw_importer *cw_importer_for(cw_input *input, const char **why);
