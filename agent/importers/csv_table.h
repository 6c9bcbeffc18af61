/* A CSV file read by its header, also as a spreadsheet saves it: with semicolons or tabs, decimal
 * commas, grouped digits, title rows and blank rows. Names match whatever their case and spaces. */
#pragma once

#include "agent/importers/input.h"

typedef struct cw_csv cw_csv;

/* Whether one of the first rows has all these `names`. The list ends with NULL. */
bool cw_csv_has_header(cw_bytes head, const char *const *names);

/* Reads up to that header, or gives NULL if there is none. `input` is borrowed. */
cw_csv *cw_csv_open(cw_input *input, const char *const *names);
void cw_csv_close(cw_csv *csv);

/* -1 if there is none. Its cells are then empty. */
int cw_csv_column(const cw_csv *csv, const char *name);

/* Moves to the next row that has a digit and is not the header again; false at the end. So blank
 * rows, rows of units and remarks are passed over. */
bool cw_csv_next(cw_csv *csv);

/* The row's line in the file, from 1. */
uint64_t cw_csv_line(const cw_csv *csv);

/* A cell without the spaces and tabs around it, valid until the next row. */
const char *cw_csv_text(const cw_csv *csv, int column);

/* The same for a number, with no grouping and a point for its decimal mark: for decimal.h. It is
 * valid until the next call. An empty cell and N/A have size 0. */
cw_bytes cw_csv_number(cw_csv *csv, int column);

/* The same for a time since 1970 in microseconds, which has more digits than a spreadsheet keeps.
 * Ask cw_csv_rounded_times() before using any. */
cw_bytes cw_csv_timestamp(cw_csv *csv, int column);

/* After the last row: an error that names the cause if those times have been rounded. */
CW_MUST_USE cw_error *cw_csv_rounded_times(const cw_csv *csv);

/* After the last row: NULL, or why the file ended early. A row that was cut is not given out. */
const char *cw_csv_damage(const cw_csv *csv);
