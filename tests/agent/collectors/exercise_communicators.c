/* Every way to make a communicator. This comes first, since ids count world's children. */

#include "tests/agent/collectors/exercise.h"

/* Broadcasts from its first member and frees it, so that the next one gets the same handle. */
static void use_and_free(MPI_Comm *comm, const char *id, int root, int local_rank, int size)
{
    MPI_Bcast(in, 1, MPI_INT, 0, *comm);
    expect("%s seq=0 peer=%d", id, root);
    expect_member(id, local_rank, size, NULL);
    MPI_Comm_free(comm);
}

static void duplicate(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    use_and_free(&comm, "world.0", 0, me, RANKS);
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, &comm);
    use_and_free(&comm, "world.1", 0, me, RANKS);
    MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    use_and_free(&comm, "world.2", 0, me, RANKS);
}

static void split(void)
{
    /* Reversed: 2 then 0, and 3 then 1. */
    MPI_Comm comm, child;
    MPI_Comm_split(MPI_COMM_WORLD, me % 2, -me, &comm);
    const char *id = me % 2 ? "world.3-3" : "world.3-2";
    static const char *const names[][2] = {
        {"tp", "tp"}, {"cpu", NULL}, {"DP-3", "dp"}, {"epoch", NULL}, {"ppComm", "pp"}};
    for (int i = 0; i < 5; i++) {
        MPI_Comm_set_name(comm, names[i][0]);
        expect_member(id, me < 2, 2, names[i][1]);
    }
    MPI_Comm_dup(comm, &child);
    MPI_Comm_free(&comm);
    use_and_free(&child, me % 2 ? "world.3-3.0" : "world.3-2.0", 2 + me % 2, me < 2, 2);

    /* Rank 0 is left out, and must still count the call. */
    MPI_Comm_split(MPI_COMM_WORLD, me ? 0 : MPI_UNDEFINED, 0, &comm);
    if (me)
        use_and_free(&comm, "world.4-1", 1, me - 1, 3);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    use_and_free(&comm, "world.5", 0, me, RANKS);
}

/* For ids that are hashes: equal on all of `peers`, and new. */
static void expect_shared_id(const cw_op *op, MPI_Comm peers)
{
    static cw_symbol last;
    if (!op)
        return;
    cw_symbol lowest;
    PMPI_Allreduce(&op->group, &lowest, 1, MPI_INT64_T, MPI_MIN, peers);
    REQUIRE(op->group == lowest && op->group != last);
    last = op->group;
}

static void from_groups(void)
{
    MPI_Comm comm;
    MPI_Group world, some;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){3, 0}, &some);
    bool member = me == 3 || me == 0;
    for (int round = 0; member && round < 2; round++) {
        MPI_Comm_create_group(MPI_COMM_WORLD, some, 7, &comm);
        MPI_Bcast(in, 1, MPI_INT, 0, comm);
        expect_shared_id(expect("seq=0 peer=3"), comm);
        MPI_Comm_free(&comm);
    }
    MPI_Comm_create(MPI_COMM_WORLD, some, &comm);
    if (member)
        use_and_free(&comm, "world.6-3", 3, me == 0, 2);
    MPI_Group_free(&some);
    MPI_Group_free(&world);
}

static void send_to_right_neighbour(MPI_Comm *comm, const char *id)
{
    int bytes[RANKS] = {0};
    bytes[right] = 8;
    MPI_Neighbor_allgather(out, 2, MPI_INT, in, 2, MPI_INT, *comm);
    expect("%s bytes=8", id);
    expect_transfers(bytes);
    MPI_Comm_free(comm);
}

static void topologies(void)
{
    MPI_Comm comm, row;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 2}, (int[]){0, 0}, 0, &comm);
    MPI_Cart_sub(comm, (int[]){0, 1}, &row);
    use_and_free(&row, me < 2 ? "world.7.0-0" : "world.7.0-2", me & 2, me % 2, 2);
    use_and_free(&comm, "world.7", 0, me, RANKS);

    int bytes[RANKS] = {0};
    bytes[me ^ 1] = 4;
    MPI_Graph_create(MPI_COMM_WORLD, RANKS, (int[]){1, 2, 3, 4}, (int[]){1, 0, 3, 2}, 0, &comm);
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, comm);
    expect("world.8 bytes=4");
    expect_transfers(bytes);
    MPI_Comm_free(&comm);

    const int one = 1;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &me, &one, &right, &one, MPI_INFO_NULL, 0, &comm);
    send_to_right_neighbour(&comm, "world.9");
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &left, &one, 1, &right, &one, MPI_INFO_NULL,
                                   0, &comm);
    send_to_right_neighbour(&comm, "world.10");
}

/* Rank 0 on one side, and ranks 1 to 3 on the other. */
static void between_sides(void)
{
    MPI_Comm side, inter, merged;
    MPI_Comm_split(MPI_COMM_WORLD, me > 0, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, me ? 0 : 1, 0, &inter);

    MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, inter);
    const cw_op *op = expect("all_gather bytes=%d loose", me ? 4 : 12);
    expect_shared_id(op, MPI_COMM_WORLD);
    if (op)
        expect_member(text(op->group), me, RANKS, NULL);

    int root = me == 0 ? 1 : me == 2 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Gatherv(out, 5, MPI_INT, in, me == 2 ? (int[]){5} : NULL, (int[]){0}, MPI_INT, root, inter);
    expect("gather peer=%d bytes=%d loose", me % 2 ? -1 : 2, me ? 0 : 20);
    expect_transfers((int[RANKS]){0, 0, me ? 0 : 20});

    if (me == 3) {
        MPI_Send(out, 2, MPI_INT, 0, 0, inter);
        expect("send peer=0 bytes=8");
    } else if (me == 0) {
        MPI_Recv(in, 9, MPI_INT, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE);
        expect("recv peer=3 bytes=8");
    }

    MPI_Intercomm_merge(inter, me == 0, &merged);
    MPI_Bcast(in, 1, MPI_INT, 0, merged);
    expect_shared_id(expect("peer=1 !loose"), MPI_COMM_WORLD);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
    MPI_Comm_free(&side);
}

static void unseen(void)
{
    MPI_Comm comm;
    PMPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Barrier(comm);
    expect_loss();
    MPI_Comm_free(&comm);

    /* A handle that is freed and given again, both unseen, is not taken for the old one. */
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    PMPI_Comm_free(&comm);
    PMPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Allgatherv(out, 1, MPI_INT, in, (int[]){1}, (int[]){0}, MPI_INT, comm);
    expect_loss();
    MPI_Comm_free(&comm);
}

/* More than the ring can hold at once, which takes a reader that keeps up. */
static void very_many(void)
{
    for (int i = 0; checking && i < 3000; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Barrier(comm);
        MPI_Comm_free(&comm);
        expect("self-%d.%d seq=0", me, i);
    }
}

void exercise_communicators(void)
{
    expect_member("world", me, RANKS, "world");
    duplicate();
    split();
    from_groups();
    topologies();
    between_sides();
    unseen();
    very_many();
    expect_nothing();
}
