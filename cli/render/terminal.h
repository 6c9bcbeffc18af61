/* What the place that we write to can show. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "common/error.h"

typedef enum {
    CW_COLOR_AUTO,
    CW_COLOR_ALWAYS,
    CW_COLOR_NEVER,
} cw_color_choice;

typedef struct {
    FILE *stream;
    size_t width; /* In columns; 0 if nothing says, as in a pipe. */
    bool color;
    bool unicode; /* Whether characters of our own choosing may go beyond ASCII. */
} cw_terminal;

#define CW_STYLE_BOLD "1"
#define CW_STYLE_FAINT "2"
#define CW_STYLE_HEADING "1;4"

/* Asks the stream and the variables COLUMNS, NO_COLOR, TERM, LC_ALL, LC_CTYPE and LANG. */
cw_terminal cw_terminal_of(FILE *stream, cw_color_choice color);

/* `style` holds the parameters of an SGR sequence. Without colour both write nothing. */
void cw_style_begin(const cw_terminal *terminal, const char *style);
void cw_style_end(const cw_terminal *terminal);

/* cw_write_wrapped() from the first column, with each line in the style by itself. */
void cw_write_paragraph(const cw_terminal *terminal, const char *style, const char *text,
                        size_t indent, size_t width);

/* open_memstream(), which aborts when memory runs out. */
FILE *cw_memory_stream(char **text, size_t *size);

/* An error if a write to the stream has failed. Call it before anything else changes errno. */
CW_MUST_USE cw_error *cw_check_written(FILE *stream);
CW_MUST_USE cw_error *cw_flush(FILE *stream);
