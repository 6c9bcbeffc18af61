/* Tables as JSON: one array of row objects, numbers unrounded, unknown values null. */
#pragma once

#include "common/array.h"
#include "common/table.h"

/* Takes the next piece of output. An error stops the table. */
typedef cw_error *cw_write_fn(void *context, const char *text, size_t size);

/* Notes are dropped; to keep them, replace `sink.note`. */
typedef struct {
    cw_sink sink;
    cw_write_fn *write;
    void *context;
    const cw_column *columns;
    size_t column_count;
    size_t row_count;
    cw_array line;
} cw_json_sink;

void cw_json_sink_init(cw_json_sink *json, cw_write_fn *write, void *context);

/* Closes the array. Call it only if the whole table arrived. */
CW_MUST_USE cw_error *cw_json_sink_finish(cw_json_sink *json);

void cw_json_sink_free(cw_json_sink *json);

/* Appends one value's JSON text, without a NUL. A real has the fewest digits that read back the
 * same. */
void cw_json_append(cw_array *text, const cw_value *value);
