#include "aggregator/server/messages.h"

#include <stdlib.h>

#include "common/memory.h"
#include "common/version.h"

_Static_assert((int)CW_VALUE_INT == COMMWATCH__V1__COLUMN__TYPE__TYPE_INT &&
                   (int)CW_VALUE_OBJECT == COMMWATCH__V1__COLUMN__TYPE__TYPE_OBJECT,
               "a column's type has one number in both forms");

/* A pool holds the allocations of one tree of messages or values, which are freed together. Text is
 * never copied into a tree: protobuf-c does not write to it, though it does not say const. */
static void *pool_alloc(cw_array *pool, size_t count, size_t size)
{
    return *CW_PUSH(pool, void *) = cw_alloc(count * size + 1);
}

static void pool_free(cw_array *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        free(*CW_AT(pool, void *, i));
    cw_array_free(pool);
}

/* A repeated field of `count` fresh messages. */
static void *new_messages(cw_array *pool, const ProtobufCMessageDescriptor *type, size_t count)
{
    void **pointers = pool_alloc(pool, count, sizeof(void *) + type->sizeof_message);
    for (size_t i = 0; i < count; i++) {
        pointers[i] = (char *)(pointers + count) + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    return pointers;
}

static char *text_or_empty(const char *text)
{
    return (char *)(text ? text : "");
}

void cw_message_append(cw_array *bytes, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    protobuf_c_message_pack(message, cw_array_grow(bytes, 1, size));
}

void cw_query_encode(const cw_query *query, cw_array *bytes)
{
    cw_array pool = {0};
    Commwatch__V1__QueryRequest request = COMMWATCH__V1__QUERY_REQUEST__INIT;
    request.view = text_or_empty(query->view);
    request.wait_for_analysis = query->wait_for_analysis;
    request.n_parameters = query->argument_count;
    request.parameters = new_messages(
        &pool, &commwatch__v1__query_request__parameters_entry__descriptor, query->argument_count);
    for (size_t i = 0; i < query->argument_count; i++) {
        request.parameters[i]->key = text_or_empty(query->arguments[i].name);
        request.parameters[i]->value = text_or_empty(query->arguments[i].value);
    }
    cw_message_append(bytes, &request.base);
    pool_free(&pool);
}

cw_error *cw_query_decode(const void *data, size_t size, cw_decoded_query *decoded)
{
    Commwatch__V1__QueryRequest *request = commwatch__v1__query_request__unpack(NULL, size, data);
    if (!request)
        return cw_error_new(CW_USAGE, "the request is not a QueryRequest");
    cw_argument *arguments = cw_alloc((request->n_parameters + 1) * sizeof *arguments);
    for (size_t i = 0; i < request->n_parameters; i++)
        arguments[i] = (cw_argument){request->parameters[i]->key, request->parameters[i]->value};
    decoded->query = (cw_query){.view = request->view,
                                .arguments = arguments,
                                .argument_count = request->n_parameters,
                                .wait_for_analysis = request->wait_for_analysis};
    decoded->message = request;
    return NULL;
}

void cw_decoded_query_free(cw_decoded_query *decoded)
{
    free((cw_argument *)decoded->query.arguments);
    commwatch__v1__query_request__free_unpacked(decoded->message, NULL);
}

static Commwatch__V1__Column **encode_columns(cw_array *pool, const cw_column *columns,
                                              size_t count)
{
    Commwatch__V1__Column **messages =
        new_messages(pool, &commwatch__v1__column__descriptor, count);
    for (size_t i = 0; i < count; i++) {
        messages[i]->name = text_or_empty(columns[i].name);
        messages[i]->type = (Commwatch__V1__Column__Type)columns[i].type;
        messages[i]->unit = text_or_empty(columns[i].unit);
        messages[i]->help = text_or_empty(columns[i].help);
        messages[i]->wide = columns[i].wide;
    }
    return messages;
}

static cw_column *decode_columns(Commwatch__V1__Column *const *messages, size_t count)
{
    cw_column *columns = cw_alloc((count + 1) * sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        const Commwatch__V1__Column *message = messages[i];
        bool known = (unsigned)message->type <= CW_VALUE_OBJECT;
        columns[i] = (cw_column){.name = message->name,
                                 .type = known ? (cw_value_type)message->type : CW_VALUE_NULL,
                                 .unit = message->unit,
                                 .help = message->help,
                                 .wide = message->wide};
    }
    return columns;
}

static Commwatch__V1__Values *encode_values(cw_array *pool, const cw_value *values, size_t count);

static void encode_value(cw_array *pool, const cw_value *value, Commwatch__V1__Value *message)
{
    message->key = text_or_empty(value->key);
    switch (value->type) {
    case CW_VALUE_NULL:
        break;
    case CW_VALUE_INT:
        message->kind_case = COMMWATCH__V1__VALUE__KIND_INTEGER;
        message->integer = value->integer;
        break;
    case CW_VALUE_REAL:
        message->kind_case = COMMWATCH__V1__VALUE__KIND_REAL;
        message->real = value->real;
        break;
    case CW_VALUE_TEXT:
        message->kind_case = COMMWATCH__V1__VALUE__KIND_TEXT;
        message->text = text_or_empty(value->text);
        break;
    case CW_VALUE_LIST:
        message->kind_case = COMMWATCH__V1__VALUE__KIND_LIST;
        message->list = encode_values(pool, value->items, value->count);
        break;
    case CW_VALUE_OBJECT:
        message->kind_case = COMMWATCH__V1__VALUE__KIND_OBJECT;
        message->object = encode_values(pool, value->items, value->count);
        break;
    }
}

static Commwatch__V1__Values *encode_values(cw_array *pool, const cw_value *values, size_t count)
{
    Commwatch__V1__Values *message = pool_alloc(pool, 1, sizeof *message);
    commwatch__v1__values__init(message);
    message->n_values = count;
    message->values = new_messages(pool, &commwatch__v1__value__descriptor, count);
    for (size_t i = 0; i < count; i++)
        encode_value(pool, &values[i], message->values[i]);
    return message;
}

static cw_value *decode_values(cw_array *pool, const Commwatch__V1__Values *message, bool keyed);

static cw_value decode_value(cw_array *pool, const Commwatch__V1__Value *message)
{
    switch (message->kind_case) {
    case COMMWATCH__V1__VALUE__KIND_INTEGER:
        return cw_int(message->integer);
    case COMMWATCH__V1__VALUE__KIND_REAL:
        return cw_real(message->real);
    case COMMWATCH__V1__VALUE__KIND_TEXT:
        return cw_text(message->text);
    case COMMWATCH__V1__VALUE__KIND_LIST:
        return cw_list(decode_values(pool, message->list, false), message->list->n_values);
    case COMMWATCH__V1__VALUE__KIND_OBJECT:
        return cw_object(decode_values(pool, message->object, true), message->object->n_values);
    default:
        return cw_text(NULL);
    }
}

static cw_value *decode_values(cw_array *pool, const Commwatch__V1__Values *message, bool keyed)
{
    cw_value *values = pool_alloc(pool, message->n_values, sizeof *values);
    for (size_t i = 0; i < message->n_values; i++) {
        const Commwatch__V1__Value *item = message->values[i];
        values[i] = cw_keyed(keyed ? item->key : NULL, decode_value(pool, item));
    }
    return values;
}

void cw_page_add_columns(cw_array *page, const cw_column *columns, size_t count)
{
    cw_array pool = {0};
    Commwatch__V1__Page message = COMMWATCH__V1__PAGE__INIT;
    message.n_columns = count;
    message.columns = encode_columns(&pool, columns, count);
    cw_message_append(page, &message.base);
    pool_free(&pool);
}

void cw_page_add_row(cw_array *page, const cw_value *cells, size_t count)
{
    cw_array pool = {0};
    Commwatch__V1__Values *row = encode_values(&pool, cells, count);
    Commwatch__V1__Page message = COMMWATCH__V1__PAGE__INIT;
    message.n_rows = 1;
    message.rows = &row;
    cw_message_append(page, &message.base);
    pool_free(&pool);
}

void cw_page_add_note(cw_array *page, const char *text)
{
    char *note = text_or_empty(text);
    Commwatch__V1__Page message = COMMWATCH__V1__PAGE__INIT;
    message.n_notes = 1;
    message.notes = &note;
    cw_message_append(page, &message.base);
}

static cw_error *pour_row(const cw_page_reader *reader, const Commwatch__V1__Values *row)
{
    if (row->n_values != reader->first->n_columns)
        return cw_error_new(CW_CORRUPT, "the answer has a row that does not match its columns");
    cw_array pool = {0};
    cw_error *error = reader->sink->row(reader->sink, decode_values(&pool, row, false));
    pool_free(&pool);
    return error;
}

static cw_error *pour_page(cw_page_reader *reader, Commwatch__V1__Page *page)
{
    if (!reader->first) {
        reader->first = page;
        reader->columns = decode_columns(page->columns, page->n_columns);
        CW_TRY(reader->sink->columns(reader->sink, reader->columns, page->n_columns));
    }
    for (size_t i = 0; i < page->n_rows; i++)
        CW_TRY(pour_row(reader, page->rows[i]));
    for (size_t i = 0; i < page->n_notes; i++)
        CW_TRY(reader->sink->note(reader->sink, page->notes[i]));
    return NULL;
}

cw_error *cw_page_reader_feed(cw_page_reader *reader, const void *data, size_t size)
{
    Commwatch__V1__Page *page = commwatch__v1__page__unpack(NULL, size, data);
    if (!page)
        return cw_error_new(CW_CORRUPT, "the answer has a page that does not decode");
    cw_error *error = pour_page(reader, page);
    if (page != reader->first)
        commwatch__v1__page__free_unpacked(page, NULL);
    return error;
}

void cw_page_reader_free(cw_page_reader *reader)
{
    commwatch__v1__page__free_unpacked(reader->first, NULL);
    free(reader->columns);
}

static void encode_view(cw_array *pool, const cw_view *view, Commwatch__V1__View *message)
{
    static const cw_parameter job = {"job", "JOB", "The job's name. Required.", NULL};
    size_t count = view->needs_job;
    while (view->parameters[count - view->needs_job])
        count++;
    message->name = text_or_empty(view->name);
    message->summary = text_or_empty(view->summary);
    message->n_columns = view->column_count;
    message->columns = encode_columns(pool, view->columns, view->column_count);
    message->n_parameters = count;
    message->parameters = new_messages(pool, &commwatch__v1__parameter__descriptor, count);
    for (size_t i = 0; i < count; i++) {
        const cw_parameter *from =
            view->needs_job && i == 0 ? &job : view->parameters[i - view->needs_job];
        message->parameters[i]->name = text_or_empty(from->name);
        message->parameters[i]->argument = text_or_empty(from->argument);
        message->parameters[i]->help = text_or_empty(from->help);
    }
}

void cw_views_encode(const cw_view *const *views, cw_array *bytes)
{
    cw_array pool = {0};
    Commwatch__V1__DescribeResponse response = COMMWATCH__V1__DESCRIBE_RESPONSE__INIT;
    response.version = CW_VERSION;
    while (views[response.n_views])
        response.n_views++;
    response.views = new_messages(&pool, &commwatch__v1__view__descriptor, response.n_views);
    for (size_t i = 0; i < response.n_views; i++)
        encode_view(&pool, views[i], response.views[i]);
    cw_message_append(bytes, &response.base);
    pool_free(&pool);
}
