/* Parses one line of JSON Lines into a flat list of values, without allocating for each. */
#pragma once

#include <string.h>

#include "agent/importers/input.h"

typedef enum {
    CW_JSON_NULL,
    CW_JSON_FALSE,
    CW_JSON_TRUE,
    CW_JSON_NUMBER,
    CW_JSON_STRING,
    CW_JSON_ARRAY,
    CW_JSON_OBJECT,
} cw_json_type;

/* An array or object is followed by what it holds, down to the children of an object's fields.
 * Anything deeper is checked and left out. */
typedef struct {
    cw_json_type type;
    uint32_t span; /* How many entries of the list it takes, itself included. */
    cw_bytes key;  /* Inside an object. */
    cw_bytes text; /* A number as written, or a string with its escapes undone. */
} cw_json;

typedef struct cw_json_line cw_json_line;

cw_json_line *cw_json_line_new(void);
void cw_json_line_free(cw_json_line *parser);

/* Returns NULL or what is wrong, and in `values` an array of the line's top-level values: none for
 * a blank line, and after a fault those that were read so far. All is valid until the next call
 * and for as long as `line` is. */
const char *cw_json_line_parse(cw_json_line *parser, cw_bytes line, const cw_json **values);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `child`. */
#define CW_JSON_EACH(child, parent)                                                                \
    for (const cw_json *child = (parent) + 1; child < (parent) + (parent)->span;                   \
         child += child->span)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The object's first field of that name, unless it is absent or null. */
static inline const cw_json *cw_json_field(const cw_json *object, const char *key)
{
    CW_JSON_EACH (field, object) {
        if (field->key.size == strlen(key) && memcmp(field->key.data, key, strlen(key)) == 0)
            return field->type == CW_JSON_NULL ? NULL : field;
    }
    return NULL;
}
