/* An answer held in memory, for what must see all of it before it writes. A row is an object whose
 * keys are the columns' names, so a row and an object inside it are read in the same way. */
#pragma once

#include "common/array.h"
#include "common/table.h"

typedef struct {
    cw_sink sink;
    const cw_column *columns; /* The producer's, and so of use only while it writes. */
    size_t column_count;
    cw_array rows;  /* cw_value */
    cw_array notes; /* char * */
} cw_answer;

/* An empty one, whose sink never fails. */
cw_answer cw_answer_new(void);

/* Leaves the answer empty and usable. */
void cw_answer_free(cw_answer *answer);

/* A row that owns its contents, from one cell for each column. */
cw_value cw_row_of(const cw_column *columns, size_t count, const cw_value *cells);

/* Only a copy, or the result of cw_row_of(), may be freed. */
cw_value cw_value_copy(const cw_value *value);
void cw_value_free(cw_value *value);

/* A field that is missing or of another type is a null value, NULL, NaN, CW_NULL or an empty list:
 * a server of another version may send other columns. */
const cw_value *cw_field_value(const cw_value *object, const char *key);
const char *cw_field_text(const cw_value *object, const char *key);
double cw_field_number(const cw_value *object, const char *key);
int64_t cw_field_integer(const cw_value *object, const char *key);
cw_value cw_field_list(const cw_value *object, const char *key);

bool cw_field_is(const cw_value *object, const char *key, const char *text);
