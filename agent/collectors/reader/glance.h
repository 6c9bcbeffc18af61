/* Looks at the files of a rings folder without being their reader, and changes nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

typedef struct {
    uint32_t rings;
    uint32_t newest_format; /* Of those that we may open. */
} cw_rings_glance;

cw_rings_glance cw_glance_at_rings(int folder_fd);

/* That this release reads. */
uint32_t cw_newest_ring_format(void);

/* For reading. -1 for a link, a device or a pipe as well. */
int cw_open_plain_file(int folder_fd, const char *name, struct stat *status);
