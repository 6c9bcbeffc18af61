#include "agent/rings.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/folder_lock.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/log.h"
#include "common/memory.h"

#define UNREADABLE_RETRY_NS (2 * CW_SECOND)
#define NEVER INT64_MAX

typedef struct {
    int64_t name_hash;
    int64_t inode;
    int64_t open_at_ns;
    bool reported; /* As one that cannot be opened. */
    bool seen;     /* In the scan that is under way. */
} known_file;

static cw_error *create_folder(const char *path)
{
    if (access(path, F_OK) == 0)
        return NULL;
    char *copy = cw_strdup(path);
    cw_error *error = cw_make_writable_folder(dirname(copy));
    free(copy);
    CW_TRY(error);
    /* The umask applies to mkdir() alone. A collector may have got there first. */
    if ((mkdir(path, 0777) == 0 && chmod(path, S_ISVTX | 0777) == 0) || errno == EEXIST)
        return NULL;
    return cw_error_errno(errno, "cannot create the rings folder %s", path);
}

static cw_error *open_folder(const char *path, DIR **folder)
{
    int fd;
    CW_TRY(create_folder(path));
    CW_TRY(cw_folder_lock(path, "rings", &fd));
    DIR *opened = faccessat(fd, ".", W_OK, AT_EACCESS) == 0 ? fdopendir(fd) : NULL;
    if (!opened) {
        int status = errno;
        close(fd);
        return cw_error_errno(status, "cannot use the rings folder %s", path);
    }
    if (*folder)
        closedir(*folder);
    *folder = opened;
    return NULL;
}

cw_error *cw_rings_open(const char *path, cw_rings *rings)
{
    *rings = (cw_rings){.files = CW_MAP(known_file, 2)};
    CW_TRY(open_folder(path, &rings->folder));
    rings->path = cw_strdup(path);
    return NULL;
}

void cw_rings_close(cw_rings *rings)
{
    CW_EACH (cw_feed, feed, &rings->feeds)
        cw_feed_free(feed);
    cw_array_free(&rings->feeds);
    cw_map_free(&rings->files);
    if (rings->folder) {
        cw_notice_withdraw(&rings->board, dirfd(rings->folder));
        closedir(rings->folder);
    }
    free(rings->path);
}

/* Cleaners of temporary folders remove ours too. The next job would then write into a new one that
 * nobody reads. Rings that are open stay readable through their mappings. */
static void follow_folder(cw_rings *rings)
{
    struct stat held, named;
    if (fstat(dirfd(rings->folder), &held) == 0 && held.st_nlink &&
        stat(rings->path, &named) == 0 && held.st_ino == named.st_ino &&
        held.st_dev == named.st_dev)
        return;
    cw_error *error = open_folder(rings->path, &rings->folder);
    if (error && !rings->loss_reported)
        cw_log(CW_LOG_WARNING, "the rings folder has gone: %s", error->message);
    rings->loss_reported = error != NULL;
    cw_error_free(error);
}

/* A file that stays is not opened again, since it stays in `files`. */
static void remove_file(cw_rings *rings, const char *name)
{
    if (unlinkat(dirfd(rings->folder), name, 0) != 0 && errno != ENOENT)
        cw_log(CW_LOG_WARNING, "cannot remove %s/%s: %s", rings->path, name, strerror(errno));
}

static void open_ring(cw_rings *rings, const char *name, known_file *file, int64_t now_ns)
{
    cw_ring_reader *reader;
    cw_ring_refusal refusal;
    cw_error *error = cw_ring_reader_open(dirfd(rings->folder), name, &reader, &refusal);
    if (!error) {
        *CW_PUSH(&rings->feeds, cw_feed) = cw_feed_new(name, reader);
        file->open_at_ns = NEVER;
        file->reported = false;
    } else if (refusal != CW_RING_NOT_READY) {
        if (!file->reported)
            cw_log(CW_LOG_WARNING, "in %s: %s; %s", rings->path, error->message,
                   refusal == CW_RING_CORRUPT ? "removing it" : "leaving it");
        file->reported = true;
        file->open_at_ns = refusal == CW_RING_UNREADABLE ? now_ns + UNREADABLE_RETRY_NS : NEVER;
        if (refusal == CW_RING_CORRUPT)
            remove_file(rings, name);
    }
    cw_error_free(error);
}

static void forget_unseen(cw_map *files)
{
    size_t kept = 0;
    CW_EACH (known_file, file, &files->items) {
        if (!file->seen)
            continue;
        file->seen = false;
        *CW_AT(&files->items, known_file, kept++) = *file;
    }
    if (kept < files->items.count) {
        files->items.count = kept;
        cw_map_reindex(files);
    }
}

static int by_age(const void *a, const void *b)
{
    return cw_compare(((const cw_feed *)a)->source.started_ns,
                      ((const cw_feed *)b)->source.started_ns);
}

void cw_rings_scan(cw_rings *rings, int64_t now_ns)
{
    follow_folder(rings);
    size_t count_before = rings->feeds.count;
    rings->unreadable = 0;
    rings->has_question = false;
    rewinddir(rings->folder);
    for (const struct dirent *entry; (entry = readdir(rings->folder));) {
        rings->has_question |=
            strncmp(entry->d_name, CW_QUESTION_PREFIX, strlen(CW_QUESTION_PREFIX)) == 0;
        if (!cw_is_ring_name(entry->d_name))
            continue;
        int64_t key[] = {cw_symbol_of(entry->d_name), (int64_t)entry->d_ino};
        known_file *file = cw_map_insert(&rings->files, key, NULL);
        file->seen = true;
        if (now_ns >= file->open_at_ns)
            open_ring(rings, entry->d_name, file, now_ns);
        rings->unreadable += file->reported;
    }
    forget_unseen(&rings->files);
    if (rings->feeds.count > count_before)
        cw_array_sort(&rings->feeds, sizeof(cw_feed), by_age);
}

void cw_rings_answer(cw_rings *rings, cw_outbox *outbox)
{
    if (rings->has_question)
        cw_notice_post(&rings->board, dirfd(rings->folder),
                       cw_health_notice(cw_outbox_health(outbox), cw_outbox_spooled_bytes(outbox)));
    else
        cw_notice_withdraw(&rings->board, dirfd(rings->folder));
}

void cw_rings_settle(cw_rings *rings, const cw_outbox *outbox)
{
    size_t kept = 0;
    CW_EACH (cw_feed, feed, &rings->feeds) {
        if (cw_feed_settle(feed, outbox)) {
            remove_file(rings, feed->name);
            cw_feed_free(feed);
        } else {
            *CW_AT(&rings->feeds, cw_feed, kept++) = *feed;
        }
    }
    rings->feeds.count = kept;
}
