/* NCCL's words in ours. */
#pragma once

#include "agent/collectors/commwatch.h"
#include "agent/collectors/nccl/abi.h"

/* What may turn out to be unwatched while the job runs. */
typedef enum {
    CW_NOTE_SLIPPED,
    CW_NOTE_UNREPORTED,
    CW_NOTE_UNSWEPT,
    CW_NOTE_COUNT,
} cw_nccl_note;

/* Looks all names up, so that the other functions take no lock. Call it once before them. */
void cw_vocabulary_init(void);

/* Both fill in all that the event tells. `size` is the communicator's. */
void cw_describe_collective(commwatch_op *op, const cw_nccl_collective *collective, int size);
void cw_describe_message(commwatch_op *op, const cw_nccl_message *message);

void cw_nccl_add_note(commwatch_rank *rank, cw_nccl_note note);
