/* NCCL's files of any number of jobs, for as long as they grow. */
#pragma once

#include "agent/importers/nccl/inspector.h"
#include "agent/importers/nccl/log.h"

/* It must not move. The maps of the first two are worth saving; a log is read again instead. */
typedef struct {
    cw_nccl_census census;
    cw_inspector inspector;
    cw_map logs;
    int64_t patience_ns; /* How long to wait for a communicator of all ranks. */
    int64_t tidy_at_ns;
} cw_nccl_files;

void cw_nccl_files_init(cw_nccl_files *files, int64_t patience_ns);
void cw_nccl_files_free(cw_nccl_files *files);

/* What has been read of the log at `path`: NULL if nothing has, or if that is forgotten. */
cw_nccl_log *cw_nccl_files_log(cw_nccl_files *files, const char *path);

/* Begins that log anew. */
void cw_nccl_files_reset_log(cw_nccl_files *files, const char *path);

/* Whether the ranks are known. The second sets `*is_misread` if it was read with other ranks. */
bool cw_nccl_log_is_ready(cw_nccl_files *files, const char *path);
bool cw_inspector_is_ready(cw_nccl_files *files, cw_inspector_file *file, bool *is_misread);
