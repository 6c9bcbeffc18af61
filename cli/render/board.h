/* The rows of the view `top` as lines: one for each job, and under it one for each open incident.
 */
#pragma once

#include "cli/render/answer.h"

typedef struct {
    char *text; /* Harmless. */
    const char *style;
    const char *job; /* These two are borrowed from the rows. */
    const char *id;  /* NULL unless the line is about one incident. */
} cw_board_line;

typedef struct {
    char *totals;
    char *heading;
    cw_array lines; /* cw_board_line */
} cw_board;

/* Columns that do not fit `width` (0: any) are left out. An incident's line may still be longer. */
cw_board cw_board_of(const cw_array *rows, size_t width);
void cw_board_free(cw_board *board);
