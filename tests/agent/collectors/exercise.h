/* An MPI program for four ranks that makes every kind of call, and says after each what the
 * collector must have recorded. With --check, each rank reads its own ring and compares. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "proto/model.h"

enum {
    RANKS = 4,
    BUFFER = 4096,
};

extern int me, left, right; /* Global ranks, in a circle. */
extern int out[BUFFER], in[BUFFER];
extern bool checking;

/* The next operation to have ended has each of these words, and none of those after a '!':
 *   NAME TYPE GROUP seq=N peer=N bytes=N count=N DTYPE step=N unobserved loose
 * Returns it, or NULL when not checking. */
const cw_op *expect(const char *format, ...) CW_PRINTF(1);

/* The transfers of the last operation: the bytes to each global rank. */
void expect_transfers(const int bytes[RANKS]);

/* All that was recorded has been expected. */
void expect_nothing(void);

/* The latest definition of this rank in `group`. */
void expect_member(const char *group, int local_rank, int size, const char *role);

/* One more operation is counted as dropped by the end. */
void expect_loss(void);

/* When checking: takes the next operation whatever it is, and gives the text of a symbol. */
const cw_op *next_op(void);
const char *text(cw_symbol symbol);

#define REQUIRE(condition) require(condition, #condition, __LINE__)
void require(bool holds, const char *what, int line);

/* A barrier that the collector does not see. */
void meet(void);

void exercise_messages(void);
void exercise_requests(void);
void exercise_collectives(void);
void exercise_communicators(void);
void exercise_threads(void);
