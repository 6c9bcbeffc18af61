/* Starting, stepping and finishing. */
#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "agent/collectors/mpi/activity.h"
#include "agent/collectors/mpi/comms.h"
#include "agent/collectors/mpi/requests.h"
#include "agent/collectors/process.h"
#include "agent/collectors/text.h"

static void describe_version(char *line, size_t size)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    cw_mpi.Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    for (char *tab; (tab = strchr(version, '\t'));)
        *tab = ' ';
    cw_text_append(line, size, "mpi=%.100s", version);
}

static void start_watching(void)
{
    if (cw_env_is_on("COMMWATCH_DISABLE") || !cw_mpi_attach())
        return;
    char versions[128] = "";
    describe_version(versions, sizeof versions);
    commwatch_options options = {
        .size = sizeof options,
        .flags = COMMWATCH_IN_LIBRARY,
        .collector = cw_mpi_flavour,
        .versions = versions,
    };
    cw_mpi.Comm_rank(cw_mpi.world, &options.rank);
    cw_mpi.Comm_size(cw_mpi.world, &options.world_size);
    cw_mpi.rank = commwatch_init(&options);
    if (!cw_mpi.rank)
        return;
    cw_activity_start(cw_mpi.rank);
    cw_comm_add_predefined();
    cw_mpi_reroute(true);
}

static int initialised(int result)
{
    int saved_errno = errno;
    if (result == MPI_SUCCESS && !cw_mpi.rank)
        start_watching();
    errno = saved_errno;
    return result;
}

int cw_watch_Init(int *argc, char ***argv)
{
    return initialised(CW_NEXT(Init)(argc, argv));
}

int cw_watch_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return initialised(CW_NEXT(Init_thread)(argc, argv, required, provided));
}

int cw_watch_Finalize(void)
{
    commwatch_step_end(cw_mpi.rank);
    cw_moment start = cw_activity_enter();
    int result = CW_NEXT(Finalize)();
    cw_activity_leave();
    cw_mpi_reroute(false);
    cw_request_forget_all(start);
    commwatch_finish(cw_mpi.rank);
    return result;
}

/* The launcher may kill this process last, so its death would not show that it was the first. */
int cw_watch_Abort(MPI_Comm comm, int code)
{
    _Atomic int64_t *aborted_ns = &cw_mpi.rank->held->shared->aborted_ns;
    atomic_store(aborted_ns, commwatch_now());
    int result = CW_NEXT(Abort)(comm, code);
    atomic_store(aborted_ns, 0);
    return result;
}

int cw_watch_Pcontrol(const int level, ...)
{
    if (level)
        commwatch_step_begin(cw_mpi.rank, COMMWATCH_UNKNOWN);
    else
        commwatch_step_end(cw_mpi.rank);

    /* Another profiler may take more arguments. The entry point always passes on two. */
    va_list more;
    va_start(more, level);
    void *first = va_arg(more, void *), *second = va_arg(more, void *);
    va_end(more);
    return CW_NEXT(Pcontrol)(level, first, second);
}
