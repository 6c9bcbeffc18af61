/* Which runs a user asks for. A task is one table of a log, and for nccl-tests one launch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"
#include "common/error.h"

typedef struct {
    const char *collective; /* Static, like `type`. */
    const char *type;
    int64_t mask;
    int64_t from, to; /* Sizes in bytes, doubling. They are equal unless it is a sweep. */
    int64_t warmups;
    int64_t iterations;
} cw_task;

/* The values of the flags of these names. NULL stands for what the acceptance matrix has. */
typedef struct {
    const char *collectives, *types, *masks, *sizes, *iterations, *warmups;
    const char *sweep; /* Further sizes, as FROM:TO. NULL and "none" add nothing. */
} cw_task_choice;

/* Appends cw_task items, the sweeps last. Any error is CW_USAGE. */
CW_MUST_USE cw_error *cw_choose_tasks(const cw_task_choice *choice, cw_array *tasks);

/* Such as "all_reduce-half-32M-0x1". The caller frees it. */
char *cw_task_label(const cw_task *task);

/* "cell" or "sweep". */
const char *cw_task_purpose(const cw_task *task);

/* As the suites take it: "32M", where K, M and G are binary. The caller frees it. */
char *cw_size_word(int64_t bytes);

/* These read the value of a flag, which an error names. Sizes are "32M", "32MiB" or "500MB". */
CW_MUST_USE cw_error *cw_read_size(const char *flag, const char *text, int64_t *bytes);
CW_MUST_USE cw_error *cw_read_count(const char *flag, const char *text, int64_t least,
                                    int64_t *count); /* NULL leaves `count` alone. */
