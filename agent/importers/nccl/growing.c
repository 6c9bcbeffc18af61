#include "agent/importers/nccl/growing.h"

#include "common/clock.h"

#define LOG_MEMORY_NS (3600 * CW_SECOND)
#define PROCESS_MEMORY_NS (7 * 24 * 3600 * CW_SECOND)

typedef struct {
    cw_symbol path;
    cw_nccl_log *log;
    int64_t used_ns;
} open_log;

void cw_nccl_files_init(cw_nccl_files *files, int64_t patience_ns)
{
    *files = (cw_nccl_files){.logs = CW_MAP(open_log, 1), .patience_ns = patience_ns};
    cw_census_init(&files->census);
    cw_inspector_init(&files->inspector, &files->census);
    files->inspector.is_growing = true;
}

void cw_nccl_files_free(cw_nccl_files *files)
{
    CW_EACH (open_log, open, &files->logs.items)
        cw_nccl_log_free(open->log);
    cw_map_free(&files->logs);
    cw_inspector_free(&files->inspector);
    cw_census_free(&files->census);
}

cw_nccl_log *cw_nccl_files_log(cw_nccl_files *files, const char *path)
{
    open_log *open = cw_map_find(&files->logs, &(cw_symbol){cw_symbol_of(path)});
    if (open)
        open->used_ns = cw_monotonic_ns();
    return open ? open->log : NULL;
}

void cw_nccl_files_reset_log(cw_nccl_files *files, const char *path)
{
    open_log *open = cw_map_insert(&files->logs, &(cw_symbol){cw_symbol_of(path)}, NULL);
    cw_nccl_log_free(open->log);
    open->log = cw_nccl_log_new(&files->census, CW_NULL);
    open->used_ns = cw_monotonic_ns();
}

/* An agent may run for months, and see many launches. */
static void tidy(cw_nccl_files *files, int64_t now_ns)
{
    size_t kept = 0;
    CW_EACH (open_log, open, &files->logs.items) {
        if (now_ns - open->used_ns < LOG_MEMORY_NS)
            *CW_AT(&files->logs.items, open_log, kept++) = *open;
        else
            cw_nccl_log_free(open->log);
    }
    files->logs.items.count = kept;
    cw_map_reindex(&files->logs);
    if (cw_census_forget(&files->census, cw_wall_ns() - PROCESS_MEMORY_NS)) {
        cw_census_sweep(&files->census, &files->inspector.marks);
        cw_census_sweep(&files->census, &files->inspector.counts);
    }
}

static void settle(cw_nccl_files *files)
{
    int64_t now_ns = cw_monotonic_ns();
    if (now_ns >= files->tidy_at_ns) {
        tidy(files, now_ns);
        files->tidy_at_ns = now_ns + LOG_MEMORY_NS;
    }
    cw_census_settle(&files->census, files->patience_ns);
}

bool cw_nccl_log_is_ready(cw_nccl_files *files, const char *path)
{
    const cw_nccl_log *log = cw_nccl_files_log(files, path);
    settle(files);
    if (!log)
        return true;
    bool has_ranked =
        cw_nccl_log_count(log, CW_NCCL_STATED) || cw_nccl_log_count(log, CW_NCCL_INFERRED);
    return !cw_nccl_log_count(log, CW_NCCL_WAITING) &&
           (has_ranked || !cw_nccl_log_count(log, CW_NCCL_UNRANKED));
}

bool cw_inspector_is_ready(cw_nccl_files *files, cw_inspector_file *file, bool *is_misread)
{
    settle(files);
    const cw_nccl_process *process = cw_census_ranked(&files->census, file->process);
    bool others_wait = file->has_others && files->census.due_ns != INT64_MAX;
    *is_misread = false;
    if (!process || others_wait)
        return false;
    *is_misread = file->read.world_size != process->world_size;
    if (*is_misread)
        file->read = (__typeof__(file->read)){.world_size = process->world_size};
    return true;
}
