/* The variables that turn the collectors on in a job. */
#pragma once

#include "common/array.h"

typedef enum {
    CW_MPI_AUTO, /* Both collectors: each stays out of the way of the other's library. */
    CW_MPI_OPENMPI,
    CW_MPI_MPICH,
    CW_MPI_NONE,
} cw_mpi_choice;

typedef struct {
    const char *job;
    const char *rings;
    const char *lib; /* The collectors' folder; NULL for ../lib beside this program. */
    cw_mpi_choice mpi;
} cw_job_settings;

/* Appends NAME=VALUE texts, which the caller frees, to an array of char *. What the user has in
 * LD_PRELOAD and LD_LIBRARY_PATH stays in front. A missing collector is a warning. */
void cw_job_environment(const cw_job_settings *settings, cw_array *changes);
