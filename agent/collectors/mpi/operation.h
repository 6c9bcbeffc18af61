/* One send, receive or collective, from its arguments to its record. */
#pragma once

#include "agent/collectors/mpi/activity.h"
#include "agent/collectors/mpi/comms.h"

/* With no group in `op`, all of the functions below record nothing. */
typedef struct {
    commwatch_op op;
    int64_t start_ns;
    int64_t element_size; /* Of a receive's datatype. */
    int peer_base;
} cw_operation;

/* Returns the communicator, or NULL if the call is not to be recorded. */
cw_comm *cw_operation_prepare(cw_operation *operation, cw_mpi_call call, commwatch_name type,
                              MPI_Comm handle);

void cw_operation_set_size(cw_operation *operation, int64_t count, MPI_Datatype datatype);

/* A receive's size is what arrives, so it gives only the type. */
void cw_operation_expect(cw_operation *operation, MPI_Datatype datatype);

void cw_operation_begin(cw_operation *operation, cw_moment start);

/* `status` gives a receive's source and size. It may be NULL. */
void cw_operation_end(cw_operation *operation, cw_moment end, const MPI_Status *status);

/* Ends it if its blocking call succeeded, and otherwise withdraws it. Returns `result`. */
int cw_operation_return(cw_operation *operation, cw_moment end, int result,
                        const MPI_Status *status);

/* The size of `count` elements, or COMMWATCH_UNKNOWN. */
int64_t cw_bytes_of(int64_t count, int64_t element_size);
