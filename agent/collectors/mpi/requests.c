#include "agent/collectors/mpi/requests.h"

enum {
    PLACES = 1 << 16, /* Pages that no handle reaches are never touched. */
    WINDOW = 16,      /* A key lies in one aligned run of this many places. */
    FREE = 0,
    CLAIMED = 1,
};

static _Alignas(64) _Atomic cw_request_key keys[PLACES];
static cw_request requests[PLACES];
static atomic_bool cancelling[PLACES];

static size_t window_of(cw_request_key key)
{
    return cw_mpi_scatter(key) % (PLACES / WINDOW) * WINDOW;
}

/* Claims a place in the window that holds `wanted`. */
static cw_request *claim_in(size_t window, cw_request_key wanted)
{
    for (size_t place = window; place < window + WINDOW; place++) {
        cw_request_key seen = atomic_load_explicit(&keys[place], memory_order_relaxed);
        if (seen == wanted && atomic_compare_exchange_strong(&keys[place], &seen, CLAIMED))
            return &requests[place];
    }
    return NULL;
}

cw_request *cw_request_claim(cw_request_key key)
{
    return claim_in(window_of(key), key);
}

void cw_request_put_back(cw_request *request)
{
    atomic_store_explicit(&keys[request - requests], request->key, memory_order_release);
}

void cw_request_remove(cw_request *request)
{
    cw_comm_release(request->comm);
    atomic_store_explicit(&keys[request - requests], FREE, memory_order_release);
}

void cw_request_forget(cw_request *request, cw_moment now)
{
    commwatch_op *op = &request->operation.op;
    if (request->active && cw_request_is_cancelling(request)) {
        commwatch_op_cancel(op);
    } else if (request->active && op->type == COMMWATCH_RECV) {
        commwatch_op_abandon(op);
    } else if (request->active) {
        op->flags |= COMMWATCH_END_UNOBSERVED;
        cw_operation_end(&request->operation, now, NULL);
    }
    cw_request_remove(request);
}

void cw_request_forget_all(cw_moment now)
{
    for (size_t place = 0; place < PLACES; place++) {
        cw_request_key key = atomic_load(&keys[place]);
        if (key > CLAIMED && atomic_compare_exchange_strong(&keys[place], &key, CLAIMED))
            cw_request_forget(&requests[place], now);
    }
}

void cw_request_add(const cw_request *request, cw_moment now)
{
    /* MPI does not give out a handle that is in use, so the last one to have it is complete: within
     * its own call, if the handle is a shared one, or in a call that is not watched. */
    cw_request *earlier = cw_request_claim(request->key);
    if (earlier)
        cw_request_forget(earlier, now);

    cw_request *place = claim_in(window_of(request->key), FREE);
    if (place) {
        *place = *request;
        cw_request_clear_cancel(place);
        cw_request_put_back(place);
        return;
    }
    commwatch_op op = request->operation.op;
    commwatch_op_abandon(&op);
    cw_comm_release(request->comm);
}

void cw_request_note_cancel(cw_request_key key)
{
    size_t window = window_of(key);
    for (size_t place = window; place < window + WINDOW; place++) {
        if (atomic_load(&keys[place]) == key)
            atomic_store(&cancelling[place], true);
    }
}

void cw_request_clear_cancel(const cw_request *request)
{
    atomic_store_explicit(&cancelling[request - requests], false, memory_order_relaxed);
}

bool cw_request_is_cancelling(const cw_request *request)
{
    return atomic_load(&cancelling[request - requests]);
}

cw_request *cw_request_claim_each(int count, const MPI_Request *handles)
{
    cw_request *first = NULL, **end = &first;
    for (int i = 0; handles && i < count; i++) {
        if (handles[i] == cw_mpi.no_request ||
            !(*end = cw_request_claim(cw_key_of_request(handles[i]))))
            continue;
        (*end)->index = i;
        end = &(*end)->next;
    }
    *end = NULL;
    return first;
}

int cw_request_posted(cw_operation *operation, int result, const MPI_Request *handle)
{
    cw_moment now = cw_activity_leave();
    if (!operation->op.group)
        return result;
    /* A receive has a status to give, so it is followed in any case. */
    if (result != MPI_SUCCESS ||
        (cw_mpi_is_finished(*handle) && operation->op.type != COMMWATCH_RECV))
        return cw_operation_return(operation, now, result, NULL);
    cw_request_add(
        &(cw_request){.operation = *operation, .key = cw_key_of_request(*handle), .active = true},
        now);
    return result;
}
