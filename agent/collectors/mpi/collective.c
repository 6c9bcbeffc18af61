#include "agent/collectors/mpi/collective.h"

static int count_at(const cw_blocks *blocks, int index)
{
    return blocks->counts ? blocks->counts[index] : blocks->count;
}

static int64_t bytes_at(const cw_blocks *blocks, int index)
{
    int count = count_at(blocks, index);
    if (count <= 0)
        return 0;
    MPI_Datatype type = blocks->types ? blocks->types[index] : blocks->type;
    int64_t bytes = cw_bytes_of(count, cw_mpi_datatype(type).size);
    return bytes < 0 ? 0 : bytes;
}

static cw_blocks only(const cw_blocks *blocks, int index)
{
    return (cw_blocks){.count = count_at(blocks, index), .type = blocks->type};
}

/* Sizes the operation by its first `count` blocks. */
static void set_total(cw_collective *call, const cw_blocks *blocks, int count)
{
    commwatch_op *op = &call->operation.op;
    int64_t total = blocks->counts ? 0 : (int64_t)count * blocks->count;
    for (int i = 0; blocks->counts && i < count; i++) {
        total += blocks->types ? bytes_at(blocks, i) : blocks->counts[i];
        /* Nobody need wait for a member that gives nothing, nor that one for anybody. */
        if (!blocks->counts[i])
            op->flags |= COMMWATCH_NOT_SYNCHRONISING;
    }
    if (blocks->types)
        op->bytes = total;
    else
        cw_operation_set_size(&call->operation, total, blocks->type);
}

static void send_to(cw_collective *call, cw_recipients recipients, cw_blocks sent)
{
    call->recipients = recipients;
    call->sent = sent;
}

/* On an intercommunicator the root says MPI_ROOT, and the rest of its side MPI_PROC_NULL. */
static bool is_root(const cw_collective *call, int root)
{
    return root == (call->comm->inter ? MPI_ROOT : call->comm->rank);
}

/* False if this rank takes no part. */
static bool set_root(cw_collective *call, int root)
{
    const cw_comm *comm = call->comm;
    if (is_root(call, root))
        call->operation.op.peer = comm->base + comm->rank;
    else if (root >= 0 && root < comm->peer_count)
        call->operation.op.peer = comm->peer_base + root;
    else
        call->operation.op.bytes = 0;
    return call->operation.op.peer >= 0;
}

/* The root's own block of the buffer that has one for each peer. */
static cw_blocks root_share(const cw_collective *call, const cw_blocks *all)
{
    return call->comm->inter && all->counts ? (cw_blocks){0} : only(all, call->comm->rank);
}

void cw_describe_buffer(cw_collective *call, int count, MPI_Datatype type)
{
    cw_operation_set_size(&call->operation, count, type);
}

void cw_describe_rooted(cw_collective *call, int count, MPI_Datatype type, int root)
{
    if (set_root(call, root))
        cw_describe_buffer(call, count, type);
}

void cw_describe_reduce_scatter(cw_collective *call, cw_blocks received)
{
    set_total(call, &received, call->comm->size);
}

void cw_describe_gather(cw_collective *call, cw_blocks sent, cw_blocks received, int root,
                        bool varying)
{
    if (!set_root(call, root))
        return;
    cw_blocks share = is_root(call, root) ? root_share(call, &received) : sent;
    set_total(call, &share, 1);
    if (varying)
        send_to(call, CW_TO_ROOT, share);
}

void cw_describe_scatter(cw_collective *call, cw_blocks sent, cw_blocks received, int root)
{
    if (!set_root(call, root))
        return;
    cw_blocks share = is_root(call, root) ? root_share(call, &sent) : received;
    set_total(call, &share, 1);
    if (is_root(call, root) && sent.counts)
        send_to(call, CW_TO_EACH_PEER, sent);
}

void cw_describe_allgather(cw_collective *call, const void *out, cw_blocks sent, cw_blocks received)
{
    set_total(call, &received, call->comm->peer_count);
    bool in_place = out == MPI_IN_PLACE && !call->comm->inter;
    if (received.counts)
        send_to(call, CW_TO_EACH_PEER, in_place ? only(&received, call->comm->rank) : sent);
}

void cw_describe_alltoall(cw_collective *call, const void *out, cw_blocks sent, cw_blocks received)
{
    if (out == MPI_IN_PLACE)
        sent = received;
    set_total(call, &sent, call->comm->peer_count);
    if (sent.counts)
        send_to(call, CW_TO_EACH_PEER, sent);
}

void cw_describe_neighbours(cw_collective *call, cw_blocks sent)
{
    call->operation.op.bytes = 0;
    for (int i = 0; i < call->comm->neighbour_count; i++) {
        if (call->comm->neighbours[i].peer >= 0)
            call->operation.op.bytes += bytes_at(&sent, i);
    }
    send_to(call, CW_TO_EACH_NEIGHBOUR, sent);
}

bool cw_collective_prepare(cw_collective *call, cw_mpi_call name, commwatch_name type,
                           MPI_Comm handle)
{
    call->comm = cw_operation_prepare(&call->operation, name, type, handle);
    call->recipients = CW_TO_NOBODY;
    /* Unwatched calls, such as Fortran's, may have freed the handle and been given it again. With
     * the wrong size we would read past the application's arrays. */
    int size = 0;
    if (call->comm &&
        (cw_mpi.Comm_size(handle, &size) != MPI_SUCCESS || size != call->comm->size)) {
        commwatch_op_missed(cw_mpi.rank);
        call->comm = NULL;
        call->operation.op.group = NULL;
    }
    return call->comm != NULL;
}

static void transfer(const cw_collective *call, int64_t member, int64_t bytes)
{
    bool to_self = member == call->comm->base + call->comm->rank;
    if (bytes)
        commwatch_transfer(&call->operation.op, member, bytes, to_self ? cw_mpi.local_link : 0, 0,
                           0);
}

/* One rank may be a neighbour on several sides, and equal records would count once. */
static void transfer_to_neighbours(const cw_collective *call)
{
    const cw_neighbour *neighbours = call->comm->neighbours;
    for (int i = 0; i < call->comm->neighbour_count; i++) {
        if (!neighbours[i].first || neighbours[i].peer < 0)
            continue;
        int64_t bytes = bytes_at(&call->sent, i);
        for (int again = neighbours[i].repeat; again; again = neighbours[again].repeat)
            bytes += bytes_at(&call->sent, again);
        transfer(call, neighbours[i].peer, bytes);
    }
}

void cw_collective_begin(cw_collective *call)
{
    commwatch_op *op = &call->operation.op;
    if (call->comm && (call->comm->inter || (op->bytes == 0 && op->type != COMMWATCH_BARRIER)))
        op->flags |= COMMWATCH_NOT_SYNCHRONISING;
    cw_operation_begin(&call->operation, cw_activity_enter());
    if (!call->comm)
        return;
    if (call->recipients == CW_TO_ROOT)
        transfer(call, op->peer, bytes_at(&call->sent, 0));
    if (call->recipients == CW_TO_EACH_NEIGHBOUR)
        transfer_to_neighbours(call);
    for (int i = 0; call->recipients == CW_TO_EACH_PEER && i < call->comm->peer_count; i++)
        transfer(call, call->comm->peer_base + i, bytes_at(&call->sent, i));
}
