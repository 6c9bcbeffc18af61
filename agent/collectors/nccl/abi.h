/* The binary interface of NCCL's and RCCL's profiler plugins, versions 4 and 5, as far as the
 * plugin reads it. An installed NCCL has no header for it. Later releases adapt their events to
 * these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {                      /* Bits of the activation mask, which are also the types of event. */
    CW_NCCL_GROUP = 1 << 0, /* One kernel launch, with the operations in it. */
    CW_NCCL_COLLECTIVE = 1 << 1,
    CW_NCCL_MESSAGE = 1 << 2,
    CW_NCCL_PROXY_OP = 1 << 3,
    CW_NCCL_PROXY_STEP = 1 << 4,
    CW_NCCL_CHANNEL = 1 << 6,
    CW_NCCL_GROUP_CALL = 1 << 8, /* The calls exist from version 5. */
    CW_NCCL_COLLECTIVE_CALL = 1 << 9,
    CW_NCCL_MESSAGE_CALL = 1 << 10,
};

enum { /* States. */
    CW_NCCL_SEND_ACCEPTED = 9,
    CW_NCCL_SEND_READY = 20,
    CW_NCCL_CHANNEL_STOPPED = 22,
};

enum { /* For the logger. */
    CW_NCCL_LOG_WARNING = 2,
    CW_NCCL_LOG_INFO = 3,
    CW_NCCL_LOG_INIT = 1,
};

typedef struct {
    uint64_t seq; /* Counts each function apart. */
    const char *function;
    const void *input, *output;
    size_t count;
    int root;
    const char *dtype;
    uint8_t channels, warps;
    const char *algorithm, *protocol;
} cw_nccl_collective;

typedef struct {
    const char *function;
    const void *buffer;
    const char *dtype;
    size_t count;
    int peer;
    uint8_t channels;
} cw_nccl_message;

typedef struct {
    int pid; /* Of the process whose operation it is. */
    uint8_t channel;
    int peer, steps, chunk_size, is_send;
} cw_nccl_proxy_op;

typedef struct {
    uint8_t channel;
    uint64_t stamp;
} cw_nccl_channel;

/* The flags are bytes, since loading a bool that is neither 0 nor 1 is undefined. */
typedef struct {
    const char *function;
    size_t count;
    const char *dtype;
    int root;
    const void *stream;
    uint8_t is_captured;
} cw_nccl_collective_call;

typedef struct {
    const char *function;
    size_t count;
    const char *dtype;
    const void *stream;
    uint8_t is_captured;
} cw_nccl_message_call;

/* Version 5 widens the type and appends a field, which is not needed, to two of the arms. */
typedef struct {
    union {
        uint8_t type_v4; /* What follows it may be garbage. */
        uint64_t type_v5;
    };
    const void *parent;
    int rank;
    union {
        cw_nccl_collective collective;
        cw_nccl_message message;
        cw_nccl_proxy_op proxy_op;
        cw_nccl_channel channel;
        cw_nccl_collective_call collective_call;
        cw_nccl_message_call message_call;
    };
} cw_nccl_event;

typedef void cw_nccl_logger(int level, unsigned long flags, const char *file, int line,
                            const char *format, ...);

/* Every function returns 0 for success. A state's argument is a size or a stamp, and may be NULL.
 */
typedef struct {
    const char *name;
    int (*init)(void **context, int *mask, const char *name, uint64_t id, int nodes, int size,
                int rank, cw_nccl_logger *log);
    int (*start)(void *context, void **handle, const cw_nccl_event *event);
    int (*stop)(void *handle);
    int (*change)(void *handle, int state, const uint64_t *argument);
    int (*finalize)(void *context);
} cw_nccl_plugin_v4;

typedef struct {
    const char *name;
    int (*init)(void **context, uint64_t id, int *mask, const char *name, int nodes, int size,
                int rank, cw_nccl_logger *log);
    int (*start)(void *context, void **handle, const cw_nccl_event *event);
    int (*stop)(void *handle);
    int (*change)(void *handle, int state, const uint64_t *argument);
    int (*finalize)(void *context);
} cw_nccl_plugin_v5;

extern const cw_nccl_plugin_v4 ncclProfiler_v4;
extern const cw_nccl_plugin_v5 ncclProfiler_v5;

#define CW_NCCL_AT(field, offset)                                                                  \
    _Static_assert(offsetof(cw_nccl_event, field) == (offset), #field " is not where NCCL puts "   \
                                                                      "it")

CW_NCCL_AT(parent, 8);
CW_NCCL_AT(rank, 16);
CW_NCCL_AT(collective.seq, 24);
CW_NCCL_AT(collective.function, 32);
CW_NCCL_AT(collective.count, 56);
CW_NCCL_AT(collective.root, 64);
CW_NCCL_AT(collective.dtype, 72);
CW_NCCL_AT(collective.channels, 80);
CW_NCCL_AT(collective.algorithm, 88);
CW_NCCL_AT(collective.protocol, 96);
CW_NCCL_AT(message.function, 24);
CW_NCCL_AT(message.dtype, 40);
CW_NCCL_AT(message.count, 48);
CW_NCCL_AT(message.peer, 56);
CW_NCCL_AT(message.channels, 60);
CW_NCCL_AT(proxy_op.pid, 24);
CW_NCCL_AT(proxy_op.peer, 32);
CW_NCCL_AT(proxy_op.is_send, 44);
CW_NCCL_AT(channel.channel, 24);
CW_NCCL_AT(channel.stamp, 32);
CW_NCCL_AT(collective_call.stream, 56);
CW_NCCL_AT(collective_call.is_captured, 64);
CW_NCCL_AT(message_call.stream, 48);
CW_NCCL_AT(message_call.is_captured, 56);
_Static_assert(sizeof(cw_nccl_event) == 104, "no more than version 4's descriptor may be read");
