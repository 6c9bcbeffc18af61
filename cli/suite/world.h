/* The ranks of a launch and their hosts. Every rank must call each function. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "common/error.h"
#include "common/number.h"

typedef struct {
    char host[HOST_NAME_MAX + 1];
    int pid;
    int local_rank;
    int local_ranks; /* Those that share its host's memory. */
} cw_member;

typedef struct {
    int rank, ranks;
    cw_member self;
    cw_member *members; /* On rank 0, by rank. */
} cw_world;

/* Fails if the launcher started several processes and MPI left each on its own. The world must be
 * closed either way. */
CW_MUST_USE cw_error *cw_world_open(cw_world *world);

void cw_world_close(cw_world *world);

/* Whether any rank has a `complaint`, which may be NULL. If so, rank 0 gets the lowest such rank's
 * in `first`, and frees it; otherwise that is NULL. */
bool cw_world_complains(const cw_world *world, const char *complaint, char **first);

/* The sum of `bytes` over the ranks on this one's host. */
int64_t cw_world_sum_on_host(int64_t bytes);

/* The first line of what the library calls itself. It needs no world. The caller frees it. */
char *cw_mpi_version(void);
