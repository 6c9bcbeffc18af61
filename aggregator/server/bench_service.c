#include "aggregator/server/bench_service.h"

#include "aggregator/server/messages.h"
#include "aggregator/shards/benchmarks.h"
#include "aggregator/shards/shards.h"
#include "proto/varint.h"

enum {
    LENGTH_DELIMITED = 2 /* The wire type of a field that holds a message. */
};

typedef cw_error *change_fn(cw_engine *engine, const Commwatch__V1__BenchChange *change,
                            cw_bench_outcome *outcome);

static cw_error *serve_with(change_fn *carry_out, void *engine, cw_rpc_call *call,
                            const void *request, size_t size)
{
    Commwatch__V1__BenchChange *change = commwatch__v1__bench_change__unpack(NULL, size, request);
    if (!change)
        return cw_error_new(CW_USAGE, "the request is not the message that this method takes");
    cw_bench_outcome outcome = {0};
    cw_error *error = carry_out(engine, change, &outcome);
    if (!error) {
        Commwatch__V1__BenchResponse response = COMMWATCH__V1__BENCH_RESPONSE__INIT;
        response.change = outcome.change;
        response.warnings = outcome.warnings.items;
        response.n_warnings = outcome.warnings.count;
        cw_array bytes = {0};
        cw_message_append(&bytes, &response.base);
        error = cw_rpc_reply(call, bytes.items, bytes.count);
        cw_array_free(&bytes);
    }
    cw_bench_outcome_free(&outcome);
    commwatch__v1__bench_change__free_unpacked(change, NULL);
    return error;
}

/* Wraps the request as that field of a BenchChange. */
static cw_error *serve_as(Commwatch__V1__BenchChange__KindCase field, void *engine,
                          cw_rpc_call *call, const void *request, size_t size)
{
    cw_array change = {0};
    cw_put_varint(&change, (uint64_t)field << 3 | LENGTH_DELIMITED);
    cw_put_bytes(&change, request, size);
    cw_error *error = serve_with(cw_shards_bench_change, engine, call, change.items, change.count);
    cw_array_free(&change);
    return error;
}

cw_error *cw_serve_bench_import(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    return serve_as(COMMWATCH__V1__BENCH_CHANGE__KIND_IMPORT_REQUEST, engine, call, request, size);
}

cw_error *cw_serve_bench_describe(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    return serve_as(COMMWATCH__V1__BENCH_CHANGE__KIND_DESCRIBE_REQUEST, engine, call, request,
                    size);
}

cw_error *cw_serve_bench_delete(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    return serve_as(COMMWATCH__V1__BENCH_CHANGE__KIND_DELETE_REQUEST, engine, call, request, size);
}

cw_error *cw_serve_bench_copy(void *engine, cw_rpc_call *call, const void *request, size_t size)
{
    return serve_with(cw_own_bench_change, engine, call, request, size);
}
