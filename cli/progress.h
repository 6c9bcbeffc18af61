/* How far a long task has come: one line that is rewritten on a terminal, and an occasional plain
 * line elsewhere. A short task shows nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *stream;
    bool on_terminal;
    bool on_screen;
    int64_t started_ns;
    int64_t next_ns; /* When the next line is due. */
} cw_progress_line;

cw_progress_line cw_progress_begin(FILE *stream, bool on_terminal, int64_t now_ns);

/* In bytes; `total` is 0 if it is unknown. */
void cw_progress_update(cw_progress_line *line, uint64_t done, uint64_t total, int64_t now_ns);

/* Names a last stage whose length is unknown, if the task has been long enough to show. */
void cw_progress_stage(cw_progress_line *line, const char *stage, int64_t now_ns);

/* Call this before writing anything else to the stream, and at the end. */
void cw_progress_clear(cw_progress_line *line);
