/* What kind of program this process runs. */
#pragma once

#include <limits.h>

typedef enum {
    CW_ANY_PROGRAM,
    CW_SHELL,        /* Its scripts choose by what is set, as in ${PYTHONPATH:-/src}. */
    CW_RANK_STARTER, /* The parent of a node's MPI ranks, which hands them its environment. */
} cw_program_kind;

typedef struct {
    cw_program_kind kind;
    char path[PATH_MAX]; /* For a script, its interpreter. Empty without /proc. */
} cw_program;

void cw_program_find(cw_program *program);
