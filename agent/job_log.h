/* The INFO log that NCCL writes for a process that has a ring, found by the ring's settings.
 *
 * A ring is untrusted, and the agent may be root. So only a regular file of the ring's own owner is
 * read, only that process's lines count, and nothing but their routes leaves here. A thread of its
 * own does the reading, since the file may lie on a file system that stalls. The threads,
 * what each reads and what it keeps are bounded; past that, routes go unseen. */
#pragma once

#include "agent/collectors/reader/ring_reader.h"

typedef struct cw_job_log cw_job_log;

/* NULL unless the process's settings ask for such a log. Nothing is borrowed. */
cw_job_log *cw_job_log_open(const cw_ring_source *source, const cw_process *process,
                            const cw_symbols *symbols);

/* Never waits. Accepts NULL. */
void cw_job_log_close(cw_job_log *log);

/* Appends the routes that have been found since the last call. With `is_last`, which is for a
 * process that is gone, it returns false for as long as it is worth calling again. */
bool cw_job_log_take(cw_job_log *log, bool is_last, cw_records *records);
