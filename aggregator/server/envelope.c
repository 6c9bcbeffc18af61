#include "aggregator/server/envelope.h"

static void add_item(cw_array *list, cw_value item)
{
    if (list->count)
        cw_array_append_text(list, ",");
    cw_json_append(list, &item);
}

void cw_envelope_add_columns(cw_envelope *envelope, const cw_column *columns, size_t count)
{
    static const char *const types[] = {
        [CW_VALUE_NULL] = "null", [CW_VALUE_INT] = "int",   [CW_VALUE_REAL] = "real",
        [CW_VALUE_TEXT] = "text", [CW_VALUE_LIST] = "list", [CW_VALUE_OBJECT] = "object",
    };
    for (const cw_column *column = columns; column < columns + count; column++) {
        cw_value fields[] = {
            cw_keyed("name", cw_text(column->name)), cw_keyed("type", cw_text(types[column->type])),
            cw_keyed("unit", cw_text(column->unit)), cw_keyed("help", cw_text(column->help)),
            cw_keyed("wide", cw_int(column->wide)),
        };
        add_item(&envelope->columns, cw_object(fields, sizeof fields / sizeof *fields));
    }
}

void cw_envelope_add_note(cw_envelope *envelope, const char *text)
{
    add_item(&envelope->notes, cw_text(text));
}

cw_error *cw_envelope_close(const cw_envelope *envelope, cw_write_fn *write, void *context)
{
    cw_array text = {0};
    cw_array_append_text(&text, ",\"columns\":[");
    cw_array_append(&text, envelope->columns.items, envelope->columns.count);
    cw_array_append_text(&text, "],\n\"notes\":[");
    cw_array_append(&text, envelope->notes.items, envelope->notes.count);
    cw_array_append_text(&text, "]}\n");
    cw_error *error = write(context, text.items, text.count);
    cw_array_free(&text);
    return error;
}

void cw_envelope_free(cw_envelope *envelope)
{
    cw_array_free(&envelope->columns);
    cw_array_free(&envelope->notes);
}
