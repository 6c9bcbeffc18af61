/* Who is in a communicator, by global rank, and who are a rank's neighbours there. */
#include <stdlib.h>
#include <string.h>

#include "agent/collectors/mpi/comms.h"

/* Fills in the global ranks of the group that `get` gives. */
static bool translate(int (*get)(MPI_Comm, MPI_Group *), MPI_Comm handle, int count, int *global)
{
    int *local = malloc((size_t)count * sizeof *local);
    MPI_Group group, world;
    bool known = false;
    if (local && get(handle, &group) == MPI_SUCCESS) {
        for (int i = 0; i < count; i++)
            local[i] = i;
        cw_mpi.Comm_group(cw_mpi.world, &world);
        known = cw_mpi.Group_translate_ranks(group, count, local, world, global) == MPI_SUCCESS;
        cw_mpi.Group_free(&world);
        cw_mpi.Group_free(&group);
    }
    for (int i = 0; known && i < count; i++)
        known = global[i] != MPI_UNDEFINED;
    free(local);
    return known;
}

static bool ask_members(cw_comm *comm, MPI_Comm handle)
{
    /* Open MPI takes time quadratic in the number of ranks to translate them. */
    if (handle == cw_mpi.world) {
        for (int i = 0; i < comm->size; i++)
            comm->members[i] = i;
        return true;
    }
    return translate(cw_mpi.Comm_group, handle, comm->size, comm->members + comm->base) &&
           (!comm->inter || translate(cw_mpi.Comm_remote_group, handle, comm->peer_count,
                                      comm->members + comm->peer_base));
}

static bool ask_both_sides(cw_comm *comm, MPI_Comm handle)
{
    comm->peer_base = comm->size;
    if (!ask_members(comm, handle))
        return false;
    if (comm->members[0] < comm->members[comm->peer_base])
        return true;
    comm->base = comm->peer_count;
    comm->peer_base = 0;
    return ask_members(comm, handle);
}

/* These give the ranks that this one sends to, in memory that the caller frees. */

static int *grid_neighbours(MPI_Comm handle, int *count)
{
    int dimensions = 0;
    cw_mpi.Cartdim_get(handle, &dimensions);
    *count = 2 * dimensions;
    int *peers = calloc((size_t)*count + 1, sizeof *peers);
    for (int i = 0; peers && i < dimensions; i++)
        cw_mpi.Cart_shift(handle, i, 1, &peers[2 * i], &peers[2 * i + 1]);
    return peers;
}

static int *graph_neighbours(MPI_Comm handle, int rank, int *count)
{
    cw_mpi.Graph_neighbors_count(handle, rank, count);
    int *peers = calloc((size_t)*count + 1, sizeof *peers);
    if (peers)
        cw_mpi.Graph_neighbors(handle, rank, *count, peers);
    return peers;
}

static int *distributed_neighbours(MPI_Comm handle, int *count)
{
    int in = 0, weighted;
    cw_mpi.Dist_graph_neighbors_count(handle, &in, count, &weighted);
    /* The destinations come first, then room for their weights and for the sources with theirs. */
    int *peers = calloc(2 * ((size_t)*count + (size_t)in) + 1, sizeof *peers);
    if (peers) {
        int *sources = peers + 2 * *count;
        cw_mpi.Dist_graph_neighbors(handle, in, sources, sources + in, *count, peers,
                                    peers + *count);
    }
    return peers;
}

static void link_neighbours(cw_neighbour *neighbours, const int *peers, int count)
{
    for (int i = 0; i < count; i++) {
        int earlier = i - 1;
        while (earlier >= 0 && peers[earlier] != peers[i])
            earlier--;
        neighbours[i] = (cw_neighbour){.peer = peers[i], .first = earlier < 0};
        if (earlier >= 0)
            neighbours[earlier].repeat = i;
    }
}

static bool ask_neighbours(cw_comm *comm, MPI_Comm handle)
{
    int topology = MPI_UNDEFINED, count = 0;
    cw_mpi.Topo_test(handle, &topology);
    if (topology == MPI_UNDEFINED)
        return true;
    int *peers = topology == MPI_CART    ? grid_neighbours(handle, &count)
                 : topology == MPI_GRAPH ? graph_neighbours(handle, comm->rank, &count)
                                         : distributed_neighbours(handle, &count);
    comm->neighbours = peers ? calloc((size_t)count + 1, sizeof *comm->neighbours) : NULL;
    if (comm->neighbours) {
        link_neighbours(comm->neighbours, peers, count);
        comm->neighbour_count = count;
    }
    free(peers);
    return comm->neighbours != NULL;
}

bool cw_comm_ask_layout(cw_comm *comm, MPI_Comm handle)
{
    int inter = 0;
    cw_mpi.Comm_rank(handle, &comm->rank);
    cw_mpi.Comm_size(handle, &comm->size);
    cw_mpi.Comm_test_inter(handle, &inter);
    comm->inter = inter;
    comm->peer_count = comm->size;
    if (inter)
        cw_mpi.Comm_remote_size(handle, &comm->peer_count);
    comm->members = calloc((size_t)cw_comm_member_count(comm), sizeof *comm->members);
    if (!comm->members || comm->peer_count < 1)
        return false;
    return inter ? ask_both_sides(comm, handle)
                 : ask_members(comm, handle) && ask_neighbours(comm, handle);
}

static void *duplicate(const void *items, size_t size)
{
    void *copy = malloc(size + 1);
    return copy && size ? memcpy(copy, items, size) : copy;
}

bool cw_comm_copy_layout(cw_comm *comm, const cw_comm *original)
{
    comm->rank = original->rank;
    comm->size = original->size;
    comm->base = original->base;
    comm->peer_count = original->peer_count;
    comm->peer_base = original->peer_base;
    comm->inter = original->inter;
    comm->neighbour_count = original->neighbour_count;
    comm->members =
        duplicate(original->members, (size_t)cw_comm_member_count(comm) * sizeof *comm->members);
    comm->neighbours =
        duplicate(original->neighbours, (size_t)comm->neighbour_count * sizeof *comm->neighbours);
    return comm->members && comm->neighbours;
}
