/* What the preloaded collector adds to an MPI call. One rank is enough, and keeps MPI's own share
 * small. The PMPI_ names go past the collector. */
#include <mpi.h>

#include "tests/agent/collectors/bench.h"

static double value, copy;

static void reduce_with(__typeof__(&MPI_Allreduce) allreduce)
{
    for (int i = 0; i < BENCH_BATCH; i++)
        allreduce(&value, &copy, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void exchange_with(__typeof__(&MPI_Irecv) irecv, __typeof__(&MPI_Isend) isend,
                          __typeof__(&MPI_Waitall) waitall)
{
    for (int i = 0; i < BENCH_BATCH; i++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        irecv(&copy, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]);
        isend(&value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
        waitall(2, requests, statuses);
    }
}

static void bare_reduce(void)
{
    reduce_with(PMPI_Allreduce);
}

static void watched_reduce(void)
{
    reduce_with(MPI_Allreduce);
}

static void bare_exchange(void)
{
    exchange_with(PMPI_Irecv, PMPI_Isend, PMPI_Waitall);
}

static void watched_exchange(void)
{
    exchange_with(MPI_Irecv, MPI_Isend, MPI_Waitall);
}

int main(int argc, char **argv)
{
    bench_start();
    MPI_Init(&argc, &argv);
    double bare = bench_measure("MPI_Allreduce, bare", bare_reduce);
    double watched = bench_measure("MPI_Allreduce, watched", watched_reduce);
    bench_print("  added for its event", watched - bare);
    bare = bench_measure("MPI_Irecv + MPI_Isend + MPI_Waitall, bare", bare_exchange);
    watched = bench_measure("MPI_Irecv + MPI_Isend + MPI_Waitall, watched", watched_exchange);
    bench_print("  added for each of their two events", (watched - bare) / 2);
    MPI_Finalize();
    return bench_finish();
}
