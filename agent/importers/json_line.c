#include "agent/importers/json_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#include "common/array.h"
#include "common/memory.h"
#include "proto/limits.h"

enum {
    KEPT_DEPTH = 3,       /* The line's values, their fields, and those fields' children. */
    MAX_VALUES = 1 << 21, /* Room for a group of all ranks. */
};

struct cw_json_line {
    yajl_handle yajl; /* Serves line after line; replaced after a fault. */
    cw_bytes line;
    cw_array values;    /* cw_json */
    cw_array unescaped; /* Has room for the whole line, so it does not move. */
    cw_bytes key;
    size_t depth;
    size_t open[KEPT_DEPTH]; /* The index in `values` of each enclosing array or object. */
    char fault[160];
};

/* yajl points into the line, unless it had to undo escapes in a buffer that it will reuse. */
static cw_bytes keep(cw_json_line *parser, const void *text, size_t size)
{
    if ((uintptr_t)text - (uintptr_t)parser->line.data < parser->line.size)
        return (cw_bytes){text, size};
    return (cw_bytes){memcpy(cw_array_grow(&parser->unescaped, 1, size), text, size), size};
}

static int add(cw_json_line *parser, cw_json_type type, cw_bytes text)
{
    if (parser->depth < KEPT_DEPTH)
        *CW_PUSH(&parser->values, cw_json) = (cw_json){type, 1, parser->key, text};
    parser->key = (cw_bytes){0};
    return parser->values.count <= MAX_VALUES + 1; /* The first is the line itself. */
}

static int on_null(void *parser)
{
    return add(parser, CW_JSON_NULL, (cw_bytes){0});
}

static int on_boolean(void *parser, int value)
{
    return add(parser, value ? CW_JSON_TRUE : CW_JSON_FALSE, (cw_bytes){0});
}

static int on_number(void *parser, const char *text, size_t size)
{
    return add(parser, CW_JSON_NUMBER, keep(parser, text, size));
}

static int on_string(void *parser, const unsigned char *text, size_t size)
{
    return add(parser, CW_JSON_STRING, keep(parser, text, size));
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    cw_json_line *parser = context;
    parser->key = keep(parser, text, size);
    return true;
}

static int descend(cw_json_line *parser, cw_json_type type)
{
    if (parser->depth < KEPT_DEPTH)
        parser->open[parser->depth] = parser->values.count;
    int go_on = add(parser, type, (cw_bytes){0});
    return ++parser->depth <= CW_MAX_NESTING && go_on;
}

static int on_object(void *parser)
{
    return descend(parser, CW_JSON_OBJECT);
}

static int on_array(void *parser)
{
    return descend(parser, CW_JSON_ARRAY);
}

static void close_at(cw_json_line *parser, size_t index)
{
    CW_AT(&parser->values, cw_json, index)->span = (uint32_t)(parser->values.count - index);
}

static int on_end(void *context)
{
    cw_json_line *parser = context;
    if (--parser->depth < KEPT_DEPTH)
        close_at(parser, parser->open[parser->depth]);
    return true;
}

static void restart(cw_json_line *parser)
{
    static const yajl_callbacks callbacks = {
        on_null,   on_boolean, NULL,   NULL,     on_number, on_string,
        on_object, on_key,     on_end, on_array, on_end,
    };
    if (parser->yajl)
        yajl_free(parser->yajl);
    parser->yajl = yajl_alloc(&callbacks, NULL, parser);
    yajl_config(parser->yajl, yajl_allow_multiple_values, 1);
    /* Symbols are cleaned of bytes that are not UTF-8, and one such byte should not cost a line. */
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1);
    parser->key = (cw_bytes){0};
}

cw_json_line *cw_json_line_new(void)
{
    cw_json_line *parser = cw_alloc(sizeof *parser);
    restart(parser);
    return parser;
}

void cw_json_line_free(cw_json_line *parser)
{
    if (!parser)
        return;
    yajl_free(parser->yajl);
    cw_array_free(&parser->values);
    cw_array_free(&parser->unescaped);
    free(parser);
}

static const char cut_short[] = "the line ends before its JSON does";

static const char *describe_syntax_error(cw_json_line *parser)
{
    char *message = (char *)yajl_get_error(parser->yajl, 0, NULL, 0);
    size_t at = yajl_get_bytes_consumed(parser->yajl);
    bool at_line_end = at + 1 >= parser->line.size || parser->line.data[at] == '\r';
    bool inside_token = strstr(message, "lexical") != NULL;
    const char *colon = strstr(message, ": "), *cause = colon ? colon + 2 : message;
    snprintf(parser->fault, sizeof parser->fault, "not valid JSON near column %zu: %.*s", at,
             (int)strcspn(cause, ".\n"), cause);
    yajl_free_error(parser->yajl, (unsigned char *)message);
    return parser->depth && at_line_end && inside_token ? cut_short : parser->fault;
}

static const char *feed(cw_json_line *parser)
{
    cw_bytes line = parser->line;
    yajl_status status = yajl_parse(parser->yajl, (const unsigned char *)line.data, line.size);
    if (status == yajl_status_client_canceled)
        return parser->depth > CW_MAX_NESTING
                   ? "the line is " CW_TOO_DEEP
                   : "the line has more values than the limit of 2097152";
    if (status != yajl_status_ok)
        return describe_syntax_error(parser);
    /* A newline ends any token, so that nothing is carried over to the next line. */
    if (!line.size || line.data[line.size - 1] != '\n')
        status = yajl_parse(parser->yajl, (const unsigned char *)"\n", 1);
    return status != yajl_status_ok || parser->depth ? cut_short : NULL;
}

const char *cw_json_line_parse(cw_json_line *parser, cw_bytes line, const cw_json **values)
{
    parser->line = line;
    parser->values.count = parser->unescaped.count = 0;
    cw_array_reserve(&parser->unescaped, 1, line.size);
    add(parser, CW_JSON_ARRAY, (cw_bytes){0});

    const char *fault = feed(parser);
    while (parser->depth)
        on_end(parser);
    if (fault)
        restart(parser);
    close_at(parser, 0);
    *values = parser->values.items;
    return fault;
}
