/* A line of a job's output, less what terminals and Open MPI have put into it.
 *
 * Other launchers' prefixes are too many to know. They stay, and the readers look for their own
 * words anywhere in a line. */
#pragma once

#include "agent/importers/input.h"
#include "common/array.h"

/* Zeroed before the first use. */
typedef struct {
    const char *text; /* Without its line ending and trailing blanks. */
    bool is_whole;    /* It has its line ending. */
    /* Set by cw_line_split(). */
    const char *const *words; /* Ends with NULL. */
    size_t count;

    cw_array text_room, word_room, pointers;
} cw_line;

void cw_line_set(cw_line *line, cw_bytes bytes);
void cw_line_split(cw_line *line);
void cw_line_free(cw_line *line);

/* The text after `marker` and the blanks that follow it, or NULL if `text` lacks it. */
const char *cw_text_after(const char *text, const char *marker);

/* The words that follow the first `word`, or NULL if there is none. */
const char *const *cw_words_after(const cw_line *line, const char *word);

/* The first of those, or NULL. */
const char *cw_word_after(const cw_line *line, const char *word);
