/* Communicators: their ids, their members, and finding one by its handle.
 *
 * Members agree on an id without communicating, since MPI makes them all create a parent's children
 * in the same order. The third child of world is "world.2". One that holds only some of the parent
 * also names its first member's global rank: "world.2-8". */
#pragma once

#include "agent/collectors/mpi/library.h"

enum {
    CW_COMM_ID_SIZE = 48
};

/* One place in the order in which a neighbourhood collective sends. */
typedef struct {
    int peer;   /* May be MPI_PROC_NULL. */
    int repeat; /* The next place with the same peer, or 0. */
    bool first; /* No earlier place has this peer. */
} cw_neighbour;

/* An intercommunicator is one group made of both sides, with the lower-ranked leader's first. */
typedef struct {
    MPI_Comm handle;
    commwatch_group *group; /* NULL for MPI_COMM_SELF, where nothing is recorded. */
    int rank, size;         /* As MPI gives them. */
    int base;               /* Where this side starts in the group. */
    int peer_count;         /* The ranks that calls can name: those of the other side, if any. */
    int peer_base;
    bool inter;
    int32_t *members;
    int neighbour_count;
    cw_neighbour *neighbours;
    _Atomic uint64_t children;
    _Atomic int references;
    char id[CW_COMM_ID_SIZE];
} cw_comm;

/* NULL if it is not known. Takes no lock; the result lasts until the application frees it. */
cw_comm *cw_comm_find(MPI_Comm handle);

void cw_comm_add_predefined(void);

/* After a successful call on all of `parent`, which gave this rank `handle` or MPI_COMM_NULL. */
void cw_comm_add_child(MPI_Comm parent, MPI_Comm handle);

/* The same for a duplicate, which asks MPI nothing: it may not be usable yet. */
void cw_comm_add_duplicate(MPI_Comm parent, MPI_Comm handle);

/* After a call that only the new members made. The id is `kind`, a hash of the members, and how
 * many came before with the same. */
void cw_comm_add_by_members(const char *kind, MPI_Comm handle);

/* Forgets a handle, unless MPI has given it to another communicator than `comm` since. */
void cw_comm_remove(MPI_Comm handle, cw_comm *comm);

/* Keep a communicator past its handle. Both accept NULL. */
cw_comm *cw_comm_hold(cw_comm *comm);
void cw_comm_release(cw_comm *comm);

/* From layout.c. Asks MPI for the members and neighbours. False if memory runs out, or if a member
 * is not in MPI_COMM_WORLD and so has no global rank. */
bool cw_comm_ask_layout(cw_comm *comm, MPI_Comm handle);
bool cw_comm_copy_layout(cw_comm *comm, const cw_comm *original);

static inline int cw_comm_member_count(const cw_comm *comm)
{
    return comm->size + (comm->inter ? comm->peer_count : 0);
}
