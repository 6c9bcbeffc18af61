#include "cli/render/answer.h"

#include <stdlib.h>
#include <string.h>

#include "cli/render/text.h"

static cw_error *take_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    cw_answer *answer = (cw_answer *)sink;
    answer->columns = columns;
    answer->column_count = count;
    return NULL;
}

static cw_error *take_row(cw_sink *sink, const cw_value *cells)
{
    cw_answer *answer = (cw_answer *)sink;
    *CW_PUSH(&answer->rows, cw_value) = cw_row_of(answer->columns, answer->column_count, cells);
    return NULL;
}

static cw_error *take_note(cw_sink *sink, const char *text)
{
    *CW_PUSH(&((cw_answer *)sink)->notes, char *) = cw_strdup(text);
    return NULL;
}

cw_answer cw_answer_new(void)
{
    return (cw_answer){.sink = {take_columns, take_row, take_note}};
}

void cw_answer_free(cw_answer *answer)
{
    CW_EACH (cw_value, row, &answer->rows)
        cw_value_free(row);
    cw_array_free(&answer->rows);
    cw_texts_free(&answer->notes);
}

cw_value cw_row_of(const cw_column *columns, size_t count, const cw_value *cells)
{
    cw_value *fields = cw_resize(NULL, count + 1, sizeof *fields);
    for (size_t i = 0; i < count; i++) {
        cw_value field = cw_keyed(columns[i].name, cells[i]);
        fields[i] = cw_value_copy(&field);
    }
    return cw_object(fields, count);
}

static bool has_items(const cw_value *value)
{
    return value->type == CW_VALUE_LIST || value->type == CW_VALUE_OBJECT;
}

cw_value cw_value_copy(const cw_value *value)
{
    cw_value copy = *value;
    copy.key = value->key ? cw_strdup(value->key) : NULL;
    if (value->type == CW_VALUE_TEXT)
        copy.text = cw_strdup(value->text);
    if (!has_items(value))
        return copy;
    cw_value *items = cw_resize(NULL, value->count + 1, sizeof *items);
    for (size_t i = 0; i < value->count; i++)
        items[i] = cw_value_copy(&value->items[i]);
    copy.items = items;
    return copy;
}

void cw_value_free(cw_value *value)
{
    free((char *)value->key);
    if (value->type == CW_VALUE_TEXT)
        free((char *)value->text);
    if (has_items(value)) {
        for (size_t i = 0; i < value->count; i++)
            cw_value_free((cw_value *)&value->items[i]);
        free((cw_value *)value->items);
    }
    *value = (cw_value){0};
}

const cw_value *cw_field_value(const cw_value *object, const char *key)
{
    static const cw_value null = {.type = CW_VALUE_NULL};
    for (size_t i = 0; object->type == CW_VALUE_OBJECT && i < object->count; i++) {
        if (object->items[i].key && strcmp(object->items[i].key, key) == 0)
            return &object->items[i];
    }
    return &null;
}

const char *cw_field_text(const cw_value *object, const char *key)
{
    const cw_value *field = cw_field_value(object, key);
    return field->type == CW_VALUE_TEXT ? field->text : NULL;
}

double cw_field_number(const cw_value *object, const char *key)
{
    const cw_value *field = cw_field_value(object, key);
    if (field->type == CW_VALUE_INT)
        return (double)field->integer;
    return field->type == CW_VALUE_REAL ? field->real : NAN;
}

int64_t cw_field_integer(const cw_value *object, const char *key)
{
    const cw_value *field = cw_field_value(object, key);
    return field->type == CW_VALUE_INT ? field->integer : CW_NULL;
}

cw_value cw_field_list(const cw_value *object, const char *key)
{
    const cw_value *field = cw_field_value(object, key);
    return field->type == CW_VALUE_LIST ? cw_list(field->items, field->count) : cw_list(NULL, 0);
}

bool cw_field_is(const cw_value *object, const char *key, const char *text)
{
    const char *found = cw_field_text(object, key);
    return found && text && strcmp(found, text) == 0;
}
