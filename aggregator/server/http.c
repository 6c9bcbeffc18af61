#include "aggregator/server/http.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "aggregator/views/view.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/json_sink.h"
#include "common/memory.h"
#include "common/rpc/address.h"
#include "common/signals.h"
#include "proto/symbols.h"

#define API_PREFIX "/api/v1/"

enum {
    MAX_CONNECTIONS = 256, /* Each has a thread, so that no query delays a health check. */
    MAX_QUERIES = 4,
    IDLE_TIMEOUT_S = 60,
    /* An answer is held whole, since its status must be known before its first byte. */
    MAX_ANSWER_MB = 64,
    MAX_TRACE_MB = 2000, /* A trace is held in a temporary file. */
    MAX_NOTES = 8,
    MAX_NOTE_SIZE = 500,
};

struct cw_http {
    cw_engine *engine;
    char *address;
    struct MHD_Daemon *daemon;
    sem_t query_slots;
    atomic_int request_count; /* Begun and not yet sent in full. */
    atomic_bool draining;
    atomic_bool cut_off;
};

typedef struct {
    cw_json_sink json;
    cw_http *http;
    cw_array body;
    FILE *trace; /* Holds the body instead, unless it is NULL. */
    size_t size;
    char *notes[MAX_NOTES];
    size_t note_count;
} answer;

static cw_error *stopping(void)
{
    return cw_error_new(CW_UNAVAILABLE, "the server is stopping");
}

static cw_error *cannot_hold(void)
{
    return cw_error_errno(errno, "cannot write a temporary file");
}

static cw_error *add_to_body(void *context, const char *text, size_t size)
{
    answer *a = context;
    if (a->http->cut_off)
        return stopping();
    int most_mb = a->trace ? MAX_TRACE_MB : MAX_ANSWER_MB;
    a->size += size;
    if (a->size > most_mb * (size_t)1000000)
        return cw_error_new(CW_USAGE,
                            "the answer is larger than %d MB: narrow it with step, rank or "
                            "group, or use the CLI or gRPC, which have no limit",
                            most_mb);
    if (a->trace)
        return fwrite(text, 1, size, a->trace) == size ? NULL : cannot_hold();
    cw_array_append(&a->body, text, size);
    return NULL;
}

/* The body is the bare array, so notes travel in headers, which hold printable ASCII alone. */
static cw_error *keep_note(cw_sink *sink, const char *text)
{
    answer *a = (answer *)sink;
    if (a->note_count == MAX_NOTES)
        return NULL;
    char *note = a->notes[a->note_count++] = cw_format("%.*s", MAX_NOTE_SIZE, text);
    for (unsigned char *c = (unsigned char *)note; *c; c++) {
        if (*c < ' ' || *c > '~')
            *c = '?';
    }
    return NULL;
}

static enum MHD_Result add_argument(void *arguments, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    if (*name)
        *CW_PUSH(arguments, cw_argument) = (cw_argument){name, value ? value : "true"};
    return MHD_YES;
}

static cw_error *run_view(answer *a, struct MHD_Connection *connection, const char *view)
{
    const char *format = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "format");
    if (format && strcmp(format, "chrome") == 0)
        CW_TRY(cw_temporary_file(&a->trace));
    cw_array arguments = {0};
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, &arguments);
    cw_query query = {
        .view = view, .arguments = arguments.items, .argument_count = arguments.count};
    while (sem_wait(&a->http->query_slots) != 0)
        continue;
    cw_error *error =
        a->http->cut_off ? stopping() : cw_engine_query(a->http->engine, &query, &a->json.sink);
    sem_post(&a->http->query_slots);
    cw_array_free(&arguments);
    if (error && error->code == CW_USAGE && !cw_view_find(view))
        error->code = CW_NOT_FOUND;
    CW_TRY(error);
    CW_TRY(cw_json_sink_finish(&a->json));
    return a->trace && fflush(a->trace) != 0 ? cannot_hold() : NULL;
}

static void set_body(answer *a, const char *key, const char *text)
{
    char *clean = cw_clean_text(text, strlen(text));
    cw_value field = cw_keyed(key, cw_text(clean)), object = cw_object(&field, 1);
    a->body.count = 0;
    cw_json_append(&a->body, &object);
    cw_array_append(&a->body, "\n", 1);
    free(clean);
}

static cw_error *route(answer *a, struct MHD_Connection *connection, const char *path)
{
    if (a->http->draining)
        return stopping();
    if (strncmp(path, API_PREFIX, strlen(API_PREFIX)) == 0)
        return run_view(a, connection, path + strlen(API_PREFIX));
    if (strcmp(path, "/healthz") != 0)
        return cw_error_new(CW_NOT_FOUND, "there is nothing at %s: try " API_PREFIX "jobs", path);
    set_body(a, "status", "ok");
    return NULL;
}

static unsigned status_of(const cw_error *error)
{
    if (!error)
        return MHD_HTTP_OK;
    switch (error->code) {
    case CW_USAGE:
        return MHD_HTTP_BAD_REQUEST;
    case CW_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case CW_UNAVAILABLE:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

/* NULL if it cannot be made. */
static struct MHD_Response *download_of(const answer *a)
{
    int fd = fcntl(fileno(a->trace), F_DUPFD_CLOEXEC, 0);
    struct MHD_Response *response = fd < 0 ? NULL : MHD_create_response_from_fd(a->size, fd);
    if (response)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_DISPOSITION,
                                "attachment; filename=\"trace.json\"");
    else if (fd >= 0)
        close(fd);
    return response;
}

/* Uses up the answer. */
static enum MHD_Result respond(answer *a, struct MHD_Connection *connection, unsigned status)
{
    struct MHD_Response *response =
        a->trace && status == MHD_HTTP_OK
            ? download_of(a)
            : MHD_create_response_from_buffer(a->body.count, a->body.items, MHD_RESPMEM_MUST_FREE);
    if (a->trace)
        fclose(a->trace);
    enum MHD_Result result = MHD_NO;
    if (response) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
        MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
        for (size_t i = 0; i < a->note_count; i++)
            MHD_add_response_header(response, "Commwatch-Note", a->notes[i]);
        result = MHD_queue_response(connection, status, response);
        MHD_destroy_response(response);
    } else {
        cw_array_free(&a->body);
    }
    for (size_t i = 0; i < a->note_count; i++)
        free(a->notes[i]);
    cw_json_sink_free(&a->json);
    return result;
}

/* Called for the headers, for each piece of a body, and at the end of the request. Answering
 * before the end closes the connection, which suits a refusal only. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)version, (void)upload;
    answer a = {.http = context};
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        set_body(&a, "error", "only GET and HEAD are served");
        return respond(&a, connection, MHD_HTTP_METHOD_NOT_ALLOWED);
    }
    if (!*request || *upload_size) {
        a.http->request_count += !*request;
        *request = context;
        *upload_size = 0;
        return MHD_YES;
    }
    cw_json_sink_init(&a.json, add_to_body, &a);
    a.json.sink.note = keep_note;
    cw_error *error = route(&a, connection, path);
    unsigned status = status_of(error);
    if (error)
        set_body(&a, "error", error->message);
    cw_error_free(error);
    return respond(&a, connection, status);
}

static void request_ended(void *context, struct MHD_Connection *connection, void **request,
                          enum MHD_RequestTerminationCode how)
{
    (void)connection, (void)how;
    cw_http *http = context;
    http->request_count -= *request != NULL;
    *request = NULL;
}

cw_error *cw_http_start(cw_engine *engine, const char *address, cw_http **http)
{
    int fd;
    char *bound;
    CW_TRY(cw_address_listen(address, &fd, &bound));
    cw_http *started = cw_alloc(sizeof *started);
    started->engine = engine;
    started->address = bound;
    sem_init(&started->query_slots, 0, MAX_QUERIES);

    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_ended, started},
        {MHD_OPTION_END, 0, NULL},
    };
    sigset_t mask = cw_signals_block();
    started->daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
                         0, NULL, NULL, handle, started, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    cw_signals_restore(&mask);
    if (!started->daemon) {
        close(fd);
        cw_http_free(started);
        return cw_error_new(CW_FAILED, "cannot serve HTTP on %s", address);
    }
    *http = started;
    return NULL;
}

const char *cw_http_address(const cw_http *http)
{
    return http->address;
}

void cw_http_drain(cw_http *http, int64_t deadline_ns)
{
    http->draining = true;
    while (http->request_count && cw_monotonic_ns() < deadline_ns)
        cw_sleep_ns(5 * CW_MILLISECOND);
}

void cw_http_free(cw_http *http)
{
    if (!http)
        return;
    http->cut_off = true;
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    sem_destroy(&http->query_slots);
    free(http->address);
    free(http);
}
