#include "aggregator/server/http.h"

#include <stdio.h>
#include <string.h>

#include "aggregator/health.h"
#include "aggregator/server/envelope.h"
#include "aggregator/shards/shards.h"
#include "aggregator/views/pacing.h"
#include "aggregator/views/view.h"
#include "aggregator/web/page.h"
#include "common/http/metrics.h"
#include "common/http/runbook.h"
#include "common/json_sink.h"

#define API_PREFIX "/api/v1/"
#define ENVELOPE "envelope"

enum {
    MAX_ANSWER_MB = 64,  /* An answer is held in memory, */
    MAX_TRACE_MB = 2000, /* and a trace in a temporary file. */
    MAX_NOTES = 8,
    MAX_NOTE_SIZE = 500,
};

typedef struct {
    cw_json_sink json;
    cw_http_request *request;
    int most_mb;
    size_t size;
    size_t note_count;
    cw_envelope envelope;
    cw_sink bare; /* The JSON sink's own functions. */
} answer;

static cw_error *add_to_body(void *context, const char *text, size_t size)
{
    answer *a = context;
    a->size += size;
    if (a->size > a->most_mb * (size_t)1000000)
        return cw_error_new(CW_USAGE,
                            "the answer is larger than %d MB: narrow it with step, rank or "
                            "group, or use the CLI or gRPC, which have no limit",
                            a->most_mb);
    return cw_http_write(a->request, text, size);
}

/* The body is the bare array, so notes travel in headers. */
static cw_error *keep_note(cw_sink *sink, const char *text)
{
    answer *a = (answer *)sink;
    char note[MAX_NOTE_SIZE + 1];
    snprintf(note, sizeof note, "%s", text);
    if (a->note_count++ < MAX_NOTES)
        cw_http_add_header(a->request, "Commwatch-Note", note);
    return NULL;
}

static cw_error *enclose_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    answer *a = (answer *)sink;
    cw_envelope_add_columns(&a->envelope, columns, count);
    return a->bare.columns(sink, columns, count);
}

static cw_error *enclose_note(cw_sink *sink, const char *text)
{
    cw_envelope_add_note(&((answer *)sink)->envelope, text);
    return NULL;
}

static void add_argument(void *arguments, const char *name, const char *value)
{
    if (strcmp(name, ENVELOPE) != 0)
        *CW_PUSH(arguments, cw_argument) = (cw_argument){name, value ? value : "true"};
}

static cw_error *run_view(const cw_http_source *source, const char *view, answer *a)
{
    cw_array arguments = {0};
    cw_http_each_parameter(a->request, add_argument, &arguments);
    cw_query query = {.view = view,
                      .arguments = arguments.items,
                      .argument_count = arguments.count,
                      .has_asker_left = cw_http_has_client_left,
                      .asker = a->request};
    cw_error *error = source->ask(source->context, &query, &a->json.sink);
    cw_array_free(&arguments);
    if (error && error->code == CW_USAGE && !cw_view_find(view))
        error->code = CW_NOT_FOUND;
    return error ? error : cw_json_sink_finish(&a->json);
}

static cw_error *run_enclosed(const cw_http_source *source, const char *view, answer *a)
{
    a->bare = a->json.sink;
    a->json.sink.columns = enclose_columns;
    a->json.sink.note = enclose_note;
    CW_TRY(add_to_body(a, CW_ENVELOPE_OPENING, strlen(CW_ENVELOPE_OPENING)));
    CW_TRY(run_view(source, view, a));
    return cw_envelope_close(&a->envelope, add_to_body, a);
}

static void spot_envelope(void *is_asked, const char *name, const char *value)
{
    if (strcmp(name, ENVELOPE) == 0)
        *(bool *)is_asked = !value || (strcmp(value, "false") != 0 && strcmp(value, "0") != 0);
}

static cw_error *serve_view(void *source, cw_http_request *request)
{
    const char *format = cw_http_parameter(request, "format");
    bool is_trace = format && strcmp(format, "chrome") == 0;
    if (is_trace)
        CW_TRY(cw_http_as_download(request, "trace.json"));
    answer a = {.request = request, .most_mb = is_trace ? MAX_TRACE_MB : MAX_ANSWER_MB};
    cw_json_sink_init(&a.json, add_to_body, &a);
    a.json.sink.note = keep_note;
    bool is_enclosed = false;
    cw_http_each_parameter(request, spot_envelope, &is_enclosed);
    const char *view = cw_http_path(request) + strlen(API_PREFIX);
    cw_error *error = is_enclosed ? run_enclosed(source, view, &a) : run_view(source, view, &a);
    cw_envelope_free(&a.envelope);
    cw_json_sink_free(&a.json);
    return error;
}

static cw_error *ask_engine(void *engine, const cw_query *query, cw_sink *sink)
{
    return cw_shards_query(engine, query, sink);
}

static cw_error *serve_own_view(void *engine, cw_http_request *request)
{
    return serve_view(&(cw_http_source){ask_engine, engine}, request);
}

static cw_error *serve_metrics(void *engine, cw_http_request *request)
{
    static const cw_metric_family shards = {"commwatch_shards", "Aggregators that share the jobs."};
    cw_exposition exposition = {0};
    cw_expose(&exposition, &shards, cw_int((int64_t)cw_shards_count(engine)));
    cw_engine_scrape(engine, &exposition);
    return cw_http_write_metrics(request, &exposition);
}

#define VIEW_ROUTE(function)                                                                       \
    {                                                                                              \
        .path = API_PREFIX "*", .needs = CW_RIGHT_READ, .serve = (function),                       \
        .max_running = CW_QUERY_THREADS                                                            \
    }

static const cw_http_route page_routes[] = {VIEW_ROUTE(serve_view), CW_PAGE_ROUTES, {0}};

static const cw_http_route routes[] = {
    VIEW_ROUTE(serve_own_view),
    {.path = "/healthz", .needs = CW_RIGHT_ANYONE, .serve = cw_http_serve_ok},
    /* Also on a full disk, where it still answers queries. A server that drains refuses both. */
    {.path = "/readyz", .needs = CW_RIGHT_ANYONE, .serve = cw_http_serve_ok},
    {.path = "/metrics", .needs = CW_RIGHT_READ, .serve = serve_metrics, .max_running = 1},
    CW_RUNBOOK_ROUTE,
    CW_PAGE_ROUTES,
    {0},
};

cw_error *cw_http_start(cw_engine *engine, const char *address, cw_gate *gate, cw_http **http)
{
    cw_http_options options = {.address = address,
                               .routes = routes,
                               .context = engine,
                               .gate = gate,
                               .example_path = API_PREFIX "jobs"};
    return cw_http_open(&options, http);
}

cw_error *cw_http_start_page(cw_http_source *source, const char *address, cw_gate *gate,
                             cw_http **http)
{
    return cw_http_open(&(cw_http_options){address, page_routes, source, gate, "/"}, http);
}
