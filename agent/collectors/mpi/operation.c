#include "agent/collectors/mpi/operation.h"

cw_comm *cw_operation_prepare(cw_operation *operation, cw_mpi_call call, commwatch_name type,
                              MPI_Comm handle)
{
    cw_comm *comm = cw_comm_find(handle);
    operation->op = cw_mpi.blank_op;
    operation->op.group = comm ? comm->group : NULL;
    operation->op.type = type ? type : cw_mpi.type_names[call];
    operation->op.name = cw_mpi.call_names[call];
    operation->element_size = 0;
    operation->peer_base = comm ? comm->peer_base : 0;
    if (!comm)
        commwatch_op_missed(cw_mpi.rank);
    return operation->op.group ? comm : NULL;
}

int64_t cw_bytes_of(int64_t count, int64_t element_size)
{
    int64_t bytes;
    if (count < 0 || (count && element_size < 0) ||
        __builtin_mul_overflow(count, element_size, &bytes))
        return COMMWATCH_UNKNOWN;
    return bytes;
}

void cw_operation_set_size(cw_operation *operation, int64_t count, MPI_Datatype datatype)
{
    /* MPI may not look at the type of an empty buffer, so it need not be one. */
    cw_datatype type = count > 0 ? cw_mpi_datatype(datatype) : (cw_datatype){0};
    operation->op.bytes = cw_bytes_of(count, type.size);
    operation->op.count = count;
    operation->op.dtype = type.name;
}

void cw_operation_expect(cw_operation *operation, MPI_Datatype datatype)
{
    cw_datatype type = cw_mpi_common_datatype(datatype);
    operation->op.count = COMMWATCH_UNKNOWN;
    operation->op.dtype = type.name;
    operation->element_size = type.size;
}

void cw_operation_begin(cw_operation *operation, cw_moment start)
{
    operation->start_ns = start.now_ns;
    operation->op.outside_ns = start.outside_ns;
    commwatch_op_begin(&operation->op, start.now_ns);
}

static void take_status(cw_operation *operation, const MPI_Status *status)
{
    commwatch_op *op = &operation->op;
    if (op->peer < 0 && status->MPI_SOURCE >= 0)
        op->peer = operation->peer_base + status->MPI_SOURCE;
    MPI_Count bytes;
    if (cw_mpi.Get_elements_x(status, cw_mpi.byte, &bytes) != MPI_SUCCESS || bytes < 0)
        return;
    op->bytes = bytes;
    if (operation->element_size > 0)
        op->count = bytes / operation->element_size;
}

void cw_operation_end(cw_operation *operation, cw_moment end, const MPI_Status *status)
{
    commwatch_op *op = &operation->op;
    if (!op->group)
        return;
    if (op->type == COMMWATCH_RECV && status)
        take_status(operation, status);
    if (op->type == COMMWATCH_RECV && op->peer < 0) {
        commwatch_op_abandon(op);
        return;
    }
    int64_t blocked_ns = end.now_ns - operation->start_ns - (end.outside_ns - op->outside_ns);
    op->blocked_ns = blocked_ns > 0 ? blocked_ns : 0;
    commwatch_op_end(op, end.now_ns);
}

int cw_operation_return(cw_operation *operation, cw_moment end, int result,
                        const MPI_Status *status)
{
    int cause = MPI_SUCCESS;
    if (result == MPI_SUCCESS)
        cw_operation_end(operation, end, status);
    else if (cw_mpi.Error_class(result, &cause) == MPI_SUCCESS && cause == MPI_ERR_TRUNCATE)
        commwatch_op_abandon(&operation->op); /* It used up a message. */
    else
        commwatch_op_cancel(&operation->op);
    return result;
}
