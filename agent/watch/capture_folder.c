#include "agent/watch/capture_folder.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define OUTPUT "ASCEND_PROFILER_OUTPUT"
#define DESCRIPTION "profiler_info*.json*"

static const char *const capture_names[] = {
    "*_ascend_pt",
    "*_ascend_ms",
    "PROF_[0-9]*",
    OUTPUT,
    "mindstudio_profiler_output",
    "cluster_analysis_output",
    NULL,
};

static const char *const capture_marks[] = {OUTPUT, DESCRIPTION, "mindstudio_profiler_output",
                                            NULL};

/* Thousands of files from which the profiler makes its output, and which no importer reads. */
static const char *const raw_folders[] = {
    "FRAMEWORK", "host", "device_[0-9]*", "logs", "mindstudio_profiler_log", NULL,
};

static bool is_like(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, 0) == 0;
}

static bool is_like_any(const char *name, const char *const *patterns)
{
    while (*patterns && !is_like(name, *patterns))
        patterns++;
    return *patterns != NULL;
}

bool cw_names_capture(const char *name)
{
    return is_like_any(name, capture_names);
}

bool cw_marks_capture(const char *name)
{
    return is_like_any(name, capture_marks);
}

uint64_t cw_stamp_of(const struct stat *status)
{
    int64_t words[] = {(int64_t)status->st_ino, status->st_size,        status->st_mtim.tv_sec,
                       status->st_mtim.tv_nsec, status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    return XXH3_64bits(words, sizeof words) | 1;
}

/* A table that stops inside a number, or a database in the middle of a change, reads well. */
static bool may_be_cut(const FTSENT *file)
{
    off_t size = file->fts_statp->st_size;
    if (is_like(file->fts_name, "*.db-journal") || is_like(file->fts_name, "*.db-wal"))
        return size > 0;
    if (!is_like(file->fts_name, "*.csv"))
        return false;
    char last = '\0';
    int fd = open(file->fts_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    bool ends_line = pread(fd, &last, 1, size - 1) == 1 && last == '\n';
    close(fd);
    return !ends_line;
}

cw_outline cw_outline_of(const char *path, bool closely)
{
    cw_outline outline = {.is_empty = true};
    bool has_output = false, has_description = false, has_collected = false;
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        const char *name = entry->fts_name;
        if (entry->fts_info == FTS_D && entry->fts_level > FTS_ROOTLEVEL) {
            has_output |= strcmp(name, OUTPUT) == 0;
            has_collected |= strcmp(name, "FRAMEWORK") == 0;
            if (is_like_any(name, raw_folders))
                fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_F && !is_like(name, "*.db-shm")) {
            outline.stamp +=
                XXH3_64bits_withSeed(name, strlen(name), cw_stamp_of(entry->fts_statp));
            outline.is_empty &= entry->fts_level == FTS_ROOTLEVEL ? !entry->fts_statp->st_size
                                                                  : is_like(name, "profiler_*");
            outline.is_finished |= strcmp(name, "analyse.done") == 0;
            outline.is_doubtful |= closely && may_be_cut(entry);
            has_description |= is_like(name, DESCRIPTION);
        }
    }
    if (walk)
        fts_close(walk);
    outline.stamp |= 1;
    outline.is_unwritten = has_collected && !has_output;
    outline.lacks_description = has_output && !has_description;
    return outline;
}
