/* Every collective, in its blocking and its non-blocking form. */
#include "agent/collectors/mpi/collective.h"
#include "agent/collectors/mpi/requests.h"

#define OWN_TYPE 0 /* The call's name in lower case. */

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists and a statement. */
#define COLLECTIVE(blocking, immediate, kind, parameters, arguments, describe)                     \
    int cw_watch_##blocking parameters                                                             \
    {                                                                                              \
        cw_collective call;                                                                        \
        if (cw_collective_prepare(&call, CW_MPI_##blocking, kind, comm))                           \
            describe;                                                                              \
        cw_collective_begin(&call);                                                                \
        int result = CW_NEXT(blocking) arguments;                                                  \
        return cw_operation_return(&call.operation, cw_activity_leave(), result, NULL);            \
    }                                                                                              \
    int cw_watch_##immediate(CW_UNPACK parameters, MPI_Request *request)                           \
    {                                                                                              \
        cw_collective call;                                                                        \
        if (cw_collective_prepare(&call, CW_MPI_##immediate, kind, comm))                          \
            describe;                                                                              \
        cw_collective_begin(&call);                                                                \
        int result = CW_NEXT(immediate)(CW_UNPACK arguments, request);                             \
        return cw_request_posted(&call.operation, result, request);                                \
    }

/* A buffer's parameters, the same as arguments, and its blocks. Blocks are equal, vary in count
 * (V), or vary in count and type (W). */
#define EQUAL(name) int name##_count, MPI_Datatype name##_type
#define EQUAL_ARGUMENTS(name) name, name##_count, name##_type
#define EQUAL_BLOCKS(name) ((cw_blocks){.count = name##_count, .type = name##_type})
#define V(name) const int name##_counts[], const int name##_offsets[], MPI_Datatype name##_type
#define V_ARGUMENTS(name) name, name##_counts, name##_offsets, name##_type
#define V_BLOCKS(name) ((cw_blocks){.counts = name##_counts, .type = name##_type})
#define W(name, offset)                                                                            \
    const int name##_counts[], const offset name##_offsets[], const MPI_Datatype name##_types[]
#define W_ARGUMENTS(name) name, name##_counts, name##_offsets, name##_types
#define W_BLOCKS(name) ((cw_blocks){.counts = name##_counts, .types = name##_types})
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
#define REDUCTION(blocking, immediate, kind, describe)                                             \
    COLLECTIVE(blocking, immediate, kind,                                                          \
               (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),\
               (out, in, count, type, op, comm), describe)

#define EXCHANGE(blocking, immediate, kind, SENT, RECEIVED, describe)                              \
    COLLECTIVE(blocking, immediate, kind,                                                          \
               (const void *out, SENT(out), void *in, RECEIVED(in), MPI_Comm comm),                \
               (SENT##_ARGUMENTS(out), RECEIVED##_ARGUMENTS(in), comm), describe)

#define ROOTED(blocking, immediate, kind, SENT, RECEIVED, describe)                                \
    COLLECTIVE(blocking, immediate, kind,                                                          \
               (const void *out, SENT(out), void *in, RECEIVED(in), int root, MPI_Comm comm),      \
               (SENT##_ARGUMENTS(out), RECEIVED##_ARGUMENTS(in), root, comm), describe)

COLLECTIVE(Barrier, Ibarrier, COMMWATCH_BARRIER, (MPI_Comm comm), (comm),
           cw_describe_buffer(&call, 0, cw_mpi.byte))
COLLECTIVE(Bcast, Ibcast, COMMWATCH_BROADCAST,
           (void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm),
           (buffer, count, type, root, comm),
           cw_describe_rooted(&call, count, type, root))
COLLECTIVE(Reduce, Ireduce, COMMWATCH_REDUCE,
           (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, int root,
            MPI_Comm comm),
           (out, in, count, type, op, root, comm),
           cw_describe_rooted(&call, count, type, root))

REDUCTION(Allreduce, Iallreduce, COMMWATCH_ALL_REDUCE, cw_describe_buffer(&call, count, type))
REDUCTION(Scan, Iscan, OWN_TYPE, cw_describe_buffer(&call, count, type))
REDUCTION(Exscan, Iexscan, OWN_TYPE, cw_describe_buffer(&call, count, type))
REDUCTION(Reduce_scatter_block, Ireduce_scatter_block, COMMWATCH_REDUCE_SCATTER,
          cw_describe_reduce_scatter(&call, (cw_blocks){.count = count, .type = type}))
COLLECTIVE(Reduce_scatter, Ireduce_scatter, COMMWATCH_REDUCE_SCATTER,
           (const void *out, void *in, const int in_counts[], MPI_Datatype in_type, MPI_Op op,
            MPI_Comm comm),
           (out, in, in_counts, in_type, op, comm),
           cw_describe_reduce_scatter(&call, V_BLOCKS(in)))

ROOTED(Gather, Igather, COMMWATCH_GATHER, EQUAL, EQUAL,
       cw_describe_gather(&call, EQUAL_BLOCKS(out), EQUAL_BLOCKS(in), root, false))
ROOTED(Gatherv, Igatherv, COMMWATCH_GATHER, EQUAL, V,
       cw_describe_gather(&call, EQUAL_BLOCKS(out), V_BLOCKS(in), root, true))
ROOTED(Scatter, Iscatter, COMMWATCH_SCATTER, EQUAL, EQUAL,
       cw_describe_scatter(&call, EQUAL_BLOCKS(out), EQUAL_BLOCKS(in), root))
ROOTED(Scatterv, Iscatterv, COMMWATCH_SCATTER, V, EQUAL,
       cw_describe_scatter(&call, V_BLOCKS(out), EQUAL_BLOCKS(in), root))

EXCHANGE(Allgather, Iallgather, COMMWATCH_ALL_GATHER, EQUAL, EQUAL,
         cw_describe_allgather(&call, out, EQUAL_BLOCKS(out), EQUAL_BLOCKS(in)))
EXCHANGE(Allgatherv, Iallgatherv, COMMWATCH_ALL_GATHER, EQUAL, V,
         cw_describe_allgather(&call, out, EQUAL_BLOCKS(out), V_BLOCKS(in)))
EXCHANGE(Alltoall, Ialltoall, COMMWATCH_ALLTOALL, EQUAL, EQUAL,
         cw_describe_alltoall(&call, out, EQUAL_BLOCKS(out), EQUAL_BLOCKS(in)))
EXCHANGE(Alltoallv, Ialltoallv, COMMWATCH_ALLTOALLV, V, V,
         cw_describe_alltoall(&call, out, V_BLOCKS(out), V_BLOCKS(in)))
COLLECTIVE(Alltoallw, Ialltoallw, COMMWATCH_ALLTOALLV,
           (const void *out, W(out, int), void *in, W(in, int), MPI_Comm comm),
           (W_ARGUMENTS(out), W_ARGUMENTS(in), comm),
           cw_describe_alltoall(&call, out, W_BLOCKS(out), W_BLOCKS(in)))

EXCHANGE(Neighbor_allgather, Ineighbor_allgather, OWN_TYPE, EQUAL, EQUAL,
         cw_describe_neighbours(&call, EQUAL_BLOCKS(out)))
EXCHANGE(Neighbor_allgatherv, Ineighbor_allgatherv, OWN_TYPE, EQUAL, V,
         cw_describe_neighbours(&call, EQUAL_BLOCKS(out)))
EXCHANGE(Neighbor_alltoall, Ineighbor_alltoall, OWN_TYPE, EQUAL, EQUAL,
         cw_describe_neighbours(&call, EQUAL_BLOCKS(out)))
EXCHANGE(Neighbor_alltoallv, Ineighbor_alltoallv, OWN_TYPE, V, V,
         cw_describe_neighbours(&call, V_BLOCKS(out)))
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, OWN_TYPE,
           (const void *out, W(out, MPI_Aint), void *in, W(in, MPI_Aint), MPI_Comm comm),
           (W_ARGUMENTS(out), W_ARGUMENTS(in), comm),
           cw_describe_neighbours(&call, W_BLOCKS(out)))
/* clang-format on */
