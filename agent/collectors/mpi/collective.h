/* What a collective's arguments say about its size and about who gets how much.
 *
 * MPI ignores some arguments on some ranks, where they may be anything. None of those is touched.
 */
#pragma once

#include "agent/collectors/mpi/operation.h"

/* The blocks of a buffer, one for each peer. Where there is no array, all take the single value. */
typedef struct {
    const int *counts;
    int count;
    const MPI_Datatype *types;
    MPI_Datatype type;
} cw_blocks;

typedef enum {
    CW_TO_NOBODY, /* No transfers are recorded. */
    CW_TO_ROOT,
    CW_TO_EACH_PEER,
    CW_TO_EACH_NEIGHBOUR,
} cw_recipients;

typedef struct {
    cw_operation operation;
    const cw_comm *comm;
    cw_recipients recipients;
    cw_blocks sent;
} cw_collective;

/* False if the call is not to be recorded. Otherwise one of the functions below describes it. */
bool cw_collective_prepare(cw_collective *call, cw_mpi_call name, commwatch_name type,
                           MPI_Comm handle);

/* Enters MPI, begins the operation and records its transfers. */
void cw_collective_begin(cw_collective *call);

void cw_describe_buffer(cw_collective *call, int count, MPI_Datatype type);
void cw_describe_rooted(cw_collective *call, int count, MPI_Datatype type, int root);
void cw_describe_reduce_scatter(cw_collective *call, cw_blocks received);

/* Where counts vary by peer, transfers are recorded. `out` is the send buffer or MPI_IN_PLACE. */
void cw_describe_gather(cw_collective *call, cw_blocks sent, cw_blocks received, int root,
                        bool varying);
void cw_describe_scatter(cw_collective *call, cw_blocks sent, cw_blocks received, int root);
void cw_describe_allgather(cw_collective *call, const void *out, cw_blocks sent,
                           cw_blocks received);
void cw_describe_alltoall(cw_collective *call, const void *out, cw_blocks sent, cw_blocks received);
void cw_describe_neighbours(cw_collective *call, cw_blocks sent);
