/* An MPI job of pairs of ranks in which one rank misbehaves on demand.
 *
 *     falter FAULT RANK FILE
 *
 * It steps until it is killed, and RANK has the FAULT for as long as FILE exists. Every rank prints
 * its process id first. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WORK_US = 5000,
    HALO = 1 << 16, /* Too large to be sent before it is received. */
};

typedef struct {
    const char *fault, *file;
    bool is_culprit;
    int rank, size;
    MPI_Comm pair, second_world;
} job;

static bool has_fault(const job *self, const char *fault)
{
    return self->is_culprit && strcmp(self->fault, fault) == 0 && access(self->file, F_OK) == 0;
}

static void hang_if(const job *self, const char *fault)
{
    while (has_fault(self, fault))
        usleep(WORK_US);
}

static void sum(MPI_Comm comm)
{
    int value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
}

/* Round a ring, with work between posting and waiting. */
static void exchange(const job *self)
{
    static char out[HALO], in[HALO];
    MPI_Request requests[2];
    int before = (self->rank + self->size - 1) % self->size, after = (self->rank + 1) % self->size;
    MPI_Irecv(in, HALO, MPI_CHAR, before, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, HALO, MPI_CHAR, after, 0, MPI_COMM_WORLD, &requests[1]);
    usleep(WORK_US);
    hang_if(self, "never-waits");
    MPI_Waitall(2, requests, (MPI_Status[2]){0});
}

static void step(const job *self)
{
    MPI_Pcontrol(1);
    exchange(self);
    usleep(WORK_US);
    hang_if(self, "never-calls");
    if (has_fault(self, "aborts"))
        MPI_Abort(MPI_COMM_WORLD, 3);
    if (has_fault(self, "crashes"))
        abort();
    sum(self->pair);
    if (has_fault(self, "wrong-order"))
        sum(self->second_world);
    if (has_fault(self, "wrong-call"))
        MPI_Barrier(MPI_COMM_WORLD);
    sum(MPI_COMM_WORLD);
    sum(self->second_world);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: falter never-calls|never-waits|wrong-call|wrong-order|aborts|crashes RANK "
              "FILE\n",
              stderr);
        return 2;
    }
    job self = {.fault = argv[1], .file = argv[3]};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &self.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &self.size);
    self.is_culprit = self.rank == strtol(argv[2], NULL, 10);
    MPI_Comm_split(MPI_COMM_WORLD, self.rank / 2, self.rank, &self.pair);
    MPI_Comm_dup(MPI_COMM_WORLD, &self.second_world);
    /* A receive that stays posted, as for an order to stop, must not look like a wait. */
    int order;
    MPI_Request standing;
    MPI_Irecv(&order, 1, MPI_INT, 0, 0, self.second_world, &standing);
    printf("rank %d has pid %d\n", self.rank, (int)getpid());
    fflush(stdout);
    for (;;)
        step(&self);
}
