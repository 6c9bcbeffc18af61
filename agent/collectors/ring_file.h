/* Making a ring file, without ever harming the job or its machine. */
#pragma once

#include <stdbool.h>

#include "agent/collectors/ring_layout.h"

typedef struct {
    cw_ring_file *file;
    uint64_t capacity; /* Writers use this copy, so that damage to the file cannot mislead them. */
    int fd;            /* Closing it would release the lock that says the process lives. */
} cw_ring;

/* Creates, locks and maps a ring. `identity` gives what describes the process; the format, ids and
 * clock anchor are filled in here. On failure it leaves nothing behind. */
bool cw_ring_create(cw_ring *ring, const cw_ring_identity *identity);

/* In a forked child: from now on, writes through `ring` go nowhere. */
void cw_ring_disown(cw_ring *ring);
