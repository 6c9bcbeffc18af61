/* What Slurm or torchrun calls the job. The collectors and `commwatch run` must agree on it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CW_LAUNCHER_NAME_SIZE = 256 /* Holds any name that is made here. */
};

/* Whether a person chose it. By default it is "none", and with --standalone a fresh UUID. */
static inline bool cw_run_id_is_a_name(const char *id)
{
    const size_t uuid_size = 36;
    bool is_uuid =
        id && strlen(id) == uuid_size && id[8] == '-' && !id[strspn(id, "0123456789abcdef-")];
    return id && *id && strcmp(id, "none") != 0 && !is_uuid;
}

/* False if neither names it. Slurm's names are not unique: users and the members of a sweep share
 * them. Its number tells those apart, and stays the same when a job is requeued.
 * `run_id` is torchrun's, or NULL. */
static inline bool cw_name_from_launcher(char *name, size_t size, const char *run_id)
{
    const char *base = getenv("SLURM_JOB_NAME"), *id = getenv("SLURM_JOB_ID");
    const char *array = getenv("SLURM_ARRAY_JOB_ID"), *task = getenv("SLURM_ARRAY_TASK_ID");
    if (!base || !*base)
        base = cw_run_id_is_a_name(run_id) ? run_id : NULL;
    if (array && *array && task && *task)
        snprintf(name, size, "%.200s-%.20s_%.20s", base ? base : "slurm", array, task);
    else if (id && *id)
        snprintf(name, size, "%.200s-%.20s", base ? base : "slurm", id);
    else if (base)
        snprintf(name, size, "%.200s", base);
    else
        return false;
    return true;
}
