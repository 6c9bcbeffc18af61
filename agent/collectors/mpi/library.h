/* The MPI library in this process. All that differs between Open MPI and MPICH is behind this.
 *
 * Open MPI's predefined handles are addresses of its variables, which must not be named directly:
 * the collector would then fail to load without it. Use the copies in `cw_mpi`. */
#pragma once

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/collectors/commwatch.h"
#include "agent/collectors/mpi/calls.h"

/* What the collector asks MPI on its own account. None of these communicates. */
/* clang-format off */
#define CW_MPI_QUERIES(X)                                                                          \
    X(Comm_rank) X(Comm_size) X(Comm_test_inter) X(Comm_group) X(Comm_remote_size)                 \
    X(Comm_remote_group) X(Group_translate_ranks) X(Group_free) X(Topo_test) X(Cartdim_get)        \
    X(Cart_shift) X(Graph_neighbors_count) X(Graph_neighbors) X(Dist_graph_neighbors_count)        \
    X(Dist_graph_neighbors) X(Type_size_x) X(Get_elements_x) X(Test_cancelled) X(Error_class)      \
    X(Request_get_status) X(Comm_get_errhandler) X(Errhandler_free) X(Comm_call_errhandler)        \
    X(Get_library_version)
/* clang-format on */

enum {
    CW_MPI_DATATYPES = 16
};

typedef struct {
    MPI_Datatype handle;
    commwatch_name name; /* 0 for all but the common predefined ones. */
    int64_t size;        /* Negative if unknown. */
} cw_datatype;

#define CW_MPI_QUERY_FIELD(name) __typeof__(PMPI_##name) *(name);

/* Set during MPI_Init and constant afterwards. */
typedef struct {
    CW_MPI_QUERIES(CW_MPI_QUERY_FIELD)
    MPI_Comm world, self, no_comm;
    MPI_Request no_request;
    MPI_Request finished_request; /* Open MPI's handle for what finished within its call. */
    MPI_Datatype no_datatype, byte;
    cw_datatype datatypes[CW_MPI_DATATYPES];
    commwatch_name call_names[CW_MPI_CALL_COUNT];
    commwatch_name type_names[CW_MPI_CALL_COUNT]; /* For collectives of no well-known type. */
    commwatch_name local_link;
    commwatch_op blank_op; /* Copying this is faster than how compilers zero a struct. */
    commwatch_rank *rank;
} cw_mpi_library;

extern cw_mpi_library cw_mpi;

/* "openmpi" or "mpich". */
extern const char cw_mpi_flavour[];

/* Whether MPI_Testany, and MPI_Waitall with statuses, succeed on a persistent request that failed.
 */
extern const bool cw_mpi_hides_failures;

/* Fills in the queries, handles and names. False if the process uses another MPI than ours. */
bool cw_mpi_attach(void);

/* Whether this is one of the handles that MPI gives to all requests that are already complete. */
bool cw_mpi_is_finished(MPI_Request request);

/* Whether asking for the status of a request that has failed would call the program's own error
 * handler, which the wait that follows then calls again. */
bool cw_mpi_asking_calls_handler(void);

/* The first knows only the common predefined types; the second asks MPI about any other. */
cw_datatype cw_mpi_common_datatype(MPI_Datatype handle);
cw_datatype cw_mpi_datatype(MPI_Datatype handle);

#define CW_MPI_WATCHER(name, arguments) __typeof__(MPI_##name) cw_watch_##name;
CW_MPI_CALLS(CW_MPI_WATCHER)

/* The function that the application meant to call. */
#define CW_NEXT(name)                                                                              \
    ((__typeof__(&MPI_##name))atomic_load_explicit(&cw_mpi_next[CW_MPI_##name],                    \
                                                   memory_order_relaxed))

/* Takes the parentheses off a list, for macros that define watchers. */
#define CW_UNPACK(...) __VA_ARGS__

static inline uint64_t cw_mpi_scatter(uint64_t handle)
{
    return handle * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}
