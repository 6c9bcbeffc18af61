/* A shared mapping of a file that somebody else may cut short.
 *
 * Touching a page past the end of a file raises SIGBUS. Between enter and leave, that instead turns
 * the rest of the mapping into private zeros and sets `truncated`. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void *memory;
    size_t size;
    volatile sig_atomic_t truncated;
} cw_mapping;

/* Sets errno on failure. */
bool cw_mapping_open(cw_mapping *mapping, int fd, size_t size);
void cw_mapping_close(cw_mapping *mapping);

/* Takes the whole pages from `offset` to `end` out of this process's resident memory. They come
 * back when they are touched. */
void cw_mapping_release(cw_mapping *mapping, size_t offset, size_t end);

/* A thread is in one mapping at a time. Entering unblocks SIGBUS for it. */
void cw_mapping_enter(cw_mapping *mapping);
void cw_mapping_leave(void);
