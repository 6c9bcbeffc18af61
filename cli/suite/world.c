#include "cli/suite/world.h"

#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/suite/launch.h"
#include "common/memory.h"

enum {
    LONGEST_COMPLAINT = 512
};

static MPI_Comm host;

cw_error *cw_world_open(cw_world *world)
{
    *world = (cw_world){.self.pid = getpid()};
    long launched = cw_launched_ranks();
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &world->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->ranks);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, world->rank, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &world->self.local_rank);
    MPI_Comm_size(host, &world->self.local_ranks);
    gethostname(world->self.host, sizeof world->self.host - 1);
    if (world->rank == 0)
        world->members = cw_alloc(world->ranks * sizeof(cw_member));
    MPI_Gather(&world->self, sizeof(cw_member), MPI_BYTE, world->members, sizeof(cw_member),
               MPI_BYTE, 0, MPI_COMM_WORLD);
    if (world->ranks == 1 && launched > 1)
        return cw_error_new(CW_FAILED,
                            "the launcher started %ld processes, but this MPI cannot join them; "
                            "choose the other with --mpi, or give srun --mpi=pmix or --mpi=pmi2",
                            launched);
    return NULL;
}

void cw_world_close(cw_world *world)
{
    free(world->members);
    MPI_Comm_free(&host);
    MPI_Finalize();
}

bool cw_world_complains(const cw_world *world, const char *complaint, char **first)
{
    int mine = complaint ? world->rank : world->ranks, lowest;
    MPI_Allreduce(&mine, &lowest, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    *first = NULL;
    if (lowest == world->ranks)
        return false;
    char text[LONGEST_COMPLAINT] = "";
    snprintf(text, sizeof text, "%s", complaint ? complaint : "");
    MPI_Bcast(text, sizeof text, MPI_CHAR, lowest, MPI_COMM_WORLD);
    if (world->rank == 0)
        *first = cw_strdup(text);
    return true;
}

int64_t cw_world_sum_on_host(int64_t bytes)
{
    int64_t sum;
    MPI_Allreduce(&bytes, &sum, 1, MPI_INT64_T, MPI_SUM, host);
    return sum;
}

char *cw_mpi_version(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    MPI_Get_library_version(text, &(int){0});
    for (char *tab; (tab = strchr(text, '\t'));)
        *tab = ' ';
    return cw_format("%.*s", (int)strcspn(text, ",\n"), text);
}
