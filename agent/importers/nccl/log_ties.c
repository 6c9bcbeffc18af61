/* Only the lines that begin and end a communicator's set-up name it. Those between are its own if
 * they come from the same thread. Since NCCL 2.22 connections are made later, on first use, and
 * then it takes elimination to tell whose they are. */
#include "agent/importers/nccl/log_state.h"

enum {
    MAX_WAITING = 1 << 16
};

cw_log_comm *cw_log_comm_under_way(const cw_log_process *process, const cw_log_thread *own)
{
    return own->comm ? CW_AT(&process->comms, cw_log_comm, own->comm - 1) : NULL;
}

static void keep(cw_log_process *process, const cw_log_comm *comm, bool is_its_own, cw_route route)
{
    bool is_anybodys = route.part == CW_ROUTE_RING;
    if ((route.size != CW_NULL && route.size != comm->size) ||
        (route.local_rank != comm->local_rank && !is_anybodys))
        return;
    route.rank = comm - CW_AT(&process->comms, cw_log_comm, 0);
    route.group = is_its_own ? comm->key : CW_NULL;
    bool added;
    cw_route *known = cw_map_insert(&process->routes, &route, &added);
    if (added)
        *known = route;
    cw_row_fold(cw_kind_schema(CW_ROUTE), known, &route);
    process->has_news = true;
}

/* Where a connection was made for rings, it leads to the next member. */
static cw_route ring_step(cw_route connection)
{
    connection.part = CW_ROUTE_RING;
    connection.link = connection.transport = connection.relay = CW_NULL;
    return connection;
}

/* The last communicator that could have made all these connections, and how many could. */
static cw_log_comm *eliminate(const cw_log_process *process, const cw_route *connections,
                              size_t count, cw_log_purpose why, size_t *candidates)
{
    cw_log_comm *found = NULL;
    *candidates = 0;
    CW_EACH (cw_log_comm, comm, &process->comms) {
        bool fits = !comm->is_gone && !(why == CW_FOR_RINGS && comm->has_rings) &&
                    !(why == CW_FOR_TREES && comm->has_trees);
        for (size_t i = 0; i < count && fits; i++)
            fits =
                connections[i].local_rank == comm->local_rank && connections[i].peer < comm->size;
        if (!fits || comm->size < 2)
            continue;
        if (found && found->bus_id != comm->bus_id)
            return NULL; /* Not even the sender is known. */
        found = comm;
        ++*candidates;
    }
    return found;
}

static void keep_connection(cw_log_process *process, cw_log_comm *comm, const cw_route *connection)
{
    size_t candidates = 1;
    if (!comm)
        comm = eliminate(process, connection, 1, CW_FOR_ANYTHING, &candidates);
    if (comm)
        keep(process, comm, candidates == 1, *connection);
}

void cw_log_keep_connections(cw_log_process *process, cw_log_thread *own)
{
    for (; own->kept < own->connections.count && !own->unnamed.count; own->kept++)
        keep_connection(process, cw_log_comm_under_way(process, own),
                        CW_AT(&own->connections, cw_route, own->kept));
}

static void forget_connections(cw_log_thread *own)
{
    cw_array_free(&own->connections);
    own->kept = 0;
}

static void hold_unnamed(cw_log_thread *own, cw_log_purpose why)
{
    CW_EACH (const cw_route, connection, &own->connections) {
        *CW_PUSH(&own->unnamed, cw_route) = *connection;
        if (why == CW_FOR_RINGS)
            *CW_PUSH(&own->unnamed, cw_route) = ring_step(*connection);
    }
    forget_connections(own);
}

void cw_log_note_connected(cw_log_process *process, cw_log_thread *own, cw_log_comm *named,
                           cw_log_purpose why)
{
    if (own->unnamed.count) {
        hold_unnamed(own, why);
        return;
    }
    cw_log_comm *comm = named ? named : cw_log_comm_under_way(process, own);
    size_t candidates = 1;
    if (!comm)
        comm = eliminate(process, own->connections.items, own->connections.count, why, &candidates);
    if (comm && candidates == 1) {
        CW_EACH (const cw_route, connection, &own->connections) {
            keep(process, comm, true, *connection);
            if (why == CW_FOR_RINGS)
                keep(process, comm, true, ring_step(*connection));
        }
        comm->has_rings |= why == CW_FOR_RINGS;
        comm->has_trees |= why == CW_FOR_TREES;
    } else {
        cw_log_keep_connections(process, own);
    }
    forget_connections(own);
}

void cw_log_note_route(cw_log_process *process, cw_log_thread *own, cw_log_comm *named,
                       const cw_route *route, bool is_of_messages)
{
    cw_log_comm *comm = named ? named : cw_log_comm_under_way(process, own);
    if (route->part != CW_ROUTE_CONNECTION) {
        if (comm)
            keep(process, comm, true, *route);
        else if (own->unnamed.count < MAX_WAITING)
            *CW_PUSH(&own->unnamed, cw_route) = *route;
        return;
    }
    if (is_of_messages || named)
        keep_connection(process, comm, route);
    if (is_of_messages || own->connections.count == MAX_WAITING)
        return;
    own->kept += named && own->kept == own->connections.count;
    *CW_PUSH(&own->connections, cw_route) = *route;
}

void cw_log_end_set_up(cw_log_process *process, cw_log_thread *own, const cw_log_comm *ended)
{
    if (ended) {
        hold_unnamed(own, CW_FOR_ANYTHING);
        CW_EACH (const cw_route, route, &own->unnamed)
            keep(process, ended, true, *route);
    }
    cw_array_free(&own->unnamed);
    cw_log_keep_connections(process, own);
    forget_connections(own);
    own->comm = 0;
}
