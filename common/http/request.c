#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/http/request_state.h"
#include "common/json_sink.h"
#include "common/memory.h"

typedef struct {
    const char *name;
    char *value;
} header;

typedef struct {
    cw_http_parameter_fn *take;
    void *context;
} parameter_taker;

const char *cw_http_path(const cw_http_request *request)
{
    return request->path;
}

const char *cw_http_parameter(const cw_http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

const char *cw_http_header(const cw_http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result pass_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      const char *value)
{
    (void)kind;
    const parameter_taker *taker = context;
    if (*name)
        taker->take(taker->context, name, value);
    return MHD_YES;
}

void cw_http_each_parameter(const cw_http_request *request, cw_http_parameter_fn *take,
                            void *context)
{
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, pass_parameter,
                              &(parameter_taker){take, context});
}

bool cw_http_has_client_left(void *request)
{
    const cw_http_request *self = request;
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(self->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    return *self->cut_off ||
           (info && poll(&(struct pollfd){.fd = info->connect_fd, .events = POLLRDHUP}, 1, 0) > 0);
}

static cw_error *cannot_hold(void)
{
    return cw_error_errno(errno, "cannot write a temporary file");
}

cw_error *cw_http_write(void *request, const char *text, size_t size)
{
    cw_http_request *self = request;
    if (*self->cut_off)
        return cw_http_stopping();
    if (self->download)
        return fwrite(text, 1, size, self->download) == size ? NULL : cannot_hold();
    cw_array_append(&self->body, text, size);
    return NULL;
}

void cw_http_set_type(cw_http_request *request, const char *type)
{
    request->type = type;
}

void cw_http_add_header(cw_http_request *request, const char *name, const char *value)
{
    char *copy = cw_strdup(value);
    for (unsigned char *c = (unsigned char *)copy; *c; c++) {
        if (*c < ' ' || *c > '~')
            *c = '?';
    }
    *CW_PUSH(&request->headers, header) = (header){name, copy};
}

void cw_http_set_tag(cw_http_request *request, const char *tag)
{
    const char *known = cw_http_header(request, MHD_HTTP_HEADER_IF_NONE_MATCH);
    request->is_tagged = true;
    request->is_unchanged = known && strstr(known, tag);
    cw_http_add_header(request, MHD_HTTP_HEADER_ETAG, tag);
}

cw_error *cw_http_as_download(cw_http_request *request, const char *file_name)
{
    request->download_name = file_name;
    return cw_temporary_file(&request->download);
}

/* NULL if it cannot be made. */
static struct MHD_Response *take_download(cw_http_request *request)
{
    char *disposition = cw_format("attachment; filename=\"%s\"", request->download_name);
    cw_http_add_header(request, MHD_HTTP_HEADER_CONTENT_DISPOSITION, disposition);
    free(disposition);
    uint64_t size = (uint64_t)ftello(request->download);
    int fd = fcntl(fileno(request->download), F_DUPFD_CLOEXEC, 0);
    fclose(request->download);
    struct MHD_Response *response = fd < 0 ? NULL : MHD_create_response_from_fd(size, fd);
    if (!response && fd >= 0)
        close(fd);
    return response;
}

/* NULL if it cannot be made. */
static struct MHD_Response *take_body(cw_array *body)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body->count, body->items, MHD_RESPMEM_MUST_FREE);
    if (!response)
        cw_array_free(body);
    return response;
}

static enum MHD_Result send_answer(cw_http_request *request, unsigned status)
{
    struct MHD_Response *response =
        request->download ? take_download(request) : take_body(&request->body);
    enum MHD_Result result = MHD_NO;
    if (response) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                request->type ? request->type : "application/json");
        MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL,
                                request->is_tagged ? "no-cache" : "no-store");
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
        CW_EACH (header, added, &request->headers)
            MHD_add_response_header(response, added->name, added->value);
        result = MHD_queue_response(request->connection, status, response);
        MHD_destroy_response(response);
    }
    CW_EACH (header, added, &request->headers)
        free(added->value);
    cw_array_free(&request->headers);
    return result;
}

enum MHD_Result cw_http_refuse(cw_http_request *request, unsigned status, const char *message)
{
    if (request->download)
        fclose(request->download);
    request->download = NULL;
    request->type = NULL;
    request->is_tagged = false;
    request->body.count = 0;
    cw_value field = cw_keyed("error", cw_text(message)), object = cw_object(&field, 1);
    cw_json_append(&request->body, &object);
    cw_array_append_text(&request->body, "\n");
    return send_answer(request, status);
}

static unsigned status_of(const cw_error *error)
{
    switch (error->code) {
    case CW_USAGE:
        return MHD_HTTP_BAD_REQUEST;
    case CW_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case CW_UNAVAILABLE:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    case CW_TIMED_OUT:
        return MHD_HTTP_GATEWAY_TIMEOUT;
    case CW_FULL:
        return MHD_HTTP_INSUFFICIENT_STORAGE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

enum MHD_Result cw_http_respond(cw_http_request *request, cw_error *error)
{
    if (!error && request->download && fflush(request->download) != 0)
        error = cannot_hold();
    /* With 304, libmicrohttpd leaves the body out. */
    unsigned status = request->is_unchanged ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK;
    enum MHD_Result result = error ? cw_http_refuse(request, status_of(error), error->message)
                                   : send_answer(request, status);
    cw_error_free(error);
    return result;
}
