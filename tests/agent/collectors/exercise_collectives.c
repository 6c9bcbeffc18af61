/* Every collective, blocking and not. Arguments that MPI ignores are given as nonsense. */
#include <stdio.h>

#include "tests/agent/collectors/exercise.h"

#define NO_TYPE MPI_DATATYPE_NULL

static bool immediate;
static MPI_Comm comm;
static int seq;

/* Calls one form or the other, then expects its name, its number and the words in `expected`. */
#define CALL(blocking, nonblocking, arguments, ...)                                                \
    do {                                                                                           \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        char expected[128];                                                                        \
        snprintf(expected, sizeof expected, __VA_ARGS__);                                          \
        if (immediate)                                                                             \
            MPI_##nonblocking(UNPACK arguments, comm, &request);                                   \
        else                                                                                       \
            MPI_##blocking(UNPACK arguments, comm);                                                \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                                     \
        expect("MPI_%s seq=%d %s", immediate ? #nonblocking : #blocking, seq++, expected);         \
    } while (0)
#define UNPACK(...) __VA_ARGS__

static const int rising[RANKS] = {1, 2, 3, 4}, offsets[RANKS] = {0, 64, 128, 192};

static void barrier(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (immediate)
        MPI_Ibarrier(comm, &request);
    else
        MPI_Barrier(comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect("barrier seq=%d bytes=0 peer=-1 !loose", seq++);
}

static void whole_buffers(void)
{
    CALL(Bcast, Ibcast, (in, 5, MPI_INT, 2), "broadcast peer=2 bytes=20");
    CALL(Reduce, Ireduce, (out, in, 6, MPI_INT, MPI_SUM, 3), "reduce peer=3 bytes=24");
    CALL(Allreduce, Iallreduce, (out, in, 7, MPI_INT, MPI_SUM),
         "all_reduce peer=-1 bytes=28 count=7 int32 !loose");
    REQUIRE(in[6] == 1 + 2 + 3 + 4);
    CALL(Allreduce, Iallreduce, (MPI_IN_PLACE, in, 0, MPI_INT, MPI_SUM), "bytes=0 loose");
    CALL(Scan, Iscan, (out, in, 2, MPI_INT, MPI_SUM), "scan bytes=8");
    CALL(Exscan, Iexscan, (out, in, 3, MPI_INT, MPI_SUM), "exscan bytes=12");
    CALL(Reduce_scatter, Ireduce_scatter, (out, in, rising, MPI_INT, MPI_SUM),
         "reduce_scatter bytes=40");
    CALL(Reduce_scatter_block, Ireduce_scatter_block, (out, in, 3, MPI_INT, MPI_SUM),
         "reduce_scatter bytes=48");
    CALL(Allgather, Iallgather, (out, 2, MPI_INT, in, 2, MPI_INT), "all_gather bytes=32");
    CALL(Allgather, Iallgather, (MPI_IN_PLACE, -1, NO_TYPE, in, 3, MPI_INT), "bytes=48");
    CALL(Alltoall, Ialltoall, (out, 5, MPI_INT, in, 5, MPI_INT), "alltoall bytes=80");
    CALL(Alltoall, Ialltoall, (MPI_IN_PLACE, -1, NO_TYPE, in, 6, MPI_INT), "bytes=96");
    expect_nothing();
}

/* The root is rank 1, and keeps its own share in place. */
static void shares(void)
{
    bool root = me == 1;
    void *own = root ? MPI_IN_PLACE : out, *kept = root ? MPI_IN_PLACE : in;
    MPI_Datatype at_root = root ? MPI_INT : NO_TYPE, elsewhere = root ? NO_TYPE : MPI_INT;
    const int *counts = root ? rising : NULL;
    int share = 4 * (me + 1);

    CALL(Gather, Igather, (own, 3, elsewhere, in, 3, at_root, 1), "gather peer=1 bytes=12");
    CALL(Scatter, Iscatter, (out, 2, at_root, kept, 2, elsewhere, 1), "scatter peer=1 bytes=8");
    expect_nothing();
    CALL(Gatherv, Igatherv, (own, me + 1, elsewhere, in, counts, offsets, at_root, 1),
         "gather peer=1 bytes=%d", share);
    expect_transfers((int[RANKS]){0, share});
    CALL(Scatterv, Iscatterv, (out, counts, offsets, at_root, kept, me + 1, elsewhere, 1),
         "scatter peer=1 bytes=%d", share);
    expect_transfers(root ? (int[RANKS]){4, 8, 12, 16} : (int[RANKS]){0});
    CALL(Allgatherv, Iallgatherv, (out, me + 1, MPI_INT, in, rising, offsets, MPI_INT),
         "all_gather bytes=40 !loose");
    expect_transfers((int[RANKS]){share, share, share, share});
    CALL(Allgatherv, Iallgatherv, (MPI_IN_PLACE, -1, NO_TYPE, in, rising, offsets, MPI_INT),
         "all_gather bytes=40");
    expect_transfers((int[RANKS]){share, share, share, share});
}

/* Rank i sends i + 2j elements to rank j, and i + j in place. */
static void uneven_exchanges(void)
{
    int to[RANKS], from[RANKS], both[RANKS], bytes[3][RANKS];
    MPI_Datatype to_types[RANKS], from_types[RANKS];
    for (int peer = 0; peer < RANKS; peer++) {
        to[peer] = me + 2 * peer;
        from[peer] = peer + 2 * me;
        both[peer] = me + peer;
        to_types[peer] = peer % 2 ? MPI_SHORT : MPI_CHAR;
        from_types[peer] = me % 2 ? MPI_SHORT : MPI_CHAR;
        bytes[0][peer] = 4 * to[peer];
        bytes[1][peer] = 4 * both[peer];
        bytes[2][peer] = (peer % 2 + 1) * to[peer];
    }
    CALL(Alltoallv, Ialltoallv, (out, to, offsets, MPI_INT, in, from, offsets, MPI_INT),
         "alltoallv bytes=%d", 4 * (4 * me + 12));
    expect_transfers(bytes[0]);
    CALL(Alltoallv, Ialltoallv, (MPI_IN_PLACE, NULL, NULL, NO_TYPE, in, both, offsets, MPI_INT),
         "alltoallv bytes=%d", 4 * (4 * me + 6));
    expect_transfers(bytes[1]);
    CALL(Alltoallw, Ialltoallw, (out, to, offsets, to_types, in, from, offsets, from_types),
         "alltoallv bytes=%d", 6 * me + 20);
    expect_transfers(bytes[2]);
}

/* In a 2 by 2 grid that wraps along its rows only, the rank above or below is missing, and the one
 * beside is the neighbour on both sides. */
static void expect_grid(int vertical_bytes, int beside_bytes)
{
    int bytes[RANKS] = {0};
    bytes[me ^ 2] = vertical_bytes;
    bytes[me ^ 1] = 2 * beside_bytes;
    expect_transfers(bytes);
}

static void neighbours(void)
{
    const int twos[] = {2, 2, 2, 2}, counts[] = {5, 5, 3, 3};
    const MPI_Aint places[] = {0, 64, 128, 192};
    const MPI_Datatype types[] = {MPI_CHAR, MPI_CHAR, MPI_DOUBLE, MPI_DOUBLE};
    CALL(Neighbor_allgather, Ineighbor_allgather, (out, 1, MPI_INT, in, 1, MPI_INT),
         "neighbor_allgather bytes=12");
    expect_grid(4, 4);
    CALL(Neighbor_allgatherv, Ineighbor_allgatherv, (out, 2, MPI_INT, in, twos, offsets, MPI_INT),
         "neighbor_allgatherv bytes=24");
    expect_grid(8, 8);
    CALL(Neighbor_alltoall, Ineighbor_alltoall, (out, 3, MPI_INT, in, 3, MPI_INT),
         "neighbor_alltoall bytes=36");
    expect_grid(12, 12);
    CALL(Neighbor_alltoallv, Ineighbor_alltoallv,
         (out, counts, offsets, MPI_INT, in, counts, offsets, MPI_INT),
         "neighbor_alltoallv bytes=44");
    expect_grid(20, 12);
    CALL(Neighbor_alltoallw, Ineighbor_alltoallw,
         (out, counts, places, types, in, counts, places, types), "neighbor_alltoallw bytes=53");
    expect_grid(5, 24);
}

void exercise_collectives(void)
{
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 2}, (int[]){0, 1}, 0, &comm);
    for (int form = 0; form < 2; form++) {
        immediate = form;
        barrier();
        whole_buffers();
        shares();
        uneven_exchanges();
        neighbours();
    }
    MPI_Comm_free(&comm);
    expect_nothing();
}
