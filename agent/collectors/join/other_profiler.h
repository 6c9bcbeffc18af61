/* Whether NCCL would load a profiler plugin of the user's, if ours were not named. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CW_NCCL_PLUGIN "libnccl-profiler-commwatch.so"
#define CW_NCCL_PLUGIN_VARIABLE "NCCL_PROFILER_PLUGIN"

enum {
    CW_CLAUSE_SIZE = 1024
};

/* If so, `clause` says which, as in "NCCL_PROFILER_PLUGIN is inspector". `home` is the user's
 * folder in the password database, or NULL. */
bool cw_find_other_profiler(const char *home, char clause[static CW_CLAUSE_SIZE]);
