/* What the client and the server share: starting gRPC, and translating to and from its types. */
#pragma once

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <stdbool.h>

#include "common/array.h"
#include "common/error.h"

/* The server puts this in the headers of every call, at once. It tells a client that the call was
 * taken, and so an aggregator that went away from one that was never there. */
#define CW_VERSION_HEADER "commwatch-version"

#define CW_HEALTH_CHECK_METHOD "/grpc.health.v1.Health/Check"
#define CW_HEALTH_WATCH_METHOD "/grpc.health.v1.Health/Watch"

/* Pings find a peer that vanished without closing its connection. */
enum {
    CW_CLIENT_PING_MS = 10000,
    CW_SERVER_PING_MS = 60000,
    CW_PING_TIMEOUT_MS = 20000,
    CW_MAX_REQUEST_SIZE = 4 << 20,
};

/* Starts gRPC, once and for the life of the process. */
void cw_grpc_init(void);

static inline grpc_arg cw_grpc_setting(const char *key, int value)
{
    return (grpc_arg){.type = GRPC_ARG_INTEGER, .key = (char *)key, .value.integer = value};
}

/* From the monotonic clock. INT64_MAX is never. */
gpr_timespec cw_grpc_time(int64_t ns);

/* The caller destroys the buffer. */
grpc_byte_buffer *cw_grpc_buffer(const void *data, size_t size);

/* Replaces `bytes` with the content of `buffer`, and destroys that. */
void cw_grpc_take_buffer(grpc_byte_buffer *buffer, cw_array *bytes);

/* Starts operations that complete together as `tag`. */
void cw_grpc_start(grpc_call *call, const grpc_op *ops, size_t count, void *tag);

grpc_status_code cw_grpc_status_of(const cw_error *error);
cw_code cw_grpc_code_of(grpc_status_code status);

/* An address in gRPC's own spelling, good until it is closed. */
typedef struct {
    char *target;
    int folder; /* The way to a socket whose path is too long for sun_path, else -1. */
} cw_endpoint;

cw_endpoint cw_endpoint_of_path(const char *path);
void cw_endpoint_close(cw_endpoint *endpoint);
