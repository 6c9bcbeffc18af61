/* The calls that make, name and free communicators. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "agent/collectors/mpi/activity.h"
#include "agent/collectors/mpi/comms.h"
#include "agent/collectors/text.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists and a statement. */
#define CREATOR(name, parameters, arguments, add)                                                  \
    int cw_watch_##name parameters                                                                 \
    {                                                                                              \
        cw_activity_enter();                                                                       \
        int result = CW_NEXT(name) arguments;                                                      \
        if (result == MPI_SUCCESS)                                                                 \
            add;                                                                                   \
        return cw_activity_leave_with(result);                                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define CHILD(name, parameters, arguments)                                                         \
    CREATOR(name, parameters, arguments, cw_comm_add_child(parent, *made))
#define DUPLICATE(name, parameters, arguments)                                                     \
    CREATOR(name, parameters, arguments, cw_comm_add_duplicate(parent, *made))

/* Threads may make groups of the same members at once, if they use other tags or parents. */
static void add_subgroup(MPI_Comm parent_handle, int tag, MPI_Comm handle)
{
    const cw_comm *parent = cw_comm_find(parent_handle);
    char kind[CW_COMM_ID_SIZE + 16];
    snprintf(kind, sizeof kind, "%s.g%d", parent ? parent->id : "", tag);
    cw_comm_add_by_members(kind, handle);
}

/* clang-format off */
DUPLICATE(Comm_dup, (MPI_Comm parent, MPI_Comm *made), (parent, made))
DUPLICATE(Comm_dup_with_info, (MPI_Comm parent, MPI_Info info, MPI_Comm *made),
          (parent, info, made))
DUPLICATE(Comm_idup, (MPI_Comm parent, MPI_Comm *made, MPI_Request *request),
          (parent, made, request))

CHILD(Comm_split, (MPI_Comm parent, int colour, int key, MPI_Comm *made),
      (parent, colour, key, made))
CHILD(Comm_split_type, (MPI_Comm parent, int kind, int key, MPI_Info info, MPI_Comm *made),
      (parent, kind, key, info, made))
CHILD(Comm_create, (MPI_Comm parent, MPI_Group group, MPI_Comm *made), (parent, group, made))
CHILD(Cart_create,
      (MPI_Comm parent, int count, const int sizes[], const int periodic[], int reorder,
       MPI_Comm *made),
      (parent, count, sizes, periodic, reorder, made))
CHILD(Cart_sub, (MPI_Comm parent, const int kept[], MPI_Comm *made), (parent, kept, made))
CHILD(Graph_create,
      (MPI_Comm parent, int count, const int ends[], const int edges[], int reorder,
       MPI_Comm *made),
      (parent, count, ends, edges, reorder, made))
CHILD(Dist_graph_create,
      (MPI_Comm parent, int count, const int sources[], const int degrees[], const int targets[],
       const int weights[], MPI_Info info, int reorder, MPI_Comm *made),
      (parent, count, sources, degrees, targets, weights, info, reorder, made))
CHILD(Dist_graph_create_adjacent,
      (MPI_Comm parent, int in, const int sources[], const int in_weights[], int out,
       const int targets[], const int out_weights[], MPI_Info info, int reorder, MPI_Comm *made),
      (parent, in, sources, in_weights, out, targets, out_weights, info, reorder, made))
CHILD(Intercomm_merge, (MPI_Comm parent, int high, MPI_Comm *made), (parent, high, made))

CREATOR(Comm_create_group, (MPI_Comm parent, MPI_Group group, int tag, MPI_Comm *made),
        (parent, group, tag, made), add_subgroup(parent, tag, *made))
CREATOR(Intercomm_create,
        (MPI_Comm side, int leader, MPI_Comm bridge, int other_leader, int tag, MPI_Comm *made),
        (side, leader, bridge, other_leader, tag, made), cw_comm_add_by_members("inter", *made))
/* clang-format on */

/* "tp", "TP-3", "dpComm" and "ppgroup" have a role; "cpu" and "epoch" do not. */
static const char *role_of(const char *name)
{
    static const char *const roles[] = {"tp", "dp", "pp", "ep", "cp"};
    for (size_t i = 0; i < CW_LENGTH(roles); i++) {
        if (strncasecmp(name, roles[i], 2) != 0)
            continue;
        bool same_word = isalpha((unsigned char)name[2]) &&
                         !(islower((unsigned char)name[1]) && isupper((unsigned char)name[2]));
        if (!same_word || !strncasecmp(name + 2, "comm", 4) || !strncasecmp(name + 2, "group", 5))
            return roles[i];
    }
    return ""; /* NULL would keep the role of its former name. */
}

int cw_watch_Comm_set_name(MPI_Comm handle, const char *name)
{
    int result = CW_NEXT(Comm_set_name)(handle, name);
    const cw_comm *comm = cw_comm_find(handle);
    if (result == MPI_SUCCESS && comm && name)
        commwatch_group_describe(comm->group, handle == cw_mpi.world ? "world" : role_of(name),
                                 name, NULL);
    return result;
}

/* The communicator stays known during the call, in which attribute callbacks may still use it. */
static int free_with(int (*call)(MPI_Comm *), MPI_Comm *handle)
{
    MPI_Comm freed = handle ? *handle : cw_mpi.no_comm;
    cw_comm *comm = cw_comm_hold(cw_comm_find(freed));
    cw_activity_enter();
    int result = call(handle);
    if (result == MPI_SUCCESS && comm)
        cw_comm_remove(freed, comm);
    cw_comm_release(comm);
    return cw_activity_leave_with(result);
}

int cw_watch_Comm_free(MPI_Comm *handle)
{
    return free_with(CW_NEXT(Comm_free), handle);
}

int cw_watch_Comm_disconnect(MPI_Comm *handle)
{
    return free_with(CW_NEXT(Comm_disconnect), handle);
}
