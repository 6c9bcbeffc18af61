/* The processes of one launch of a job, for the census alone. */
#pragma once

#include "agent/importers/nccl/census.h"

typedef struct {
    cw_nccl_process *process;
    cw_nccl_seat *seats; /* By communicator and local rank. */
    size_t seat_count;
    int64_t launch; /* Equal for the processes of one. */

    /* What is proposed for it. */
    cw_nccl_standing standing;
    int64_t rank;

    int64_t position, host_position; /* For putting it in order. */
} cw_nccl_entrant;

typedef struct {
    int64_t world_size;
    bool is_sure; /* A communicator of that size has the name of the one with all ranks. */
} cw_nccl_proposal;

/* Appends every process (cw_nccl_entrant), those of one launch together. It sorts the seats. */
void cw_list_launches(cw_nccl_census *census, cw_array *entrants);

/* Sets the `standing` and `rank` of one launch's processes, and reorders them. */
cw_nccl_proposal cw_propose_ranks(cw_nccl_entrant *entrants, size_t count);

/* Whether it drives several devices, and so holds several ranks. */
bool cw_holds_several(const cw_nccl_entrant *entrant);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `seat`. */
#define CW_EACH_SEAT(seat, entrant)                                                                \
    for (cw_nccl_seat *seat = (entrant)->seats; seat < (entrant)->seats + (entrant)->seat_count;   \
         seat++)
/* NOLINTEND(bugprone-macro-parentheses) */
