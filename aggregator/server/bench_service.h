/* The methods of proto/bench.proto. Their context is the engine. */
#pragma once

#include "common/rpc/server.h"

cw_error *cw_serve_bench_import(void *engine, cw_rpc_call *call, const void *request, size_t size);
cw_error *cw_serve_bench_describe(void *engine, cw_rpc_call *call, const void *request,
                                  size_t size);
cw_error *cw_serve_bench_delete(void *engine, cw_rpc_call *call, const void *request, size_t size);
cw_error *cw_serve_bench_copy(void *engine, cw_rpc_call *call, const void *request, size_t size);
