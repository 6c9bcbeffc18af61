/* Preloaded into the suite, it plants a fault after each collective that is done in place, on the
 * rank SPOIL_RANK: with SPOIL_SLEEP_MS a delay, and otherwise one wrong bit. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

static long variable(const char *name)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : -1;
}

/* The bit is a low one of the last of `count` items. */
static int spoil(int status, const void *sent, void *result, int count, MPI_Datatype type)
{
    int rank, size;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Type_size(type, &size);
    if (sent != MPI_IN_PLACE || rank != variable("SPOIL_RANK"))
        return status;
    if (variable("SPOIL_SLEEP_MS") > 0)
        usleep(1000 * variable("SPOIL_SLEEP_MS"));
    else
        ((unsigned char *)result)[(size_t)count * size - 2] ^= 1;
    return status;
}

static int size_of(MPI_Comm comm)
{
    int size;
    PMPI_Comm_size(comm, &size);
    return size;
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm)
{
    int status = PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
    return spoil(status, sendbuf, recvbuf, count, datatype);
}

int MPI_Reduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    int status = PMPI_Reduce_scatter_block(sendbuf, recvbuf, recvcount, datatype, op, comm);
    return spoil(status, sendbuf, recvbuf, recvcount, datatype);
}

int MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    int status = PMPI_Allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
    return spoil(status, sendbuf, recvbuf, recvcount * size_of(comm), recvtype);
}

int MPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    int status = PMPI_Alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
    return spoil(status, sendbuf, recvbuf, recvcount * size_of(comm), recvtype);
}
