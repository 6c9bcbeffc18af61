/* Reads one JSON document of any size in bounded memory. The reader says where to go in, and gets
 * the values below that one at a time, each of them whole. Python's NaN and Infinity are null. */
#pragma once

#include "agent/importers/json_line.h"

typedef enum {
    CW_JSON_ENTER, /* Ask again for each thing in it. For a scalar this is the same as taking it. */
    CW_JSON_TAKE,
    CW_JSON_SKIP,
} cw_json_choice;

/* Where a value is. The document itself has depth 0. */
typedef struct {
    size_t depth;
    /* The `depth` keys that lead to it, outermost first; "" stands for a place in an array. */
    const char *const *keys;
} cw_json_path;

typedef struct {
    void *context;
    cw_json_choice (*choose)(void *context, const cw_json_path *path, cw_json_type type);
    /* `value` is followed by all that it holds, to any depth, and is valid during the call. Every
     * key and text in it also ends in a NUL. An error ends the reading. */
    cw_error *(*take)(void *context, const cw_json_path *path, const cw_json *value);
} cw_json_reader;

/* Returns only errors of `take`. `damage`, which the caller owns, becomes NULL or what ended the
 * document early, such as "the JSON is cut short after 4096 bytes". Every value that was complete
 * before that place has been taken, and no other. */
CW_MUST_USE cw_error *cw_json_stream(cw_input *input, const cw_json_reader *reader,
                                     cw_error **damage);

/* For taken values. Both accept NULL, and a number or a string alike. */

/* NULL for any other type. */
const char *cw_json_text(const cw_json *value);

/* As cw_decimal_scaled(). */
int64_t cw_json_scaled(const cw_json *value, int power);
