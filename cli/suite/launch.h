/* What a launcher tells the processes that it starts. */
#pragma once

#include <stdlib.h>

/* How many there are, or 0 without a launcher. The innermost comes first, as mpirun may run under
 * Slurm. A batch script itself has none of these. */
static inline long cw_launched_ranks(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS", NULL};
    for (const char *const *variable = variables; *variable; variable++) {
        const char *value = getenv(*variable);
        if (value && *value)
            return strtol(value, NULL, 10);
    }
    return 0;
}
