/* A whole aggregator: the engine behind gRPC and HTTP. Its threads take no signals. */
#pragma once

#include "aggregator/engine.h"
#include "aggregator/shards/settings.h"
#include "common/access/gate.h"

typedef struct cw_server cw_server;

typedef struct {
    const char *data;   /* The store's folder. gRPC is always served on a Unix socket in it. */
    const char *listen; /* HOST:PORT for gRPC as well, or NULL. Port 0 picks a free one. */
    const char *http;   /* HOST:PORT for HTTP, or NULL. */
    bool http_optional; /* If that address cannot be had, warn and go on without HTTP. */
    cw_engine_options engine;
    cw_gate_options gate;            /* For both addresses. */
    const cw_shard_settings *shards; /* NULL opens any store as it is, for a command. */
} cw_server_options;

/* The error is CW_UNAVAILABLE if, and only if, another process has the store open. That process
 * may need a moment more before it answers on the socket. */
CW_MUST_USE cw_error *cw_server_start(const cw_server_options *options, cw_server **server);

/* Ends ingest streams, whose clients will retry, gives running queries a few seconds, and closes
 * the store. Accepts NULL. */
void cw_server_stop(cw_server *server);

/* For queries from the same process. Borrowed; they must be over before cw_server_stop(). */
cw_engine *cw_server_engine(const cw_server *server);

/* Where it listens, with the real port; NULL if it does not. Borrowed. */
const char *cw_server_grpc_address(const cw_server *server);
const char *cw_server_http_address(const cw_server *server);

/* The address of whichever process has the store in `data` open, good for every client in this
 * project however long the path is. The caller frees it. */
char *cw_server_socket_address(const char *data);
