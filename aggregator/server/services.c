#include "aggregator/server/services.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/engine.h"
#include "aggregator/server/admin_backup.h"
#include "aggregator/server/admin_delete.h"
#include "aggregator/server/bench_service.h"
#include "aggregator/server/messages.h"
#include "aggregator/shards/shards.h"
#include "common/clock.h"
#include "common/log.h"
#include "proto/bench_methods.h"
#include "proto/ingest.pb-c.h"
#include "proto/symbols.h"

/* Far below the 4 MiB that a client accepts by default, with room for one more long row. */
enum {
    PAGE_SIZE = 256 << 10
};

/* At most once a second, as a peer may send thousands. Each is in its Ack, and is counted. */
static void log_refusal(const char *peer, const char *refusal)
{
    static _Atomic int64_t quiet_until_ns;
    int64_t now_ns = cw_monotonic_ns();
    if (now_ns < quiet_until_ns)
        return;
    quiet_until_ns = now_ns + CW_SECOND;
    cw_log_about(CW_LOG_WARNING, &(cw_log_subject){.peer = peer}, "from %s: %s", peer, refusal);
}

static void acknowledge(void *ticket, uint64_t request_id, const cw_array *undefined_sources,
                        const cw_error *error)
{
    if (error && error->code != CW_CORRUPT) {
        cw_code code = error->code == CW_FULL ? CW_FULL : CW_UNAVAILABLE;
        cw_rpc_answer(ticket, NULL, 0, &(cw_error){code, error->message});
        return;
    }
    /* A refusal may quote the request, and other clients reject text that is not UTF-8. */
    char *refusal = error ? cw_clean_text(error->message, strlen(error->message)) : NULL;
    if (refusal)
        log_refusal(cw_rpc_peer_of(ticket), refusal);
    Commwatch__V1__Ack ack = COMMWATCH__V1__ACK__INIT;
    ack.id = request_id;
    ack.refusal = refusal;
    ack.undefined_sources = undefined_sources->items;
    ack.n_undefined_sources = undefined_sources->count;
    cw_array bytes = {0};
    cw_message_append(&bytes, &ack.base);
    cw_rpc_answer(ticket, bytes.items, bytes.count, NULL);
    cw_array_free(&bytes);
    free(refusal);
}

static void submit_ingest(void *engine, cw_rpc_ticket *ticket, const void *request, size_t size)
{
    cw_engine_expect(engine, cw_rpc_calls_beside(ticket));
    cw_shards_submit(engine, ticket, request, size, acknowledge);
}

static cw_error *decode_query(cw_rpc_call *call, const void *request, size_t size,
                              cw_decoded_query *decoded)
{
    CW_TRY(cw_query_decode(request, size, decoded));
    decoded->query.has_asker_left = cw_rpc_has_client_left;
    decoded->query.asker = call;
    return NULL;
}

typedef struct {
    cw_sink sink;
    cw_rpc_call *call;
    size_t column_count;
    cw_array page;
} page_sink;

static cw_error *send_page(page_sink *pages, size_t smallest)
{
    size_t size = pages->page.count;
    if (size < smallest)
        return NULL;
    pages->page.count = 0;
    return cw_rpc_reply(pages->call, pages->page.items, size);
}

static cw_error *take_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    page_sink *pages = (page_sink *)sink;
    pages->column_count = count;
    cw_page_add_columns(&pages->page, columns, count);
    return NULL;
}

static cw_error *take_row(cw_sink *sink, const cw_value *cells)
{
    page_sink *pages = (page_sink *)sink;
    cw_page_add_row(&pages->page, cells, pages->column_count);
    return send_page(pages, PAGE_SIZE);
}

static cw_error *take_note(cw_sink *sink, const char *text)
{
    page_sink *pages = (page_sink *)sink;
    cw_page_add_note(&pages->page, text);
    return send_page(pages, PAGE_SIZE);
}

typedef cw_error *query_fn(cw_engine *engine, const cw_query *query, cw_sink *sink);

static cw_error *run_with(query_fn *ask, void *engine, cw_rpc_call *call, const void *request,
                          size_t size)
{
    cw_decoded_query decoded;
    CW_TRY(decode_query(call, request, size, &decoded));
    page_sink pages = {.sink = {take_columns, take_row, take_note}, .call = call};
    cw_error *error = ask(engine, &decoded.query, &pages.sink);
    if (!error)
        error = send_page(&pages, 1);
    cw_array_free(&pages.page);
    cw_decoded_query_free(&decoded);
    return error;
}

static cw_error *serve_run(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    return run_with(cw_shards_query, engine, call, request, size);
}

static cw_error *serve_own_run(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    return run_with(cw_shards_query_own, engine, call, request, size);
}

/* Frees the bytes. */
static cw_error *reply_with(cw_rpc_call *call, cw_array *bytes)
{
    cw_error *error = cw_rpc_reply(call, bytes->items, bytes->count);
    cw_array_free(bytes);
    return error;
}

static cw_error *send_block(void *call, const void *block, size_t size)
{
    Commwatch__V1__ExportPage page = COMMWATCH__V1__EXPORT_PAGE__INIT;
    page.block = (ProtobufCBinaryData){size, (uint8_t *)block};
    cw_array bytes = {0};
    cw_message_append(&bytes, &page.base);
    return reply_with(call, &bytes);
}

typedef cw_error *export_fn(cw_engine *engine, const cw_query *query, cw_block_fn *emit,
                            void *context);

static cw_error *export_with(export_fn *ask, void *engine, cw_rpc_call *call, const void *request,
                             size_t size)
{
    cw_decoded_query decoded;
    CW_TRY(decode_query(call, request, size, &decoded));
    cw_error *error = ask(engine, &decoded.query, send_block, call);
    cw_decoded_query_free(&decoded);
    return error;
}

static cw_error *serve_export(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    return export_with(cw_shards_export, engine, call, request, size);
}

static cw_error *serve_own_export(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    return export_with(cw_engine_export, engine, call, request, size);
}

static cw_error *serve_describe(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    (void)engine, (void)request, (void)size;
    cw_array bytes = {0};
    cw_views_encode(cw_views, &bytes);
    return reply_with(call, &bytes);
}

const cw_rpc_method cw_services[] = {
    {.path = "/commwatch.v1.Ingest/Stream", .needs = CW_RIGHT_INGEST, .submit = submit_ingest},
    {.path = CW_RUN_METHOD, .needs = CW_RIGHT_READ, .serve = serve_run},
    {.path = CW_EXPORT_METHOD, .needs = CW_RIGHT_READ, .serve = serve_export},
    {.path = CW_DESCRIBE_METHOD, .needs = CW_RIGHT_READ, .serve = serve_describe},
    {.path = CW_BACKUP_METHOD, .needs = CW_RIGHT_ADMIN, .serve = cw_serve_backup},
    {.path = CW_RESTORE_METHOD, .needs = CW_RIGHT_ADMIN, .serve = cw_serve_restore},
    {.path = CW_DELETE_METHOD, .needs = CW_RIGHT_ADMIN, .serve = cw_serve_delete},
    {.path = CW_BENCH_IMPORT_METHOD, .needs = CW_RIGHT_INGEST, .serve = cw_serve_bench_import},
    {.path = CW_BENCH_DESCRIBE_METHOD, .needs = CW_RIGHT_INGEST, .serve = cw_serve_bench_describe},
    {.path = CW_BENCH_DELETE_METHOD, .needs = CW_RIGHT_ADMIN, .serve = cw_serve_bench_delete},
    {.path = CW_SHARD_BENCH_METHOD,
     .needs = CW_RIGHT_ADMIN,
     .is_inner = true,
     .serve = cw_serve_bench_copy},
    {.path = CW_SHARD_RUN_METHOD, .needs = CW_RIGHT_READ, .is_inner = true, .serve = serve_own_run},
    {.path = CW_SHARD_EXPORT_METHOD,
     .needs = CW_RIGHT_READ,
     .is_inner = true,
     .serve = serve_own_export},
    {.path = CW_GREET_METHOD, .needs = CW_RIGHT_ADMIN, .submit = cw_shards_submit_greeting},
    {.path = CW_READ_METHOD, .needs = CW_RIGHT_ADMIN, .submit = cw_shards_submit_read},
    {0},
};
