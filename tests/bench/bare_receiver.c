/* The limit for an aggregator: it takes the same streams, syncs each request to the same kind of
 * store and acknowledges it, and decodes nothing. Usage: bare-receiver FOLDER */
#include <stdio.h>

#include "aggregator/ingest/writer.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/rpc/server.h"
#include "proto/varint.h"
#include "storage/store.h"

enum {
    LARGE_COMMIT = 1 << 20,
    ID_TAG = 1 << 3, /* Our clients put the id first, and an Ack has it under the same tag. */
};

typedef struct {
    cw_rpc_ticket *ticket;
    uint64_t id;
} request;

typedef struct {
    cw_array requests, bytes;
    size_t streams;
} commit;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static commit waiting;

static void submit(void *context, cw_rpc_ticket *ticket, const void *bytes, size_t size)
{
    (void)context;
    cw_cursor cursor = cw_cursor_over(bytes, size);
    uint64_t id = cw_get_varint(&cursor) == ID_TAG ? cw_get_varint(&cursor) : 0;
    pthread_mutex_lock(&mutex);
    *CW_PUSH(&waiting.requests, request) = (request){ticket, id};
    cw_put_bytes(&waiting.bytes, bytes, size);
    waiting.streams = cw_rpc_calls_beside(ticket);
    pthread_cond_signal(&arrived);
    pthread_mutex_unlock(&mutex);
}

/* Gives its memory in exchange. */
static void take_waiting(commit *taken)
{
    taken->requests.count = taken->bytes.count = 0;
    pthread_mutex_lock(&mutex);
    while (!waiting.requests.count)
        pthread_cond_wait(&arrived, &mutex);
    commit empty = *taken;
    *taken = waiting;
    waiting = empty;
    pthread_mutex_unlock(&mutex);
}

static bool is_much_waiting(void)
{
    pthread_mutex_lock(&mutex);
    bool is_much = waiting.bytes.count >= LARGE_COMMIT;
    pthread_mutex_unlock(&mutex);
    return is_much;
}

static cw_error *store_for_ever(cw_write *write)
{
    commit taken = {0};
    for (int64_t entry = 0;; entry++) {
        take_waiting(&taken);
        cw_write_put(write, CW_KEY(CW_KEY_LOG, entry), &taken.bytes);
        CW_TRY(cw_write_commit(write, true));
        CW_EACH (const request, each, &taken.requests) {
            uint8_t ack[1 + CW_MAX_VARINT_SIZE] = {ID_TAG};
            size_t size = (size_t)(cw_varint_write(ack + 1, each->id) - ack);
            cw_rpc_answer(each->ticket, ack, size, NULL);
        }
        int64_t pause_ns = cw_writer_pause_ns(taken.streams);
        if (pause_ns >= CW_MILLISECOND && !is_much_waiting())
            cw_sleep_ns(pause_ns);
    }
}

static cw_error *serve(const char *folder)
{
    static const cw_rpc_method methods[] = {
        {.path = "/commwatch.v1.Ingest/Stream", .needs = CW_RIGHT_INGEST, .submit = submit}, {0}};
    cw_store *store;
    CW_TRY(cw_store_open(folder, &store));
    cw_gate *gate;
    CW_TRY(cw_gate_open(&(cw_gate_options){0}, &gate));
    cw_rpc_server *server = cw_rpc_server_new(&(cw_rpc_server_options){
        .methods = methods, .gate = gate, .stream_budget = 4 << 20, .total_budget = 32 << 20});
    char *address;
    CW_TRY(cw_rpc_server_listen(server, "127.0.0.1:0", &address));
    cw_rpc_server_start(server);
    fprintf(stderr, "listening on %s\n", address);
    return store_for_ever(cw_write_new(store));
}

int main(int argc, char **argv)
{
    return cw_log_error(argc == 2 ? serve(argv[1])
                                  : cw_error_new(CW_USAGE, "usage: bare-receiver FOLDER"));
}
