#include "aggregator/server/client.h"

#include "aggregator/server/messages.h"
#include "aggregator/views/paging.h"
#include "common/clock.h"

#define GRACE_NS CW_SECOND

typedef struct {
    cw_block_fn *emit;
    void *context;
} block_taker;

/* The server keeps to a query's timeout, and pings find one that is gone. The call's own deadline
 * is for one that is neither gone nor working. */
static cw_error *ask(const char *address, const char *method, const cw_query *query,
                     cw_reply_fn *take, void *context, const cw_attendant *attendant)
{
    int64_t deadline_ns = CW_NO_DEADLINE;
    CW_TRY(cw_query_read_timeout(query, &deadline_ns));
    cw_call *call;
    CW_TRY(cw_call_open(address, method, cw_min(deadline_ns, CW_NO_DEADLINE - GRACE_NS) + GRACE_NS,
                        &call));
    cw_array request = {0};
    cw_query_encode(query, &request);
    cw_error *error = cw_call_complete(call, &request, take, context, attendant);
    cw_array_free(&request);
    if (error && error->code == CW_UNAVAILABLE && cw_monotonic_ns() >= deadline_ns)
        error->code = CW_TIMED_OUT;
    return error;
}

static cw_error *take_page(void *context, const void *reply, size_t size)
{
    return cw_page_reader_feed(context, reply, size);
}

cw_error *cw_client_query(const char *address, const cw_query *query, cw_sink *sink)
{
    return cw_client_query_attended(address, query, sink, NULL);
}

static cw_error *run(const char *address, const char *method, const cw_query *query, cw_sink *sink,
                     const cw_attendant *attendant)
{
    cw_page_reader reader = {.sink = sink};
    cw_error *error = ask(address, method, query, take_page, &reader, attendant);
    if (!error && !reader.first)
        error = cw_error_new(CW_CORRUPT, "%s gave an answer without columns", address);
    cw_page_reader_free(&reader);
    return error;
}

cw_error *cw_client_query_attended(const char *address, const cw_query *query, cw_sink *sink,
                                   const cw_attendant *attendant)
{
    return run(address, CW_RUN_METHOD, query, sink, attendant);
}

cw_error *cw_client_query_shard(const char *address, const cw_query *query, cw_sink *sink,
                                const cw_attendant *attendant)
{
    return run(address, CW_SHARD_RUN_METHOD, query, sink, attendant);
}

static cw_error *take_block(void *context, const void *reply, size_t size)
{
    const block_taker *taker = context;
    Commwatch__V1__ExportPage *page = commwatch__v1__export_page__unpack(NULL, size, reply);
    if (!page)
        return cw_error_new(CW_CORRUPT, "the export has a page that does not decode");
    cw_error *error = taker->emit(taker->context, page->block.data, page->block.len);
    commwatch__v1__export_page__free_unpacked(page, NULL);
    return error;
}

cw_error *cw_client_export(const char *address, const cw_query *query, cw_block_fn *emit,
                           void *context)
{
    return ask(address, CW_EXPORT_METHOD, query, take_block, &(block_taker){emit, context}, NULL);
}

cw_error *cw_client_export_shard(const char *address, const cw_query *query, cw_block_fn *emit,
                                 void *context, const cw_attendant *attendant)
{
    return ask(address, CW_SHARD_EXPORT_METHOD, query, take_block, &(block_taker){emit, context},
               attendant);
}
