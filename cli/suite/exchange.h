/* One collective of one type and size on one rank, in place. Sizes mean what they do in nccl-tests:
 * the whole buffer, with each rank's share rounded down to 16 bytes. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#include "cli/suite/pattern.h"

typedef struct cw_collective cw_collective;

typedef struct {
    const cw_collective *collective;
    const cw_element *element;
    MPI_Comm communicator;
    int group, rank, ranks;
    int64_t bytes;        /* After rounding. 0 if the size is too small for the group. */
    int64_t count;        /* Of elements in a rank's share, or for all_reduce in the buffer. */
    int64_t needed_bytes; /* With the copies that MPI may make. */
    double bus_factor;
    bool reduces;
    /* The rest is private. */
    int64_t unit_bytes;
    MPI_Datatype unit;
    MPI_Op sum;
    void *buffer;
} cw_exchange;

/* Only works the sizes out. The names must be of the acceptance matrix. */
cw_exchange cw_exchange_of(const char *collective, const char *type, int64_t size,
                           MPI_Comm communicator, int group);

/* False if the memory is refused. It must be closed either way. */
bool cw_exchange_open(cw_exchange *x);

void cw_exchange_fill(const cw_exchange *x);
void cw_exchange_call(const cw_exchange *x);

/* After a fill and one call. */
int64_t cw_exchange_count_wrong(const cw_exchange *x);

void cw_exchange_close(cw_exchange *x);
