/* For one or two ranks. Rank 0 prints all that it can see of receives that fit and that are too
 * short, for each way of completing them. MPIs differ here, so the truth is its output without a
 * collector. */
#include <stdbool.h>
#include <stdio.h>

#include "tests/agent/collectors/ways.h"

enum { /* A case is a way and any of these. */
    TOO_SHORT = 1,
    PERSISTENT = 2,
    IGNORING = 4,
    VARIANTS = 8,
};

static int me;
static MPI_Comm comm;

static int class_of(int code)
{
    MPI_Error_class(code, &code);
    return code;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI gives the type. */
static void on_error(MPI_Comm *where, int *code, ...)
{
    printf(" handler(%s, %d)", *where == MPI_COMM_WORLD ? "world" : "other", class_of(*code));
}

static void complete(way how, int variant, MPI_Request *request)
{
    int done = 0, index = -1;
    MPI_Status status = {.MPI_TAG = 99, .MPI_ERROR = MPI_ERR_ROOT}; /* To show what is written. */
    printf("way %d, variant %d:", how, variant);
    int result =
        try_way(how, 1, request, &done, &index, variant & IGNORING ? MPI_STATUS_IGNORE : &status);
    printf(" result %d, done %d, index %d, gone %d, tag %d, error %d\n", class_of(result), done,
           index, *request == MPI_REQUEST_NULL, status.MPI_TAG, class_of(status.MPI_ERROR));
}

static void receive(way how, int variant)
{
    int received[2];
    MPI_Request request;
    (variant & PERSISTENT ? MPI_Recv_init : MPI_Irecv)(received, variant & TOO_SHORT ? 1 : 2,
                                                       MPI_INT, 1, 7, comm, &request);
    if (variant & PERSISTENT)
        MPI_Start(&request);
    MPI_Sendrecv(NULL, 0, MPI_INT, 1, 8, NULL, 0, MPI_INT, 1, 8, comm, MPI_STATUS_IGNORE);
    complete(how, variant, &request);
    complete(how, variant, &request); /* Now it is null or inactive. */
}

/* Empty messages go before and after, so that each finds its receive posted and precedes any test.
 */
static void run_case(way how, int variant)
{
    if (me == 0) {
        receive(how, variant);
        return;
    }
    MPI_Recv(NULL, 0, MPI_INT, 0, 8, comm, MPI_STATUS_IGNORE);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, 0, 7, comm);
    MPI_Send(NULL, 0, MPI_INT, 0, 8, comm);
}

/* A library's habit: errors return on its own communicator, and stay fatal elsewhere.
 * MPICH over UCX honours that only in a job of one rank. */
static void fail_in_a_library(void)
{
    int received;
    MPI_Request request;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Irecv(&received, 1, MPI_INT, me, 0, comm, &request);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, me, 0, comm);
    printf("in a library: result %d\n", class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)));
}

int main(int argc, char **argv)
{
    MPI_Errhandler handlers[] = {MPI_ERRORS_RETURN, MPI_ERRHANDLER_NULL};
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(on_error, &handlers[1]);
    if (size == 1)
        fail_in_a_library();
    for (int i = 0; size == 2 && i < 2; i++) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, handlers[i]);
        MPI_Comm_set_errhandler(comm, handlers[i]);
        for (int number = 0; number < WAYS * VARIANTS; number++)
            run_case(number / VARIANTS, number % VARIANTS);
    }
    return MPI_Finalize();
}
