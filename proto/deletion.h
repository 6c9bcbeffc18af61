/* A request to delete, and its outcome, in the form that the CLI and gRPC share. admin.proto says
 * what the fields mean. */
#pragma once

#include <stdint.h>

typedef struct {
    const char *job; /* Borrowed. */
    int64_t attempt; /* 0 for all. */
} cw_deletion;

typedef struct {
    int64_t attempts, attempts_left, running;
    int64_t incidents;
    int64_t bytes;
} cw_deleted;
