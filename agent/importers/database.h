/* An SQLite file as input. Nothing is written to it or beside it, and no lock is taken. A damaged
 * or cut one gives the rows that can still be reached. */
#pragma once

#include "agent/importers/input.h"
#include "common/number.h"

typedef struct cw_database cw_database;
typedef struct cw_rows cw_rows;

bool cw_is_database(cw_bytes head);

/* How long the database that begins so should be, at the least. */
uint64_t cw_database_size(cw_bytes head);

/* Nothing of `input` may have been consumed. A whole, plain file is read in place at `path`; one
 * that is gzipped, piped or cut is copied from `input` to a temporary file. Errors do not name the
 * path. */
CW_MUST_USE cw_error *cw_database_open(cw_input *input, const char *path, cw_database **database);
void cw_database_close(cw_database *database);

bool cw_database_has(cw_database *database, const char *table);

/* NULL, or the first sign so far that rows are missing, such as "the database is cut short". */
const cw_error *cw_database_damage(const cw_database *database);

/* Scans a table in the order of its rows. `columns` ends with NULL; each is a name, or several with
 * '|' between them, in any case. A column that the table lacks is null in every row, and a table
 * that the file lacks has no rows. Close the rows before the database. */
cw_rows *cw_rows_open(cw_database *database, const char *table, const char *const *columns);
bool cw_rows_next(cw_rows *rows);

/* Returns false if damage ended the scan early. */
bool cw_rows_close(cw_rows *rows);

/* `column` is an index into `columns`. A number may be stored as text, and text as a number. */
bool cw_rows_has(const cw_rows *rows, size_t column);

/* NULL for null. Valid until the next row. */
const char *cw_rows_text(cw_rows *rows, size_t column);

/* As cw_decimal_scaled(), for a power from 0 to 18. */
int64_t cw_rows_scaled(cw_rows *rows, size_t column, int power);

static inline int64_t cw_rows_int(cw_rows *rows, size_t column)
{
    return cw_rows_scaled(rows, column, 0);
}
