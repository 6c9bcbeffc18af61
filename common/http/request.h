/* One HTTP request and its answer, as a route sees them. The answer is held whole until the route
 * returns, since its status must be known before its first byte. Texts that come from the request
 * are decoded, may be any bytes, and last until the route returns. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

typedef struct cw_http_request cw_http_request;

const char *cw_http_path(const cw_http_request *request);

/* NULL if the query string gives it no value. */
const char *cw_http_parameter(const cw_http_request *request, const char *name);

/* NULL if the request lacks it. */
const char *cw_http_header(const cw_http_request *request, const char *name);

/* In their order. `value` is NULL for a name without "=". */
typedef void cw_http_parameter_fn(void *context, const char *name, const char *value);
void cw_http_each_parameter(const cw_http_request *request, cw_http_parameter_fn *take,
                            void *context);

/* Whether the client of a cw_http_request has hung up, or the server is being freed. */
bool cw_http_has_client_left(void *request);

/* Adds to the body of a cw_http_request; it is a cw_write_fn. Fails once the server is being freed.
 * The route bounds the size. */
CW_MUST_USE cw_error *cw_http_write(void *request, const char *text, size_t size);

/* The body is application/json unless this says otherwise. `type` must be a constant. */
void cw_http_set_type(cw_http_request *request, const char *type);

/* `name` must be a constant. In the copy of `value`, all but printable ASCII becomes '?'. */
void cw_http_add_header(cw_http_request *request, const char *name, const char *value);

/* Lets clients keep the answer under this ETag. One that has it already gets 304 and no body. */
void cw_http_set_tag(cw_http_request *request, const char *tag);

/* Before the first write: holds the body in a temporary file, and has browsers save it as
 * `file_name`, which must be a constant. */
CW_MUST_USE cw_error *cw_http_as_download(cw_http_request *request, const char *file_name);
