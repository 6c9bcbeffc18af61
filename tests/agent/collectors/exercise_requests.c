/* The wait and test calls, and many threads using them. */
#include <pthread.h>

#include "common/clock.h"
#include "tests/agent/collectors/exercise.h"
#include "tests/agent/collectors/ways.h"

enum {
    MANY = 300,
    THREADS = 4,
    ROUNDS = 2000,
};

/* gcc takes MPICH's constant for an array of no length. */
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;

/* Completes the middle one of three requests. */
static void complete_by(way how, MPI_Request request)
{
    MPI_Request all[] = {MPI_REQUEST_NULL, request, MPI_REQUEST_NULL};
    int done, index[3] = {1};
    while (all[1] != MPI_REQUEST_NULL)
        try_way(how, 3, all, &done, index, MPI_STATUS_IGNORE);
    REQUIRE(index[0] == 1);
}

static void complete_finished(way how)
{
    MPI_Request request;
    MPI_Irecv(in, 99, MPI_INT, MPI_ANY_SOURCE, how, MPI_COMM_WORLD, &request);
    MPI_Send(out, 1 + (int)how, MPI_INT, right, how, MPI_COMM_WORLD);
    for (int done = 0; !done;)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    complete_by(how, request);
    expect("send");
    expect("recv world seq=%d peer=%d bytes=%d unobserved", how, left, 4 + 4 * how);
}

/* Rank 1 sends late. Whether rank 0 got to its call first is up to the scheduler, so both try until
 * it has, which a test can never show. */
static void complete_unfinished(way how)
{
    for (int observed = 0, tries = 0; !observed; tries++) {
        REQUIRE(tries < 20);
        meet();
        if (me == 0) {
            MPI_Request request;
            MPI_Irecv(in, 9, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
            complete_by(how, request);
            const cw_op *op = expect("recv peer=1 bytes=8 %s", how >= TEST ? "unobserved" : "");
            observed = !op || how >= TEST || op->flags == CW_NULL;
        } else if (me == 1) {
            cw_sleep_ns((how >= TEST ? 1 : 10 + 10 * tries) * CW_MILLISECOND);
            MPI_Send(out, 2, MPI_INT, 0, 0, MPI_COMM_WORLD);
            expect("send peer=0");
        }
        PMPI_Bcast(&observed, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
}

/* Small sends finish at once and share one handle. Ends may come in any order. */
static void complete_many(void)
{
    static MPI_Request requests[2 * MANY];
    static char buffers[MANY][MANY];
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < MANY; i++) {
        MPI_Irecv(buffers[i], MANY, MPI_CHAR, left, 0, comm, &requests[i]);
        MPI_Isend(out, i, MPI_CHAR, right, 0, comm, &requests[MANY + i]);
    }
    MPI_Comm_free(&comm);
    MPI_Waitall(2 * MANY, requests, no_statuses);
    for (int i = 0; i < 2 * MANY; i++) {
        const cw_op *op = next_op();
        REQUIRE(!op || op->bytes == op->seq);
    }
}

void exercise_requests(void)
{
    for (way how = 0; how < WAYS; how++)
        complete_finished(how);
    for (way how = 0; how < WAYS; how++)
        complete_unfinished(how);
    complete_many();
    expect_nothing();
}

/* Handles pass between threads as fast as MPI frees them. A size shows whose record it is. */
static void *talk_to_self(void *argument)
{
    MPI_Comm comm = *(MPI_Comm *)argument;
    char buffer[100];
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Request requests[2];
        MPI_Irecv(buffer, 100, MPI_CHAR, MPI_ANY_SOURCE, 0, comm, &requests[0]);
        MPI_Issend(out, i % 100, MPI_CHAR, 0, 0, comm, &requests[1]);
        complete_by(i % WAYS, requests[0]);
        complete_by(i / WAYS % WAYS, requests[1]);
    }
    return NULL;
}

void exercise_threads(void)
{
    pthread_t threads[THREADS];
    MPI_Comm comms[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, talk_to_self, &comms[i]) == 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
    for (int i = 0; i < 2 * THREADS * ROUNDS; i++) {
        const cw_op *op = next_op();
        REQUIRE(!op || (op->peer == me && op->bytes == op->seq % 100));
    }
    expect_nothing();
}
