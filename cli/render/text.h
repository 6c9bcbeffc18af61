/* Text for a terminal: building it, measuring it and wrapping it. */
#pragma once

#include <stdio.h>

#include "common/array.h"
#include "common/memory.h"
#include "common/unicode.h"

/* These build text in an array of bytes, which has no final NUL until cw_text_finish(). */
void cw_text_add(cw_array *text, const char *words);
void cw_text_addf(cw_array *text, const char *format, ...) CW_PRINTF(2);

/* Hands the text to the caller, who frees it, and leaves the array empty. */
CW_NEVER_NULL char *cw_text_finish(cw_array *text);

/* Frees an array of char * with its texts, leaving it empty. */
void cw_texts_free(cw_array *texts);

/* The columns that harmless text takes, whatever the user's locale. */
size_t cw_text_width(const char *text);

/* Cuts the text in place to at most `width` (3 or more) columns, with ".." in its middle. */
void cw_text_shorten(char *text, size_t width);

/* Drops, in place, what lies beyond `width` columns. Styles take no room, and are all kept. */
void cw_text_clip(char *text, size_t width);

void cw_write_spaces(FILE *stream, size_t count);

/* Writes one paragraph and a newline, from column `at`, breaking it at spaces to stay within
 * `width` (0: any) and indenting later lines by `indent`. A word is never broken. */
void cw_write_wrapped(FILE *stream, const char *text, size_t at, size_t indent, size_t width);

static inline size_t cw_wider(size_t a, size_t b)
{
    return a > b ? a : b;
}
