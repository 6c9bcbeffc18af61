/* The life of one call on the server:
 *
 *   accept -> greet -> read -> a worker serves it, writing replies   -> finish
 *                      read -> submit -> answer -> write, and so on  -> finish
 *
 * `watch` runs beside the others and completes when the call is over for the client. */
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/rpc/server_state.h"
#include "common/version.h"

enum {
    /* Charged on top of a request's size, so that a flood of empty ones is bounded too. */
    TICKET_OVERHEAD = 1024,
    /* What a starved stream is expected to take when it reads again. */
    TYPICAL_REQUEST_SIZE = 1 << 20,
    /* Clients refuse trailers past 8 KiB, and escaping may triple the text. */
    MAX_DETAILS_SIZE = 2000,
};

struct cw_rpc_ticket {
    STAILQ_ENTRY(cw_rpc_ticket) link;
    cw_rpc_call *call;
    size_t charge, calls_beside;
    grpc_byte_buffer *reply; /* Once answered, it has one of these two. */
    cw_error *error;
};

static void start(cw_rpc_operation *operation, grpc_op op)
{
    operation->busy = true;
    cw_grpc_start(operation->call->call, &op, 1, operation);
}

/* Takes over `error`. The first outcome stands. */
static void decide(cw_rpc_call *call, cw_error *error)
{
    if (call->decided)
        cw_error_free(error);
    else
        call->error = error;
    call->decided = true;
    pthread_cond_signal(&call->writable);
}

static cw_error *stopping(void)
{
    return cw_error_new(CW_UNAVAILABLE, "the server is stopping");
}

static void write_reply(cw_rpc_call *call, grpc_byte_buffer *reply)
{
    call->sent = reply;
    start(&call->write, (grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {reply}});
}

static void write_status(cw_rpc_call *call)
{
    const char *message = call->error ? call->error->message : "";
    size_t size = strnlen(message, MAX_DETAILS_SIZE);
    while (size && (message[size] & 0xc0) == 0x80) /* Never cut a character in two. */
        size--;
    grpc_slice details = grpc_slice_from_copied_buffer(message, size);
    grpc_op op = {.op = GRPC_OP_SEND_STATUS_FROM_SERVER};
    op.data.send_status_from_server.status =
        call->refusal ? call->refusal : cw_grpc_status_of(call->error);
    op.data.send_status_from_server.status_details = &details;
    call->status_sent = true;
    start(&call->finish, op);
    grpc_slice_unref(details);
}

static void settle_tickets(cw_rpc_call *call)
{
    cw_rpc_ticket *ticket;
    while (!call->write.busy && (ticket = STAILQ_FIRST(&call->tickets)) &&
           (ticket->reply || ticket->error)) {
        STAILQ_REMOVE_HEAD(&call->tickets, link);
        call->charge -= ticket->charge;
        if (ticket->error)
            decide(call, ticket->error);
        else if (call->decided)
            grpc_byte_buffer_destroy(ticket->reply);
        else
            write_reply(call, ticket->reply);
        free(ticket);
    }
}

static void set_starved(cw_rpc_call *call, bool starved)
{
    if (starved && !call->starved)
        TAILQ_INSERT_TAIL(&call->server->starved, call, in_line);
    else if (!starved && call->starved)
        TAILQ_REMOVE(&call->server->starved, call, in_line);
    call->starved = starved;
}

static void start_reading(cw_rpc_call *call)
{
    start(&call->read,
          (grpc_op){.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&call->received}});
}

static void read_if_possible(cw_rpc_call *call)
{
    const cw_rpc_server *server = call->server;
    bool wanted = !call->decided && !call->read.busy && !call->read_to_end && !server->draining &&
                  call->charge < server->options.stream_budget;
    set_starved(call, wanted && call->charge && server->charge >= server->options.total_budget);
    if (wanted && !call->starved)
        start_reading(call);
}

static void free_call(cw_rpc_call *call)
{
    if (call->call)
        grpc_call_unref(call->call);
    grpc_call_details_destroy(&call->details);
    grpc_metadata_array_destroy(&call->headers);
    cw_caller_free(&call->caller);
    grpc_byte_buffer_destroy(call->received);
    pthread_cond_destroy(&call->writable);
    cw_error_free(call->error);
    free(call);
}

void cw_rpc_call_advance(cw_rpc_call *call)
{
    cw_rpc_server *server = call->server;
    settle_tickets(call);
    grpc_byte_buffer *health =
        call->health.is_open && !call->write.busy ? cw_rpc_health_next(call) : NULL;
    if (health)
        write_reply(call, health);
    bool owes_nothing = !call->serving && STAILQ_EMPTY(&call->tickets);
    if (owes_nothing && (call->read_to_end || server->draining))
        decide(call, call->read_to_end ? NULL : stopping());
    read_if_possible(call);
    if (call->decided && !call->status_sent && !call->write.busy)
        write_status(call);

    if (owes_nothing && !call->greet.busy && !call->watch.busy && !call->read.busy &&
        !call->write.busy && !call->finish.busy) {
        TAILQ_REMOVE(&server->calls, call, in_server);
        server->call_count--;
        pthread_cond_broadcast(&server->settled);
        free_call(call);
    }
}

void cw_rpc_call_expect(cw_rpc_server *server)
{
    cw_rpc_call *call = cw_alloc(sizeof *call);
    call->server = server;
    call->accept = call->greet = call->watch = call->read = call->write = call->finish =
        (cw_rpc_operation){.call = call};
    STAILQ_INIT(&call->tickets);
    pthread_cond_init(&call->writable, NULL);
    grpc_call_details_init(&call->details);
    grpc_server_request_call(server->server, &call->call, &call->details, &call->headers,
                             server->queue, server->queue, &call->accept);
}

/* Takes over `error`. */
static void refuse(cw_rpc_call *call, grpc_status_code status, cw_error *error)
{
    call->refusal = status;
    decide(call, error);
}

/* False if it is refused now. */
static bool judge(cw_rpc_call *call)
{
    if (call->decided || !call->is_gated)
        return true;
    bool is_known;
    cw_error *error =
        cw_gate_admit(call->server->options.gate, &call->caller, call->method->needs, &is_known);
    if (error)
        refuse(call, is_known ? GRPC_STATUS_PERMISSION_DENIED : GRPC_STATUS_UNAUTHENTICATED, error);
    return !error;
}

void cw_rpc_call_judge_again(cw_rpc_call *call)
{
    if (!judge(call))
        cw_rpc_call_advance(call);
}

static void accepted(cw_rpc_call *call)
{
    cw_rpc_server *server = call->server;
    TAILQ_INSERT_TAIL(&server->calls, call, in_server);
    server->call_count++;
    if (!server->draining)
        cw_rpc_call_expect(server);
    call->method = cw_rpc_health_method(server, call->details.method);
    for (const cw_rpc_method *method = server->options.methods; method->path; method++) {
        if (grpc_slice_str_cmp(call->details.method, method->path) == 0)
            call->method = method;
    }
    if (!call->method)
        refuse(call, GRPC_STATUS_UNIMPLEMENTED, cw_error_new(CW_USAGE, "no such method"));
    else if (call->method->needs == CW_RIGHT_UNSTATED)
        decide(call, cw_error_new(CW_FAILED, "the method does not state which right it needs"));
    else if (server->options.max_calls && server->call_count > server->options.max_calls)
        decide(call, cw_error_new(CW_UNAVAILABLE, "the server has its limit of %zu open calls",
                                  server->options.max_calls));
    call->is_gated = cw_grpc_caller_of(call->call, &call->headers, &call->caller);
    bool is_taken = judge(call);

    grpc_metadata version = {.key = grpc_slice_from_static_string(CW_VERSION_HEADER),
                             .value = grpc_slice_from_static_string(CW_VERSION)};
    start(&call->greet,
          (grpc_op){.op = GRPC_OP_SEND_INITIAL_METADATA,
                    .data.send_initial_metadata = {.count = is_taken, .metadata = &version}});
    start(&call->watch, (grpc_op){.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                                  .data.recv_close_on_server = {&call->cancelled}});
}

static void wait_for_worker(cw_rpc_call *call)
{
    cw_rpc_server *server = call->server;
    cw_rpc_pool *pool =
        &server->pools[call->method->is_inner && server->options.inner_worker_count];
    call->read_to_end = true;
    if (!call->received) {
        decide(call, cw_error_new(CW_USAGE, "the call has no request"));
    } else if (pool->waiting_count >= server->options.max_waiting_calls) {
        decide(call, cw_error_new(CW_UNAVAILABLE, "the server has too many calls waiting"));
    } else {
        call->serving = true;
        pool->waiting_count++;
        TAILQ_INSERT_TAIL(&pool->waiting, call, in_line);
        cw_rpc_pool_wake(pool);
    }
}

static void submit(cw_rpc_call *call)
{
    cw_rpc_server *server = call->server;
    grpc_byte_buffer *request = call->received;
    call->received = NULL;
    cw_rpc_ticket *ticket = cw_alloc(sizeof *ticket);
    ticket->call = call;
    ticket->calls_beside = server->call_count;
    ticket->charge = grpc_byte_buffer_length(request) + TICKET_OVERHEAD;
    call->charge += ticket->charge;
    server->charge += ticket->charge;
    STAILQ_INSERT_TAIL(&call->tickets, ticket, link);

    pthread_mutex_unlock(&server->lock);
    cw_grpc_take_buffer(request, &server->request);
    call->method->submit(server->options.context, ticket, server->request.items,
                         server->request.count);
    pthread_mutex_lock(&server->lock);
}

static void begin_health(cw_rpc_call *call)
{
    cw_array request = {0};
    if (call->received)
        cw_grpc_take_buffer(call->received, &request);
    call->received = NULL;
    call->read_to_end = true;
    cw_error *error = cw_rpc_health_begin(call, &request);
    if (error)
        decide(call, error);
    cw_array_free(&request);
}

static void request_arrived(cw_rpc_call *call)
{
    if (call->serving) /* Its worker has asked for it. */
        pthread_cond_signal(&call->writable);
    else if (call->method->serve)
        wait_for_worker(call);
    else if (!call->method->submit)
        begin_health(call);
    else if (call->received)
        submit(call);
    else
        call->read_to_end = true;
}

void cw_rpc_call_complete(cw_rpc_operation *operation, bool succeeded)
{
    cw_rpc_call *call = operation->call;
    if (operation == &call->accept && !succeeded) {
        free_call(call);
        return;
    }
    if (operation == &call->accept) {
        accepted(call);
    } else if (operation == &call->read && !call->decided) {
        request_arrived(call);
    } else if (operation == &call->write) {
        grpc_byte_buffer_destroy(call->sent);
        pthread_cond_signal(&call->writable);
    } else if (operation == &call->watch) {
        decide(call, cw_error_new(CW_UNAVAILABLE, "the client has gone"));
    }
    /* Only now, since a busy read is what keeps the call alive while submit() has no lock. */
    operation->busy = false;
    cw_rpc_call_advance(call);
}

void cw_rpc_call_serve(cw_rpc_call *call)
{
    cw_rpc_server *server = call->server;
    if (!call->decided) {
        grpc_byte_buffer *received = call->received;
        call->received = NULL;
        pthread_mutex_unlock(&server->lock);
        cw_array request = {0};
        cw_grpc_take_buffer(received, &request);
        cw_error *error =
            call->method->serve(server->options.context, call, request.items, request.count);
        cw_array_free(&request);
        pthread_mutex_lock(&server->lock);
        decide(call, error);
    }
    call->serving = false;
    cw_rpc_call_advance(call);
}

/* On the call's worker, with the lock. */
static void await_client(cw_rpc_call *call, const cw_rpc_operation *operation, const char *lateness)
{
    cw_rpc_server *server = call->server;
    int64_t deadline_ns = cw_monotonic_ns() + server->options.reply_patience_ns;
    while (operation->busy && !call->decided) {
        if (!cw_cond_wait_until(&call->writable, &server->lock, deadline_ns)) {
            decide(call, cw_error_new(CW_UNAVAILABLE, "%s", lateness));
            grpc_call_cancel(call->call, NULL);
        }
    }
}

cw_error *cw_rpc_reply(cw_rpc_call *call, const void *reply, size_t size)
{
    cw_rpc_server *server = call->server;
    grpc_byte_buffer *buffer = cw_grpc_buffer(reply, size);
    pthread_mutex_lock(&server->lock);
    await_client(call, &call->write, "the answer was not read in time");
    bool open = !call->decided;
    if (open)
        write_reply(call, buffer);
    pthread_mutex_unlock(&server->lock);
    if (open)
        return NULL;
    grpc_byte_buffer_destroy(buffer);
    return cw_error_new(CW_UNAVAILABLE, "the client has gone");
}

/* Sets `*received` to NULL at the end of the stream. */
static cw_error *receive(cw_rpc_call *call, grpc_byte_buffer **received)
{
    pthread_mutex_lock(&call->server->lock);
    if (!call->decided)
        start_reading(call);
    await_client(call, &call->read, "the next request did not come in time");
    bool open = !call->decided;
    if (open) {
        *received = call->received;
        call->received = NULL;
    }
    pthread_mutex_unlock(&call->server->lock);
    return open ? NULL : cw_error_new(CW_UNAVAILABLE, "the client has gone");
}

cw_error *cw_rpc_take_rest(cw_rpc_call *call,
                           cw_error *(*take)(void *context, const void *request, size_t size),
                           void *context)
{
    cw_array request = {0};
    cw_error *error = NULL;
    grpc_byte_buffer *received = NULL;
    while (!error && !(error = receive(call, &received)) && received) {
        cw_grpc_take_buffer(received, &request);
        error = take(context, request.items, request.count);
    }
    cw_array_free(&request);
    return error;
}

void cw_rpc_wait_for_drain(cw_rpc_call *call, int64_t deadline_ns)
{
    cw_rpc_server *server = call->server;
    pthread_mutex_lock(&server->lock);
    while (!server->draining && cw_cond_wait_until(&server->settled, &server->lock, deadline_ns))
        continue;
    pthread_mutex_unlock(&server->lock);
}

bool cw_rpc_has_client_left(void *call)
{
    cw_rpc_call *self = call;
    pthread_mutex_lock(&self->server->lock);
    bool has_left = self->decided;
    pthread_mutex_unlock(&self->server->lock);
    return has_left;
}

/* Waking them all at once would overshoot the budget by a request each. Those that are left are
 * woken by a later answer, so all go when none is owed. */
static void feed_starved(cw_rpc_server *server)
{
    for (size_t expected = server->charge;
         !TAILQ_EMPTY(&server->starved) &&
         (expected < server->options.total_budget || !server->charge);
         expected += TYPICAL_REQUEST_SIZE)
        read_if_possible(TAILQ_FIRST(&server->starved));
}

const char *cw_rpc_peer_of(const cw_rpc_ticket *ticket)
{
    return ticket->call->caller.peer;
}

size_t cw_rpc_calls_beside(const cw_rpc_ticket *ticket)
{
    return ticket->calls_beside;
}

void cw_rpc_answer(cw_rpc_ticket *ticket, const void *reply, size_t size, const cw_error *error)
{
    cw_rpc_call *call = ticket->call;
    cw_rpc_server *server = call->server;
    pthread_mutex_lock(&server->lock);
    if (error)
        ticket->error = cw_error_new(error->code, "%s", error->message);
    else
        ticket->reply = cw_grpc_buffer(reply, size);
    /* The stream stays charged until the reply leaves, so a client that reads none stalls only
     * itself. */
    server->charge -= ticket->charge;
    feed_starved(server);
    cw_rpc_call_advance(call);
    pthread_mutex_unlock(&server->lock);
}
