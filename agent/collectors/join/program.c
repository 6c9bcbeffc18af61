#include "agent/collectors/join/program.h"

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static const char *const shells[] = {
    "sh",  "bash",    "dash", "busybox", "zsh",  "ksh",   "ksh93", "mksh",
    "csh", "bsd-csh", "tcsh", "fish",    "make", "gmake", NULL,
};
/* Not Hydra's mpiexec, whose variables replace those of ranks in other pods. */
static const char *const rank_starters[] = {
    "orterun", "orted", "prte", "prterun", "prted", "hydra_pmi_proxy", NULL,
};

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

void cw_program_find(cw_program *program)
{
    ssize_t length = readlink("/proc/self/exe", program->path, sizeof program->path - 1);
    program->path[length > 0 ? length : 0] = '\0';
    const char *slash = strrchr(program->path, '/'), *name = slash ? slash + 1 : "";
    program->kind = is_among(name, shells)          ? CW_SHELL
                    : is_among(name, rank_starters) ? CW_RANK_STARTER
                                                    : CW_ANY_PROGRAM;
}
