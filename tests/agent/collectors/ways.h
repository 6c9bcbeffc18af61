/* The eight calls that complete requests, behind one signature. */
#pragma once

#include <mpi.h>

typedef enum {
    WAIT,
    WAITALL,
    WAITANY,
    WAITSOME,
    TEST,
    TESTALL,
    TESTANY,
    TESTSOME,
    WAYS,
} way;

/* A call for one request takes the middle one. */
static inline int try_way(way how, int count, MPI_Request *requests, int *done, int *indexes,
                          MPI_Status *given)
{
    MPI_Status *volatile statuses = given; /* gcc takes MPICH's "ignore" for an empty array. */
    switch (how) {
    case WAIT:
        return MPI_Wait(&requests[count / 2], statuses);
    case WAITALL:
        return MPI_Waitall(count, requests, statuses);
    case WAITANY:
        return MPI_Waitany(count, requests, indexes, statuses);
    case WAITSOME:
        return MPI_Waitsome(count, requests, done, indexes, statuses);
    case TEST:
        return MPI_Test(&requests[count / 2], done, statuses);
    case TESTALL:
        return MPI_Testall(count, requests, done, statuses);
    case TESTANY:
        return MPI_Testany(count, requests, indexes, done, statuses);
    default:
        return MPI_Testsome(count, requests, done, indexes, statuses);
    }
}
