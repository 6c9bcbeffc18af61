/* Point-to-point calls: blocking, non-blocking, persistent and matched. */
#include "agent/collectors/mpi/requests.h"

#define SEND_PARAMETERS                                                                            \
    const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define RECV_PARAMETERS void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define ARGUMENTS buffer, count, type, peer, tag, comm

/* A message to or from MPI_PROC_NULL is no message. */
static cw_comm *prepare(cw_operation *operation, cw_mpi_call call, commwatch_name type, int peer,
                        MPI_Comm handle)
{
    if (peer == MPI_PROC_NULL) {
        *operation = (cw_operation){0};
        return NULL;
    }
    cw_comm *comm = cw_operation_prepare(operation, call, type, handle);
    if (comm && peer >= 0 && peer < comm->peer_count)
        operation->op.peer = comm->peer_base + peer;
    return comm;
}

static cw_comm *prepare_send(cw_operation *operation, cw_mpi_call call, int count,
                             MPI_Datatype type, int peer, MPI_Comm handle)
{
    cw_comm *comm = prepare(operation, call, COMMWATCH_SEND, peer, handle);
    if (comm)
        cw_operation_set_size(operation, count, type);
    return comm;
}

static cw_comm *prepare_recv(cw_operation *operation, cw_mpi_call call, MPI_Datatype type, int peer,
                             MPI_Comm handle)
{
    cw_comm *comm = prepare(operation, call, COMMWATCH_RECV, peer, handle);
    cw_operation_expect(operation, type);
    return comm;
}

static MPI_Status *status_or(MPI_Status *given, MPI_Status *own)
{
    return given == MPI_STATUS_IGNORE ? own : given;
}

/* Also for one that records nothing, so that starting it does not count as a miss. */
static int add_persistent(const cw_operation *operation, cw_comm *comm, int result,
                          const MPI_Request *handle)
{
    cw_moment now = cw_activity_leave();
    if (result != MPI_SUCCESS)
        return result;
    cw_request request = {
        .operation = *operation,
        .key = cw_key_of_request(*handle),
        .persistent = true,
        .peer = operation->op.peer,
        .comm = cw_comm_hold(comm),
    };
    cw_request_add(&request, now);
    return result;
}

/* The three forms of one mode of sending. */
#define SENDS(blocking, immediate)                                                                 \
    int cw_watch_##blocking(SEND_PARAMETERS)                                                       \
    {                                                                                              \
        cw_operation send;                                                                         \
        prepare_send(&send, CW_MPI_##blocking, count, type, peer, comm);                           \
        cw_operation_begin(&send, cw_activity_enter());                                            \
        int result = CW_NEXT(blocking)(ARGUMENTS);                                                 \
        return cw_operation_return(&send, cw_activity_leave(), result, NULL);                      \
    }                                                                                              \
    int cw_watch_##immediate(SEND_PARAMETERS, MPI_Request *request)                                \
    {                                                                                              \
        cw_operation send;                                                                         \
        prepare_send(&send, CW_MPI_##immediate, count, type, peer, comm);                          \
        cw_operation_begin(&send, cw_activity_enter());                                            \
        return cw_request_posted(&send, CW_NEXT(immediate)(ARGUMENTS, request), request);          \
    }                                                                                              \
    int cw_watch_##blocking##_init(SEND_PARAMETERS, MPI_Request *request)                          \
    {                                                                                              \
        cw_operation send;                                                                         \
        cw_comm *known = prepare_send(&send, CW_MPI_##blocking##_init, count, type, peer, comm);   \
        cw_activity_enter();                                                                       \
        int result = CW_NEXT(blocking##_init)(ARGUMENTS, request);                                 \
        return add_persistent(&send, known, result, request);                                      \
    }

SENDS(Send, Isend)
SENDS(Bsend, Ibsend)
SENDS(Ssend, Issend)
SENDS(Rsend, Irsend)

int cw_watch_Recv(RECV_PARAMETERS, MPI_Status *status)
{
    cw_operation recv;
    MPI_Status own;
    status = status_or(status, &own);
    prepare_recv(&recv, CW_MPI_Recv, type, peer, comm);
    cw_operation_begin(&recv, cw_activity_enter());
    int result = CW_NEXT(Recv)(ARGUMENTS, status);
    return cw_operation_return(&recv, cw_activity_leave(), result, status);
}

int cw_watch_Irecv(RECV_PARAMETERS, MPI_Request *request)
{
    cw_operation recv;
    prepare_recv(&recv, CW_MPI_Irecv, type, peer, comm);
    cw_operation_begin(&recv, cw_activity_enter());
    return cw_request_posted(&recv, CW_NEXT(Irecv)(ARGUMENTS, request), request);
}

int cw_watch_Recv_init(RECV_PARAMETERS, MPI_Request *request)
{
    cw_operation recv;
    cw_comm *known = prepare_recv(&recv, CW_MPI_Recv_init, type, peer, comm);
    cw_activity_enter();
    return add_persistent(&recv, known, CW_NEXT(Recv_init)(ARGUMENTS, request), request);
}

/* A send and a receive that share their times. */
typedef struct {
    cw_operation send, recv;
} exchange;

static void begin_exchange(exchange *both)
{
    cw_moment start = cw_activity_enter();
    cw_operation_begin(&both->send, start);
    cw_operation_begin(&both->recv, start);
}

static int end_exchange(exchange *both, int result, const MPI_Status *status)
{
    cw_moment end = cw_activity_leave();
    cw_operation_return(&both->send, end, result, NULL);
    return cw_operation_return(&both->recv, end, result, status);
}

int cw_watch_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag,
                      void *in, int in_count, MPI_Datatype in_type, int from, int in_tag,
                      MPI_Comm comm, MPI_Status *status)
{
    exchange both;
    MPI_Status own;
    status = status_or(status, &own);
    prepare_send(&both.send, CW_MPI_Sendrecv, out_count, out_type, to, comm);
    prepare_recv(&both.recv, CW_MPI_Sendrecv, in_type, from, comm);
    begin_exchange(&both);
    int result = CW_NEXT(Sendrecv)(out, out_count, out_type, to, out_tag, in, in_count, in_type,
                                   from, in_tag, comm, status);
    return end_exchange(&both, result, status);
}

int cw_watch_Sendrecv_replace(void *buffer, int count, MPI_Datatype type, int to, int out_tag,
                              int from, int in_tag, MPI_Comm comm, MPI_Status *status)
{
    exchange both;
    MPI_Status own;
    status = status_or(status, &own);
    prepare_send(&both.send, CW_MPI_Sendrecv_replace, count, type, to, comm);
    prepare_recv(&both.recv, CW_MPI_Sendrecv_replace, type, from, comm);
    begin_exchange(&both);
    int result =
        CW_NEXT(Sendrecv_replace)(buffer, count, type, to, out_tag, from, in_tag, comm, status);
    return end_exchange(&both, result, status);
}

static cw_request *begin_persistent(int count, const MPI_Request *handles)
{
    cw_moment start = cw_activity_enter();
    cw_request *first = cw_request_claim_each(count, handles);
    for (cw_request *request = first; request; request = request->next, count--) {
        commwatch_op *op = &request->operation.op;
        commwatch_op_abandon(op); /* Its last round may have ended in an unwatched call. */
        op->flags &= ~(uint32_t)COMMWATCH_END_UNOBSERVED;
        op->peer = request->peer;
        if (op->type == COMMWATCH_RECV)
            op->bytes = op->count = COMMWATCH_UNKNOWN;
        request->active = op->group != NULL;
        cw_request_clear_cancel(request);
        cw_operation_begin(&request->operation, start);
    }
    for (; count > 0; count--)
        commwatch_op_missed(cw_mpi.rank);
    return first;
}

static int end_start(cw_request *first, int result, const MPI_Request *handles)
{
    cw_moment now = cw_activity_leave();
    for (cw_request *request = first, *next; request; request = next) {
        next = request->next;
        if (result != MPI_SUCCESS) {
            commwatch_op_cancel(&request->operation.op);
            request->active = false;
        }
        /* Open MPI replaces the handle if it is still busy with the last round. */
        cw_request_key key = cw_key_of_request(handles[request->index]);
        if (key == request->key) {
            cw_request_put_back(request);
        } else {
            request->key = key;
            cw_comm_hold(request->comm);
            cw_request_add(request, now);
            cw_request_remove(request);
        }
    }
    return result;
}

int cw_watch_Start(MPI_Request *request)
{
    cw_request *first = begin_persistent(1, request);
    return end_start(first, CW_NEXT(Start)(request), request);
}

int cw_watch_Startall(int count, MPI_Request requests[])
{
    cw_request *first = begin_persistent(count, requests);
    return end_start(first, CW_NEXT(Startall)(count, requests), requests);
}

int cw_watch_Probe(int peer, int tag, MPI_Comm comm, MPI_Status *status)
{
    cw_activity_enter();
    return cw_activity_leave_with(CW_NEXT(Probe)(peer, tag, comm, status));
}

int cw_watch_Iprobe(int peer, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    cw_activity_enter();
    return cw_activity_leave_with(CW_NEXT(Iprobe)(peer, tag, comm, found, status));
}

/* A matched receive begins with its probe, which is where it waits for the sender. */
static int add_matched(cw_operation *recv, int result, const MPI_Message *message)
{
    cw_moment now = cw_activity_leave();
    if (result != MPI_SUCCESS || !recv->op.group)
        return cw_operation_return(recv, now, result, NULL);
    cw_request_add(
        &(cw_request){.operation = *recv, .key = cw_key_of_message(*message), .active = true}, now);
    return result;
}

int cw_watch_Mprobe(int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    cw_operation recv;
    prepare(&recv, CW_MPI_Mprobe, COMMWATCH_RECV, peer, comm);
    cw_operation_begin(&recv, cw_activity_enter());
    return add_matched(&recv, CW_NEXT(Mprobe)(peer, tag, comm, message, status), message);
}

int cw_watch_Improbe(int peer, int tag, MPI_Comm comm, int *found, MPI_Message *message,
                     MPI_Status *status)
{
    cw_moment start = cw_activity_enter();
    int result = CW_NEXT(Improbe)(peer, tag, comm, found, message, status);
    if (result != MPI_SUCCESS || !*found)
        return cw_activity_leave_with(result);
    cw_operation recv;
    prepare(&recv, CW_MPI_Improbe, COMMWATCH_RECV, peer, comm);
    cw_operation_begin(&recv, start);
    return add_matched(&recv, result, message);
}

static cw_operation take_matched(cw_mpi_call call, MPI_Datatype type, const MPI_Message *message)
{
    cw_operation recv = {0};
    cw_request *matched = message ? cw_request_claim(cw_key_of_message(*message)) : NULL;
    if (matched) {
        recv = matched->operation;
        recv.op.name = cw_mpi.call_names[call];
        cw_operation_expect(&recv, type);
        cw_request_remove(matched);
    }
    return recv;
}

int cw_watch_Mrecv(void *buffer, int count, MPI_Datatype type, MPI_Message *message,
                   MPI_Status *status)
{
    cw_operation recv = take_matched(CW_MPI_Mrecv, type, message);
    MPI_Status own;
    status = status_or(status, &own);
    cw_activity_enter();
    int result = CW_NEXT(Mrecv)(buffer, count, type, message, status);
    return cw_operation_return(&recv, cw_activity_leave(), result, status);
}

int cw_watch_Imrecv(void *buffer, int count, MPI_Datatype type, MPI_Message *message,
                    MPI_Request *request)
{
    cw_operation recv = take_matched(CW_MPI_Imrecv, type, message);
    cw_activity_enter();
    return cw_request_posted(&recv, CW_NEXT(Imrecv)(buffer, count, type, message, request),
                             request);
}
