/* The way to the data: an aggregator elsewhere, or a local store.
 *
 * One process at a time owns a local store and serves the others, its guests, on a Unix socket.
 * The owner may be another command that ends at any moment, so a guest whose call breaks off tries
 * to become the owner and calls again. One thread at a time may use a connection. */
#pragma once

#include <stdio.h>

#include "aggregator/server/server.h"
#include "cli/arguments.h"

typedef struct {
    char *address; /* Of the aggregator, or of the local store's socket. */
    char *servers; /* All that --server names, of which that is one; NULL for a local store. */
    char *data;    /* The local store's folder; NULL for an aggregator. */
    char *flags;   /* What names this place on a command line, after a space, or "". */
    int64_t hang_after_ns; /* For a store that we own. */
    cw_server *server;     /* While we own the store. */
} cw_connection;

/* Both only choose the place. The connection must be closed even after an error. */
CW_MUST_USE cw_error *cw_connection_init(cw_connection *connection,
                                         const cw_invocation *invocation);
void cw_connection_init_local(cw_connection *connection, const char *data);

/* Where --server is a list, turns to an address that answers now. */
void cw_connection_choose(cw_connection *connection);

/* For what sends records, and so finds each job's shard itself. */
const char *cw_connection_destination(const cw_connection *connection);

/* Opens a local store, creating it if need be, unless it has an owner. Being a guest is no error.
 * `connection` is a cw_connection, so that this can be a before_reconnect callback. */
CW_MUST_USE cw_error *cw_connection_claim(void *connection);

/* Lets go of a store that we own. */
void cw_connection_release(cw_connection *connection);

/* One try at a request, by cw_connection_query() or cw_connection_export(). */
typedef cw_error *cw_request_fn(cw_connection *connection, FILE *out, void *context);

/* Tries the request until it gets an answer. What a broken try wrote never reaches `out`, which
 * may be NULL for a request that writes nothing. */
CW_MUST_USE cw_error *cw_connection_ask(cw_connection *connection, cw_request_fn *request,
                                        FILE *out, void *context);

CW_MUST_USE cw_error *cw_connection_query(cw_connection *connection, const cw_query *query,
                                          cw_sink *sink);
CW_MUST_USE cw_error *cw_connection_export(cw_connection *connection, const cw_query *query,
                                           cw_block_fn *emit, void *context);

/* For commands that only read, and so must create nothing. CW_NOT_FOUND if the local folder has no
 * store yet, and another error if it never could. */
CW_MUST_USE cw_error *cw_connection_require_store(const cw_connection *connection);

/* The command line that shows `view` of `job` from this place. The caller frees it. */
char *cw_connection_command(const cw_connection *connection, const char *view, const char *job);

void cw_connection_close(cw_connection *connection);
