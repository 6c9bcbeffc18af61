#include "agent/collectors/mpi/library.h"
#include "agent/collectors/mpi/lookup.h"

_Atomic(cw_function) cw_mpi_routes[CW_MPI_CALL_COUNT];
_Atomic(cw_function) cw_mpi_next[CW_MPI_CALL_COUNT];

#define ROW(name, arguments) {"MPI_" #name, (cw_function)cw_watch_##name},
static const struct {
    const char *name;
    cw_function watcher;
} calls[] = {CW_MPI_CALLS(ROW)};

/* For a program that took our symbol as a sign that MPI is present. */
static int no_mpi(void)
{
    return MPI_ERR_OTHER;
}

static cw_function find_next(cw_mpi_call call)
{
    cw_function next = atomic_load(&cw_mpi_next[call]);
    if (!next) {
        next = (cw_function)cw_lookup_next(calls[call].name);
        atomic_store(&cw_mpi_next[call], next);
    }
    return next;
}

cw_function cw_mpi_find_route(cw_mpi_call call)
{
    cw_function next = find_next(call);
    if (!next)
        return (cw_function)no_mpi;
    /* These two have no handles among their arguments, and decide whether to watch the rest. */
    if (call == CW_MPI_Init || call == CW_MPI_Init_thread)
        return calls[call].watcher;
    cw_function earlier = NULL;
    return atomic_compare_exchange_strong(&cw_mpi_routes[call], &earlier, next) ? next : earlier;
}

bool cw_mpi_find_all(void)
{
    for (cw_mpi_call call = 0; call < CW_MPI_CALL_COUNT; call++) {
        if (!find_next(call))
            return false;
    }
    return true;
}

void cw_mpi_reroute(bool watching)
{
    for (cw_mpi_call call = 0; call < CW_MPI_CALL_COUNT; call++)
        atomic_store(&cw_mpi_routes[call], watching ? calls[call].watcher : find_next(call));
}

const char *cw_mpi_call_name(cw_mpi_call call)
{
    return calls[call].name;
}
