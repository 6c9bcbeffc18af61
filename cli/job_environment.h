/* The variables that turn the collectors on in a job. */
#pragma once

#include "cli/arguments.h"

typedef enum {
    CW_MPI_AUTO, /* Both collectors: each stays out of the way of the other's library. */
    CW_MPI_OPENMPI,
    CW_MPI_MPICH,
    CW_MPI_NONE,
} cw_mpi_choice;

typedef enum {
    CW_NCCL_AUTO, /* Unless the user has a plugin of their own. */
    CW_NCCL_REPLACE,
    CW_NCCL_NONE,
} cw_nccl_choice;

/* For the commands that set collectors up. */
/* clang-format off */
#define CW_COLLECTOR_FLAGS                                                                         \
    {"mpi", "auto|openmpi|mpich|none", "which MPI collector to preload; auto suits either",        \
     "COMMWATCH_MPI", CW_FLAG_CHOICE},                                                             \
    {"nccl", "auto|replace|none",                                                                  \
     "whether NCCL loads our profiler plugin; auto leaves another in place", "COMMWATCH_NCCL",     \
     CW_FLAG_CHOICE},                                                                              \
    {"overlap-every", "STEPS", "profile one PyTorch step in so many, to measure overlap",          \
     "COMMWATCH_OVERLAP_EVERY", CW_FLAG_TEXT},                                                     \
    {"lib", "DIR", "where the collectors are; the default is ../lib beside this program",          \
     "COMMWATCH_LIB", CW_FLAG_PATH}
/* clang-format on */

/* Its text is borrowed. What is NULL is left to the collectors' defaults. */
typedef struct {
    const char *job;
    const char *rings;
    const char *overlap_every;
    const char *lib; /* The collectors' folder; NULL for ../lib beside this program. */
    cw_mpi_choice mpi;
    cw_nccl_choice nccl;
    bool is_elsewhere; /* This machine's variables and files say nothing of the job's. */
} cw_job_settings;

/* From --job, --rings and the flags above. Any error is CW_USAGE. */
CW_MUST_USE cw_error *cw_read_job_settings(const cw_invocation *invocation,
                                           cw_job_settings *settings);

/* Appends NAME=VALUE texts, which the caller frees, to an array of char *. The user's lists of
 * paths are extended, never replaced. A missing collector is a warning. */
void cw_job_environment(const cw_job_settings *settings, cw_array *changes);

/* With a command round every rank, one of them can speak for all. */
bool cw_is_first_rank(void);

/* `given` made absolute, or for NULL ../lib beside this program. The caller frees it. */
char *cw_collectors_folder(const char *given);

/* A clause about the profiler that NCCL would load instead of ours, or NULL. The caller frees it.
 */
char *cw_rival_nccl_profiler(void);
