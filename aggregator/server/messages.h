/* Queries and tables as the messages of proto/query.proto, in both directions. */
#pragma once

#include "aggregator/views/view.h"
#include "common/array.h"
#include "proto/query.h"
#include "proto/query.pb-c.h"

#define CW_RUN_METHOD "/commwatch.v1.Query/Run"
#define CW_EXPORT_METHOD "/commwatch.v1.Query/Export"
#define CW_SHARD_RUN_METHOD "/commwatch.v1.ShardQuery/Run"
#define CW_SHARD_EXPORT_METHOD "/commwatch.v1.ShardQuery/Export"
#define CW_DESCRIBE_METHOD "/commwatch.v1.Query/Describe"

/* Appends any message. Messages of one type that are strung together read as their union. */
void cw_message_append(cw_array *bytes, const ProtobufCMessage *message);

/* Appends a QueryRequest. */
void cw_query_encode(const cw_query *query, cw_array *bytes);

/* A query with the memory that its text lies in. */
typedef struct {
    cw_query query;
    Commwatch__V1__QueryRequest *message;
} cw_decoded_query;

/* There is something to free only on success. */
CW_MUST_USE cw_error *cw_query_decode(const void *data, size_t size, cw_decoded_query *decoded);
void cw_decoded_query_free(cw_decoded_query *decoded);

/* Each adds to the serialised Page in `page`. */
void cw_page_add_columns(cw_array *page, const cw_column *columns, size_t count);
void cw_page_add_row(cw_array *page, const cw_value *cells, size_t count);
void cw_page_add_note(cw_array *page, const char *text);

/* Pours the pages of one answer into `sink`. The other members start zeroed. */
typedef struct {
    cw_sink *sink;
    Commwatch__V1__Page *first; /* Holds the text of the columns. */
    cw_column *columns;
} cw_page_reader;

CW_MUST_USE cw_error *cw_page_reader_feed(cw_page_reader *reader, const void *data, size_t size);
void cw_page_reader_free(cw_page_reader *reader);

/* Appends a DescribeResponse. `views` ends with NULL. */
void cw_views_encode(const cw_view *const *views, cw_array *bytes);
