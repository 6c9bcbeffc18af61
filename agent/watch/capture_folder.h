/* How a profiler's folder looks from outside, while it is written and afterwards. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

typedef struct {
    uint64_t stamp;         /* Changes when the content does. Never 0. */
    bool is_empty;          /* It holds nothing but, perhaps, a description of the capture. */
    bool is_finished;       /* The profiler says so. */
    bool is_unwritten;      /* The profiler has only collected, and not begun its output. */
    bool is_doubtful;       /* A file may be cut where no reader would notice. */
    bool lacks_description; /* That gives the rank, and a copy may bring it last. */
} cw_outline;

/* Whether a folder is a profiler's: by its own name, or by the name of something in it. */
bool cw_names_capture(const char *name);
bool cw_marks_capture(const char *name);

uint64_t cw_stamp_of(const struct stat *status);

/* Of a profiler's folder or of one file. Only with `closely` are files opened. */
cw_outline cw_outline_of(const char *path, bool closely);
