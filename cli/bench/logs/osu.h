/* The output of OSU's blocking collectives. The lines have been split. */
#pragma once

#include "cli/bench/logs/draft.h"
#include "cli/bench/logs/line.h"

/* Zeroed at each title. A column's place counts from the size's, so 0 says that there is none. */
typedef struct {
    const char *dtype;
    size_t count, mean, max, iterations, validation;
    size_t prefix_words;
    bool has_glued_prefix; /* One more ends in a colon, and forms a word with the size. */
    size_t decimals;       /* Of the last cell of the row before. */
} cw_osu_table;

/* NULL unless the line is the title of such a test. */
const char *cw_osu_collective(const cw_line *line);

void cw_osu_begin(cw_osu_table *table, const cw_line *title, cw_run_draft *draft);
void cw_osu_read(cw_osu_table *table, const cw_line *line, cw_run_draft *draft);
