#include "agent/collectors/mpi/comms.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/collectors/text.h"

enum {
    BUCKETS = 1024
};

/* Links are never unlinked or freed, only used again, so that readers need no lock. */
typedef struct link {
    _Atomic uintptr_t handle; /* 0 while unused. */
    _Atomic(cw_comm *) comm;
    struct link *next;
} link;

/* How many communicators have been made from one list of members. */
typedef struct tally {
    uint64_t hash, count;
    struct tally *next;
} tally;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards changes to both tables. */
static _Atomic(link *) links[BUCKETS];
static tally *tallies[BUCKETS];

static _Atomic(link *) *bucket_of(MPI_Comm handle)
{
    return &links[cw_mpi_scatter((uintptr_t)handle) % BUCKETS];
}

static link *find_link(_Atomic(link *) *bucket, uintptr_t handle)
{
    link *found = atomic_load(bucket);
    while (found && atomic_load(&found->handle) != handle)
        found = found->next;
    return found;
}

cw_comm *cw_comm_find(MPI_Comm handle)
{
    link *found = find_link(bucket_of(handle), (uintptr_t)handle);
    return found ? atomic_load(&found->comm) : NULL;
}

cw_comm *cw_comm_hold(cw_comm *comm)
{
    if (comm)
        atomic_fetch_add(&comm->references, 1);
    return comm;
}

void cw_comm_release(cw_comm *comm)
{
    if (!comm || atomic_fetch_sub(&comm->references, 1) != 1)
        return;
    commwatch_group_close(comm->group);
    free(comm->members);
    free(comm->neighbours);
    free(comm);
}

/* Under the lock. NULL if memory runs out. */
static link *get_link(MPI_Comm handle)
{
    _Atomic(link *) *bucket = bucket_of(handle);
    link *found = find_link(bucket, (uintptr_t)handle);
    if (!found)
        found = find_link(bucket, 0);
    if (!found && (found = calloc(1, sizeof *found))) {
        found->next = atomic_load(bucket);
        atomic_store(bucket, found);
    }
    return found;
}

/* Takes over `comm`, which may be NULL. Whatever had the handle before is gone: another thread is
 * freeing it, or it was freed by a call that is not watched. */
static void assign(MPI_Comm handle, cw_comm *comm)
{
    pthread_mutex_lock(&lock);
    link *place = get_link(handle);
    if (place) {
        atomic_store(&place->handle, comm ? (uintptr_t)handle : 0);
        comm = atomic_exchange(&place->comm, comm);
    }
    pthread_mutex_unlock(&lock);
    cw_comm_release(comm);
}

void cw_comm_remove(MPI_Comm handle, cw_comm *comm)
{
    pthread_mutex_lock(&lock);
    link *place = find_link(bucket_of(handle), (uintptr_t)handle);
    bool removing = place && atomic_load(&place->comm) == comm;
    if (removing) {
        atomic_store(&place->handle, 0);
        atomic_store(&place->comm, NULL);
    }
    pthread_mutex_unlock(&lock);
    if (removing)
        cw_comm_release(comm);
}

/* With the layout of `original` if there is one. NULL if it cannot be watched. */
static cw_comm *make(MPI_Comm handle, const cw_comm *original)
{
    cw_comm *comm = cw_comm_hold(calloc(1, sizeof *comm));
    if (!comm)
        return NULL;
    comm->handle = handle;
    if (original ? cw_comm_copy_layout(comm, original) : cw_comm_ask_layout(comm, handle))
        return comm;
    cw_comm_release(comm);
    return NULL;
}

static void open_group(cw_comm *comm, const char *id, const char *role)
{
    cw_text_set_unique(comm->id, sizeof comm->id, id);
    commwatch_group_options options = {
        .size = sizeof options,
        .member_count = cw_comm_member_count(comm),
        .local_rank = comm->base + comm->rank,
        .id = comm->id,
        .role = role,
        .members = comm->members,
    };
    comm->group = commwatch_group_open(cw_mpi.rank, &options);
}

void cw_comm_add_predefined(void)
{
    cw_comm *world = make(cw_mpi.world, NULL), *self = make(cw_mpi.self, NULL);
    if (world)
        open_group(world, "world", "world");
    if (self)
        snprintf(self->id, sizeof self->id, "self-%d", self->members[0]);
    assign(cw_mpi.world, world);
    assign(cw_mpi.self, self);
}

static void add_numbered(MPI_Comm parent_handle, MPI_Comm handle, bool duplicate)
{
    cw_comm *parent = cw_comm_find(parent_handle);
    uint64_t number = parent ? atomic_fetch_add(&parent->children, 1) : 0;
    if (handle == cw_mpi.no_comm)
        return;
    cw_comm *comm = parent ? make(handle, duplicate ? parent : NULL) : NULL;
    if (comm) {
        char id[2 * CW_COMM_ID_SIZE];
        snprintf(id, sizeof id, "%s.%" PRIu64, parent->id, number);
        /* The children of one call share no member. */
        if (cw_comm_member_count(comm) < cw_comm_member_count(parent))
            cw_text_append(id, sizeof id, "-%d", comm->members[0]);
        open_group(comm, id, NULL);
    }
    assign(handle, comm);
}

void cw_comm_add_child(MPI_Comm parent, MPI_Comm handle)
{
    add_numbered(parent, handle, false);
}

void cw_comm_add_duplicate(MPI_Comm parent, MPI_Comm handle)
{
    add_numbered(parent, handle, true);
}

/* How many came before with this hash, or -1 if memory runs out. */
static int64_t count_before(uint64_t hash)
{
    pthread_mutex_lock(&lock);
    tally **place = &tallies[hash % BUCKETS];
    while (*place && (*place)->hash != hash)
        place = &(*place)->next;
    if (!*place && (*place = calloc(1, sizeof **place)))
        (*place)->hash = hash;
    int64_t count = *place ? (int64_t)(*place)->count++ : -1;
    pthread_mutex_unlock(&lock);
    return count;
}

static bool name_by_members(cw_comm *comm, const char *kind)
{
    int first_side = comm->base ? comm->peer_count : comm->size;
    uint64_t hash = cw_hash_bytes(cw_hash_text(kind), &first_side, sizeof first_side);
    hash = cw_hash_bytes(hash, comm->members,
                         (size_t)cw_comm_member_count(comm) * sizeof *comm->members);
    int64_t count = count_before(hash);
    if (count < 0)
        return false;
    char id[3 * CW_COMM_ID_SIZE];
    snprintf(id, sizeof id, "%s-%d-%08" PRIx32 ".%" PRId64, kind, comm->members[0],
             (uint32_t)(hash ^ hash >> 32), count);
    open_group(comm, id, NULL);
    return true;
}

void cw_comm_add_by_members(const char *kind, MPI_Comm handle)
{
    if (handle == cw_mpi.no_comm)
        return;
    cw_comm *comm = make(handle, NULL);
    if (comm && !name_by_members(comm, kind)) {
        cw_comm_release(comm);
        comm = NULL;
    }
    assign(handle, comm);
}
