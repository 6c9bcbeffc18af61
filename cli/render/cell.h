/* Values as a person reads them. All text that comes out is harmless to a terminal. */
#pragma once

#include "common/array.h"
#include "common/table.h"

/* The decimals that suit reals in `unit`, of which `largest` has the greatest magnitude. */
int cw_decimals_for(const char *unit, double largest);

/* The same, but a column of seconds may hold microseconds too, and shows three digits of them. */
int cw_decimals_between(const char *unit, double smallest, double largest);

/* Appends a value to `text`. Null is "-", a time is local, integers in a list become ranges, and a
 * real too small for its decimals is "<0.001", never zero. */
void cw_cell_add(cw_array *text, const cw_value *value, const char *unit, int decimals);

/* Whether the value is an object or a list of them, which reads better as lines of its own. */
bool cw_cell_has_details(const cw_value *value);

/* Appends one indented line, with its newline, for each object in such a value. */
void cw_cell_add_details(cw_array *text, const cw_value *value);

/* Splits a name such as "elapsed_ms": returns the length of "elapsed" and sets `unit` to "ms".
 * A name that ends in no unit is kept whole, and its unit is "". */
size_t cw_name_stem(const char *name, const char **unit);
