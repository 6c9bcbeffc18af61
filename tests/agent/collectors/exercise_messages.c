/* Point-to-point calls. Mostly each rank sends to its right and receives from its left. */
#include "tests/agent/collectors/exercise.h"

static MPI_Comm comm;
static int sent, received;

static void expect_send(const char *words, int bytes)
{
    expect("%s send seq=%d peer=%d bytes=%d", words, sent++, right, bytes);
}

static void expect_recv(const char *words, int bytes)
{
    expect("%s recv seq=%d peer=%d bytes=%d", words, received++, left, bytes);
}

/* The receive is posted first, as a ready send needs. */
static MPI_Request post_receive(void)
{
    MPI_Request request;
    MPI_Irecv(in, BUFFER, MPI_INT, left, 0, comm, &request);
    meet();
    return request;
}

static void send_in_each_mode(void)
{
    static const struct {
        __typeof__(&MPI_Send) blocking;
        __typeof__(&MPI_Isend) immediate, persistent;
        const char *names[3];
    } modes[] = {
        {MPI_Send, MPI_Isend, MPI_Send_init, {"MPI_Send", "MPI_Isend", "MPI_Send_init"}},
        {MPI_Bsend, MPI_Ibsend, MPI_Bsend_init, {"MPI_Bsend", "MPI_Ibsend", "MPI_Bsend_init"}},
        {MPI_Ssend, MPI_Issend, MPI_Ssend_init, {"MPI_Ssend", "MPI_Issend", "MPI_Ssend_init"}},
        {MPI_Rsend, MPI_Irsend, MPI_Rsend_init, {"MPI_Rsend", "MPI_Irsend", "MPI_Rsend_init"}},
    };
    static char space[1 << 16];
    MPI_Buffer_attach(space, sizeof space);
    for (int i = 0; i < 12; i++) {
        int mode = i / 3, form = i % 3, count = 100 * i + 1;
        MPI_Request recv = post_receive(), send = MPI_REQUEST_NULL;
        if (form == 0)
            modes[mode].blocking(out, count, MPI_INT, right, 0, comm);
        else
            (form == 1 ? modes[mode].immediate : modes[mode].persistent)(out, count, MPI_INT, right,
                                                                         0, comm, &send);
        if (form == 2)
            MPI_Start(&send);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        MPI_Wait(&recv, MPI_STATUS_IGNORE);
        REQUIRE(in[count - 1] == left + 1);
        expect_send(modes[mode].names[form], 4 * count);
        expect_recv("MPI_Irecv int32", 4 * count);
        if (form == 2)
            MPI_Request_free(&send);
    }
    MPI_Buffer_detach(&(void *){0}, &(int){0});
}

static void receive_in_each_way(void)
{
    MPI_Status status;
    MPI_Send(out, 3, MPI_INT, right, 5, comm);
    MPI_Recv(in, 99, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    expect_send("count=3 int32", 12);
    expect_recv("MPI_Recv count=3 !unobserved", 12);

    /* 3 blocks of 2 doubles, with gaps that are not sent. */
    MPI_Datatype strided;
    MPI_Type_vector(3, 2, 5, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    MPI_Sendrecv(out, 2, strided, right, 6, in, 9, strided, left, 6, comm, &status);
    REQUIRE(status.MPI_SOURCE == left && status.MPI_TAG == 6);
    expect_send("MPI_Sendrecv count=-1", 96);
    expect_recv("MPI_Sendrecv", 96);
    MPI_Type_free(&strided);

    MPI_Sendrecv_replace(in, 5, MPI_INT, right, 0, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    expect_send("MPI_Sendrecv_replace", 20);
    expect_recv("MPI_Sendrecv_replace", 20);

    MPI_Message message;
    MPI_Send(out, 0, MPI_INT, right, 0, comm);
    MPI_Probe(left, 0, comm, &status);
    MPI_Mprobe(MPI_ANY_SOURCE, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 9, MPI_INT, &message, MPI_STATUS_IGNORE);
    expect_send("MPI_Send", 0);
    expect_recv("MPI_Mrecv", 0);

    MPI_Request request;
    MPI_Send(out, 7, MPI_INT, right, 0, comm);
    for (int found = 0; !found;)
        MPI_Iprobe(left, 0, comm, &found, &status);
    for (int found = 0; !found;)
        MPI_Improbe(left, 0, comm, &found, &message, &status);
    MPI_Imrecv(in, 9, MPI_INT, &message, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_send("MPI_Send", 28);
    expect_recv("MPI_Imrecv", 28);
}

static void talk_to_nobody(void)
{
    MPI_Request requests[3];
    MPI_Message message;
    MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
    MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE);
    MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[1]);
    MPI_Send_init(out, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[2]);
    MPI_Start(&requests[2]);
    MPI_Waitall(3, requests, (MPI_Status[3]){0});
    MPI_Request_free(&requests[2]);
    MPI_Mprobe(MPI_PROC_NULL, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_SELF);
    expect_nothing();
}

/* Neither a cancelled receive nor a refused call takes a number. */
static void withdraw(void)
{
    MPI_Request request;
    MPI_Irecv(in, 1, MPI_INT, left, 99, comm, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    REQUIRE(MPI_Send(out, 1, MPI_DATATYPE_NULL, right, 0, comm) != MPI_SUCCESS);
    REQUIRE(MPI_Isend(out, 1, MPI_INT, 1000, 0, comm, &request) != MPI_SUCCESS);
    expect_nothing();

    MPI_Send(out, 2, MPI_INT, right, 0, comm);
    REQUIRE(MPI_Recv(in, 1, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    expect_send("MPI_Send", 8);
    expect_loss();
    received++;

    MPI_Issend(out, 4, MPI_INT, right, 0, comm, &request);
    MPI_Request_free(&request);
    meet();
    MPI_Recv(in, 4, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE);
    expect_send("MPI_Issend unobserved", 16);
    expect_recv("MPI_Recv", 16);
}

/* Frees the communicator after the first round: the requests keep it. */
static void repeat_persistent(void)
{
    MPI_Request requests[2];
    MPI_Ssend_init(out, 6, MPI_INT, right, 0, comm, &requests[0]);
    MPI_Recv_init(in, 9, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[1]);
    for (int round = 0; round < 3; round++) {
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
        expect_nothing();
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
        expect_send("MPI_Ssend_init", 24);
        expect_recv("MPI_Recv_init", 24);
        if (round == 0)
            MPI_Comm_free(&comm);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

void exercise_messages(void)
{
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    send_in_each_mode();
    receive_in_each_way();
    talk_to_nobody();
    withdraw();
    repeat_persistent();
    expect_nothing();
}
