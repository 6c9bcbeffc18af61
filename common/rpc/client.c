#include "common/rpc/client.h"

#include <grpc/support/alloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/rpc/address.h"
#include "common/rpc/security.h"
#include "common/signals.h"

#define ATTEND_EVERY_NS (50 * CW_MILLISECOND)

enum {
    CONNECT_TIMEOUT_MS = 5000,
    /* A row is never split, and one row may list every rank of a job. */
    MAX_REPLY_SIZE = 256 << 20,
};

typedef struct outgoing {
    STAILQ_ENTRY(outgoing) link;
    grpc_byte_buffer *message; /* NULL ends the sending. */
} outgoing;

struct cw_call {
    char *address;
    cw_endpoint endpoint;
    grpc_channel *channel;
    grpc_completion_queue *queue;
    grpc_call *call;

    /* Each is true while that operation is under way, and its address is the operation's tag. */
    bool greeting, awaiting_headers, awaiting_status, writing, reading;

    cw_proof proof;
    grpc_metadata authorization;
    bool connected;
    bool read_to_end;
    STAILQ_HEAD(, outgoing) outbox;
    grpc_byte_buffer *received;
    grpc_metadata_array headers, trailers;
    grpc_status_code status;
    grpc_slice details;
};

static cw_credentials own_credentials;

void cw_call_set_credentials(const cw_credentials *credentials)
{
    own_credentials = *credentials;
}

static grpc_channel *open_channel(const char *target, const cw_proof *proof)
{
    grpc_arg settings[] = {
        cw_grpc_setting(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
        /* A shared connection would bring gRPC's own back-off with it. */
        cw_grpc_setting(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        /* Despite its name, this is how long one attempt to connect may take. */
        cw_grpc_setting(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, CONNECT_TIMEOUT_MS),
        cw_grpc_setting(GRPC_ARG_ENABLE_RETRIES, 0),
        cw_grpc_setting(GRPC_ARG_ENABLE_CHANNELZ, 0),
        cw_grpc_setting(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1),
        cw_grpc_setting(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, MAX_REPLY_SIZE),
        cw_grpc_setting(GRPC_ARG_KEEPALIVE_TIME_MS, CW_CLIENT_PING_MS),
        cw_grpc_setting(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, CW_PING_TIMEOUT_MS),
        cw_grpc_setting(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
        {.type = GRPC_ARG_STRING, /* Last, to be left out. */
         .key = GRPC_SSL_TARGET_NAME_OVERRIDE_ARG,
         .value.string = (char *)own_credentials.server_name},
    };
    size_t count = CW_COUNT(settings) - !(proof->uses_tls && own_credentials.server_name);
    grpc_channel_credentials *credentials = cw_grpc_channel_credentials(proof);
    grpc_channel *channel =
        grpc_channel_create(target, credentials, &(grpc_channel_args){count, settings});
    grpc_channel_credentials_release(credentials);
    return channel;
}

static cw_endpoint endpoint_of(const char *address)
{
    const char *path = cw_address_path(address);
    if (path)
        return cw_endpoint_of_path(path);
    return (cw_endpoint){cw_format("dns:///%s%s", *address == ':' ? "127.0.0.1" : "", address), -1};
}

static void start(cw_call *call, bool *operation, grpc_op op)
{
    *operation = true;
    cw_grpc_start(call->call, &op, 1, operation);
}

static void greet(cw_call *call)
{
    grpc_op op = {.op = GRPC_OP_SEND_INITIAL_METADATA};
    if (call->proof.authorization) {
        call->authorization.key = grpc_slice_from_static_string(CW_AUTHORIZATION_HEADER);
        call->authorization.value = grpc_slice_from_copied_string(call->proof.authorization);
        op.data.send_initial_metadata.count = 1;
        op.data.send_initial_metadata.metadata = &call->authorization;
    }
    start(call, &call->greeting, op);
}

static cw_error *read_proof(const char *address, cw_proof *proof)
{
    *proof = (cw_proof){0};
    if (cw_address_path(address))
        return NULL;
    cw_error *error = cw_credentials_read(&own_credentials, cw_address_is_local(address), proof);
    if (error)
        cw_proof_free(proof);
    return error;
}

cw_error *cw_call_open(const char *address, const char *method, int64_t deadline_ns, cw_call **call)
{
    CW_TRY(cw_address_check(address));
    cw_proof proof;
    CW_TRY(read_proof(address, &proof));
    cw_grpc_init();
    cw_call *c = *call = cw_alloc(sizeof *c);
    STAILQ_INIT(&c->outbox);
    c->address = cw_strdup(address);
    c->endpoint = endpoint_of(address);
    c->proof = proof;
    c->details = c->authorization.value = grpc_empty_slice();

    sigset_t mask = cw_signals_block();
    c->channel = open_channel(c->endpoint.target, &proof);
    c->queue = grpc_completion_queue_create_for_next(NULL);
    grpc_slice path = grpc_slice_from_copied_string(method);
    c->call = grpc_channel_create_call(c->channel, NULL, 0, c->queue, path, NULL,
                                       cw_grpc_time(deadline_ns), NULL);
    grpc_slice_unref(path);
    greet(c);
    start(c, &c->awaiting_headers,
          (grpc_op){.op = GRPC_OP_RECV_INITIAL_METADATA,
                    .data.recv_initial_metadata = {&c->headers}});
    start(c, &c->awaiting_status,
          (grpc_op){.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
                    .data.recv_status_on_client = {&c->trailers, &c->status, &c->details, NULL}});
    cw_signals_restore(&mask);
    return NULL;
}

/* gRPC takes one message at a time. */
static void write_next(cw_call *call)
{
    outgoing *next = STAILQ_FIRST(&call->outbox);
    if (!next || call->writing)
        return;
    grpc_op op = {.op = next->message ? GRPC_OP_SEND_MESSAGE : GRPC_OP_SEND_CLOSE_FROM_CLIENT};
    op.data.send_message.send_message = next->message;
    start(call, &call->writing, op);
}

static void enqueue(cw_call *call, grpc_byte_buffer *message)
{
    outgoing *item = cw_alloc(sizeof *item);
    item->message = message;
    STAILQ_INSERT_TAIL(&call->outbox, item, link);
    write_next(call);
}

static void dequeue(cw_call *call)
{
    outgoing *item = STAILQ_FIRST(&call->outbox);
    STAILQ_REMOVE_HEAD(&call->outbox, link);
    grpc_byte_buffer_destroy(item->message);
    free(item);
}

void cw_call_send(cw_call *call, const void *message, size_t size)
{
    enqueue(call, cw_grpc_buffer(message, size));
}

void cw_call_end_sending(cw_call *call)
{
    enqueue(call, NULL);
}

static const grpc_slice *find_release(const grpc_metadata_array *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (grpc_slice_str_cmp(headers->metadata[i].key, CW_VERSION_HEADER) == 0)
            return &headers->metadata[i].value;
    }
    return NULL;
}

void cw_call_server_release(const cw_call *call, char *text, size_t size)
{
    const grpc_slice *release = call->connected ? find_release(&call->headers) : NULL;
    if (release)
        snprintf(text, size, "%.*s", (int)GRPC_SLICE_LENGTH(*release),
                 (const char *)GRPC_SLICE_START_PTR(*release));
}

/* Gives CW_CALL_WAITING if the caller need not hear of it. */
static cw_call_event complete(cw_call *call, bool *operation, cw_array *message)
{
    *operation = false;
    if (operation == &call->writing) {
        dequeue(call);
        write_next(call);
    } else if (operation == &call->awaiting_headers) {
        call->connected = find_release(&call->headers) != NULL;
        return call->connected ? CW_CALL_CONNECTED : CW_CALL_WAITING;
    } else if (operation == &call->reading && call->received) {
        cw_grpc_take_buffer(call->received, message);
        call->received = NULL;
        return CW_CALL_MESSAGE;
    } else if (operation == &call->reading) {
        call->read_to_end = true;
    }
    return CW_CALL_WAITING;
}

cw_call_event cw_call_next(cw_call *call, int64_t until_ns, cw_array *message)
{
    while (call->awaiting_status || !call->read_to_end) {
        /* Reading only on demand is what makes a slow caller hold the server back. */
        if (!call->awaiting_headers && !call->reading && !call->read_to_end)
            start(call, &call->reading,
                  (grpc_op){.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&call->received}});
        grpc_event done = grpc_completion_queue_next(call->queue, cw_grpc_time(until_ns), NULL);
        if (done.type != GRPC_OP_COMPLETE)
            return CW_CALL_WAITING;
        cw_call_event event = complete(call, done.tag, message);
        if (event != CW_CALL_WAITING)
            return event;
    }
    return CW_CALL_ENDED;
}

typedef struct {
    const char *text;
    const char *flag; /* With which the text ends, or NULL. */
} cause;

/* gRPC strings its causes together, and the last is the one that a person can act on. */
static cause root_cause(const char *details, bool uses_tls)
{
    if (strstr(details, "is not in peer certificate"))
        return (cause){"its certificate is for another name; see", "tls-server-name"};
    if (strstr(details, "CERTIFICATE_VERIFY_FAILED") || strstr(details, "verify failed"))
        return (cause){
            "its certificate has expired, or is not from an authority that we trust; see",
            "tls-ca"};
    if (uses_tls && (strstr(details, "andshake") || strstr(details, "Socket closed")))
        return (cause){.text = "the TLS handshake failed; does it serve TLS?"};
    if (strstr(details, "Socket closed") || strstr(details, "reset by peer"))
        return (cause){"it closed the connection; if it serves TLS, give", "tls-ca"};
    if (strstr(details, "DNS resolution failed"))
        return (cause){.text = "the host name is not known"};
    if (strstr(details, "before receiving SETTINGS") || strstr(details, "http1.x"))
        return (cause){.text = "no gRPC server answers there"};
    for (const char *colon; (colon = strstr(details, ": "));)
        details = colon + 2;
    return (cause){.text = details};
}

static const char *flag_prefix(void)
{
    return own_credentials.flag_prefix ? own_credentials.flag_prefix : "";
}

static cw_error *unreachable(const cw_call *call, const char *details)
{
    cause why = root_cause(details, call->proof.uses_tls);
    if (!why.flag)
        return cw_error_new(CW_UNAVAILABLE, "cannot reach %s: %s", call->address, why.text);
    return cw_error_new(CW_UNAVAILABLE, "cannot reach %s: %s --%s%s", call->address, why.text,
                        flag_prefix(), why.flag);
}

static cw_error *refused(const cw_call *call, const char *details)
{
    if (call->proof.authorization || call->proof.texts.cert)
        return cw_error_new(CW_DENIED, "%s refused: %s", call->address, details);
    return cw_error_new(CW_DENIED, "%s refused: %s; give --%stoken-file or --%stls-cert",
                        call->address, details, flag_prefix(), flag_prefix());
}

static cw_error *explain(const cw_call *call, const char *details)
{
    cw_code code = cw_grpc_code_of(call->status);
    if (code == CW_TIMED_OUT && strcmp(details, "Deadline Exceeded") == 0) /* gRPC's own words. */
        return cw_error_new(CW_UNAVAILABLE, "%s did not answer in time", call->address);
    if (call->status == GRPC_STATUS_UNIMPLEMENTED)
        return cw_error_new(code, "%s does not offer this service: is it a commwatch aggregator?",
                            call->address);
    if (code == CW_DENIED)
        return refused(call, details);
    if (!call->connected && code == CW_UNAVAILABLE)
        return unreachable(call, details);
    if (code == CW_UNAVAILABLE)
        return cw_error_new(code, "lost %s: %s", call->address, details);
    if (call->connected && cw_grpc_status_of(&(cw_error){.code = code}) == call->status)
        return cw_error_new(code, "%s", details);
    return cw_error_new(code, "%s: %s", call->address, details);
}

cw_error *cw_call_status(const cw_call *call)
{
    if (call->status == GRPC_STATUS_OK)
        return NULL;
    char *details = grpc_slice_to_c_string(call->details);
    cw_error *error = explain(call, details);
    gpr_free(details);
    return error;
}

void cw_call_close(cw_call *call)
{
    if (!call)
        return;
    grpc_call_cancel(call->call, NULL);
    grpc_completion_queue_shutdown(call->queue);
    while (grpc_completion_queue_next(call->queue, cw_grpc_time(CW_NO_DEADLINE), NULL).type !=
           GRPC_QUEUE_SHUTDOWN)
        continue;
    while (!STAILQ_EMPTY(&call->outbox))
        dequeue(call);
    grpc_byte_buffer_destroy(call->received);
    grpc_slice_unref(call->details);
    grpc_slice_unref(call->authorization.value);
    cw_proof_free(&call->proof);
    grpc_metadata_array_destroy(&call->headers);
    grpc_metadata_array_destroy(&call->trailers);
    grpc_call_unref(call->call);
    grpc_channel_destroy(call->channel);
    grpc_completion_queue_destroy(call->queue);
    cw_endpoint_close(&call->endpoint);
    free(call->address);
    free(call);
}

cw_error *cw_call_run(const char *address, const char *method, int64_t deadline_ns,
                      const cw_array *request, cw_reply_fn *take, void *context)
{
    cw_call *call;
    CW_TRY(cw_call_open(address, method, deadline_ns, &call));
    return cw_call_complete(call, request, take, context, NULL);
}

cw_error *cw_call_complete(cw_call *call, const cw_array *request, cw_reply_fn *take, void *context,
                           const cw_attendant *attendant)
{
    cw_call_send(call, request->items, request->count);
    cw_call_end_sending(call);

    cw_array reply = {0};
    cw_error *error = NULL;
    for (cw_call_event event = CW_CALL_WAITING; !error && event != CW_CALL_ENDED;) {
        int64_t until_ns = attendant ? cw_monotonic_ns() + ATTEND_EVERY_NS : CW_NO_DEADLINE;
        event = cw_call_next(call, until_ns, &reply);
        if (event == CW_CALL_MESSAGE)
            error = take(context, reply.items, reply.count);
        else if (event == CW_CALL_ENDED)
            error = cw_call_status(call);
        else if (attendant)
            error = attendant->attend(attendant->context);
    }
    cw_array_free(&reply);
    cw_call_close(call);
    return error;
}
