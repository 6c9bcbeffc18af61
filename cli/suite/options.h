/* The suite's command line. `commwatch bench run` checks it with this before any rank starts. */
#pragma once

#include "cli/suite/tasks.h"

/* Host memory reaches its best bandwidth early. */
#define CW_HOST_SWEEP "4K:256M"

typedef struct {
    cw_array tasks;     /* Of cw_task. */
    int64_t memory;     /* What one host's ranks may take together, or CW_NULL. */
    int64_t max_size;   /* Or CW_NULL. */
    const char *output; /* Borrowed. NULL for standard output. */
    bool is_bare;       /* A script opens and closes the run in the log. */
} cw_suite_options;

/* `words` are each --NAME=VALUE, and end with NULL. The tasks must be freed even after an error. */
CW_MUST_USE cw_error *cw_suite_read_options(char *const *words, cw_suite_options *options);
