/* The table of nccl-tests and rccl-tests, in any layout: the heading says what its cells are.
 *
 * A row is printed in up to three pieces: what is run, and each placement's figures. Other output
 * can be glued to a piece, and the next can come many lines later. */
#pragma once

#include "cli/bench/logs/draft.h"
#include "cli/bench/logs/line.h"

enum {
    CW_MOST_TABLE_COLUMNS = 32
};

/* Zeroed, it has no heading. */
typedef struct {
    struct cw_table_column {
        int kind;
        bool is_in_place;
    } columns[CW_MOST_TABLE_COLUMNS];
    size_t count; /* Up to the last column that is needed. */
    bool is_only_in_place;
    double units_per_s;

    /* The row that has been begun. */
    cw_bench_row row;
    size_t filled;
    size_t prefix_words;
    size_t prefix_to_number; /* How many of them reach to the last that looks like a cell. */
} cw_result_table;

/* Each takes a line that has been split, and says whether it was of its kind. */
bool cw_table_read_placements(cw_result_table *table, const cw_line *line);
bool cw_table_read_heading(cw_result_table *table, const cw_line *line, cw_run_draft *draft);
bool cw_table_read_cells(cw_result_table *table, const cw_line *line, cw_run_draft *draft);

bool cw_line_is_heading(const cw_line *line);
