#include "common/json_sink.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/unicode.h"

/* JSON is often read in a terminal, so every control is escaped, and not just those that must be.
 */
static void append_string(cw_array *text, const char *string)
{
    cw_array_append_text(text, "\"");
    while (*string) {
        cw_character next = cw_character_at(string);
        char escape[sizeof "\\u10ffff"];
        if (next.code == '"' || next.code == '\\')
            cw_array_append_text(text, "\\");
        if (!next.valid)
            cw_array_append_text(text, "?");
        else if (cw_is_control(next.code))
            cw_array_append(text, escape,
                            (size_t)snprintf(escape, sizeof escape, "\\u%04x", next.code));
        else
            cw_array_append(text, string, next.size);
        string += next.size;
    }
    cw_array_append_text(text, "\"");
}

static void append_field(cw_array *text, size_t index, const char *key, const cw_value *value)
{
    if (index)
        cw_array_append_text(text, ",");
    if (key) {
        append_string(text, key);
        cw_array_append_text(text, ":");
    }
    cw_json_append(text, value);
}

void cw_json_append(cw_array *text, const cw_value *value)
{
    char number[32];
    bool is_object = value->type == CW_VALUE_OBJECT;
    switch (value->type) {
    case CW_VALUE_NULL:
        cw_array_append_text(text, "null");
        break;
    case CW_VALUE_INT:
        snprintf(number, sizeof number, "%" PRId64, value->integer);
        cw_array_append_text(text, number);
        break;
    case CW_VALUE_REAL:
        for (int digits = 15; digits <= 17; digits++) {
            snprintf(number, sizeof number, "%.*g", digits, value->real);
            if (strtod(number, NULL) == value->real)
                break;
        }
        cw_array_append_text(text, number);
        break;
    case CW_VALUE_TEXT:
        append_string(text, value->text);
        break;
    case CW_VALUE_LIST:
    case CW_VALUE_OBJECT:
        cw_array_append_text(text, is_object ? "{" : "[");
        for (size_t i = 0; i < value->count; i++)
            append_field(text, i, is_object ? value->items[i].key : NULL, &value->items[i]);
        cw_array_append_text(text, is_object ? "}" : "]");
        break;
    }
}

static cw_error *take_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    cw_json_sink *json = (cw_json_sink *)sink;
    json->columns = columns;
    json->column_count = count;
    return NULL;
}

static cw_error *take_row(cw_sink *sink, const cw_value *cells)
{
    cw_json_sink *json = (cw_json_sink *)sink;
    json->line.count = 0;
    cw_array_append_text(&json->line, json->row_count++ ? ",\n{" : "[\n{");
    for (size_t i = 0; i < json->column_count; i++)
        append_field(&json->line, i, json->columns[i].name, &cells[i]);
    cw_array_append_text(&json->line, "}");
    return json->write(json->context, json->line.items, json->line.count);
}

static cw_error *drop_note(cw_sink *sink, const char *text)
{
    (void)sink, (void)text;
    return NULL;
}

void cw_json_sink_init(cw_json_sink *json, cw_write_fn *write, void *context)
{
    *json = (cw_json_sink){
        .sink = {take_columns, take_row, drop_note}, .write = write, .context = context};
}

cw_error *cw_json_sink_finish(cw_json_sink *json)
{
    const char *end = json->row_count ? "\n]\n" : "[]\n";
    return json->write(json->context, end, strlen(end));
}

void cw_json_sink_free(cw_json_sink *json)
{
    cw_array_free(&json->line);
}
