#include "agent/rings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/rings_folder.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"

#define UNREADABLE_RETRY_NS (2 * CW_SECOND)
#define NEVER INT64_MAX
#define SCAN_LIMIT_NS (20 * CW_MILLISECOND)
#define COMPLAINT_SPELL_NS (60 * CW_SECOND)

enum {
    MOST_OPEN = 4096,
    MOST_OPEN_OF_A_USER = 512,
    DESCRIPTORS_OF_A_RING = 4, /* The file, two of its process, and NCCL's log. */
    OTHER_DESCRIPTORS = 128,
    MOST_KNOWN_FILES = 65536,
    ENTRIES_OF_ANY_SCAN = 2048, /* So a usual folder is passed in one, however slow the machine. */
    COMPLAINTS_IN_A_SPELL = 20,
};

typedef struct {
    int64_t owner;
    size_t count;
} share;

typedef struct {
    int64_t name_hash;
    int64_t inode;
    int64_t open_at_ns;
    bool reported; /* As one that cannot be opened. */
    bool seen;     /* In the pass that is under way. */
} known_file;

static cw_error *open_folder(const char *path, DIR **folder)
{
    int fd;
    CW_TRY(cw_rings_folder_open(path, &fd));
    DIR *opened = fdopendir(fd);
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

/* The spool and the uplink must not run out of descriptors. */
static size_t most_open(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t spare =
        files.rlim_cur - (rlim_t)cw_min(OTHER_DESCRIPTORS, (int64_t)(files.rlim_cur / 2));
    return (size_t)cw_min(MOST_OPEN, (int64_t)(spare / DESCRIPTORS_OF_A_RING));
}

cw_error *cw_rings_open(const char *path, cw_rings *rings)
{
    *rings = (cw_rings){
        .files = CW_MAP(known_file, 2), .owners = CW_MAP(share, 1), .most_open = most_open()};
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
    cw_map_free(&rings->owners);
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

static void complain(cw_rings *rings, const char *trouble, const char *outcome)
{
    int64_t now_ns = cw_monotonic_ns();
    if (now_ns >= rings->complaints_until_ns) {
        rings->complaints_until_ns = now_ns + COMPLAINT_SPELL_NS;
        rings->complaints = 0;
    }
    if (++rings->complaints <= COMPLAINTS_IN_A_SPELL)
        cw_log(CW_LOG_WARNING, "in %s: %s; %s%s", rings->path, trouble, outcome,
               rings->complaints == COMPLAINTS_IN_A_SPELL ? " (no more of these for a minute)"
                                                          : "");
}

/* A file that stays is not opened again, since it stays in `files`. */
static void remove_file(cw_rings *rings, const char *name)
{
    if (unlinkat(dirfd(rings->folder), name, 0) == 0 || errno == ENOENT)
        return;
    cw_error *error = cw_error_errno(errno, "cannot remove %s", name);
    complain(rings, error->message, "leaving it");
    cw_error_free(error);
}

static share *share_of(cw_rings *rings, uid_t owner)
{
    return cw_map_insert(&rings->owners, &(int64_t){owner}, NULL);
}

static cw_error *check_room(cw_rings *rings, const char *name, uid_t owner)
{
    size_t most_own = (size_t)cw_min(MOST_OPEN_OF_A_USER, (int64_t)rings->most_open / 2);
    if (owner != geteuid() && share_of(rings, owner)->count >= most_own)
        return cw_error_new(CW_FAILED, "ring %s: user %u has the limit of %zu rings open", name,
                            owner, most_own);
    if (rings->feeds.count >= rings->most_open)
        return cw_error_new(CW_FAILED, "ring %s: the limit of %zu rings are open", name,
                            rings->most_open);
    return NULL;
}

static cw_error *add_feed(cw_rings *rings, const char *name, cw_ring_refusal *refusal)
{
    struct stat status;
    *refusal = CW_RING_UNREADABLE;
    if (fstatat(dirfd(rings->folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        CW_TRY(check_room(rings, name, status.st_uid));
    cw_ring_reader *reader;
    CW_TRY(cw_ring_reader_open(dirfd(rings->folder), name, &reader, refusal));
    if (cw_ring_reader_is_hollow(reader)) {
        cw_ring_reader_close(reader);
        *refusal = CW_RING_UNREADABLE;
        return cw_error_new(CW_FAILED, "ring %s: it is a sparse file", name);
    }
    share_of(rings, cw_ring_reader_source(reader)->owner)->count++;
    *CW_PUSH(&rings->feeds, cw_feed) = cw_feed_new(name, reader);
    return NULL;
}

/* Returns whether it is open. */
static bool open_ring(cw_rings *rings, const char *name, known_file *file, int64_t now_ns)
{
    cw_ring_refusal refusal;
    cw_error *error = add_feed(rings, name, &refusal);
    if (!error) {
        file->open_at_ns = NEVER;
        file->reported = false;
        return true;
    }
    if (refusal != CW_RING_NOT_READY) {
        if (!file->reported)
            complain(rings, error->message,
                     refusal == CW_RING_CORRUPT ? "removing it" : "leaving it");
        file->reported = true;
        file->open_at_ns = refusal == CW_RING_UNREADABLE ? now_ns + UNREADABLE_RETRY_NS : NEVER;
        if (refusal == CW_RING_CORRUPT)
            remove_file(rings, name);
    }
    cw_error_free(error);
    return false;
}

static void visit(cw_rings *rings, const struct dirent *entry, int64_t now_ns)
{
    rings->pass.has_question |=
        strncmp(entry->d_name, CW_QUESTION_PREFIX, strlen(CW_QUESTION_PREFIX)) == 0;
    if (!cw_is_ring_name(entry->d_name))
        return;
    known_file stranger = {cw_symbol_of(entry->d_name), (int64_t)entry->d_ino, .seen = true};
    known_file *known = cw_map_find(&rings->files, &stranger), *file = known ? known : &stranger;
    file->seen = true;
    bool is_opened = now_ns >= file->open_at_ns && open_ring(rings, entry->d_name, file, now_ns);
    rings->pass.unreadable += file->reported;
    if (!known && (is_opened || rings->files.items.count < MOST_KNOWN_FILES))
        *(known_file *)cw_map_insert(&rings->files, &stranger, NULL) = stranger;
}

/* Holes can be punched into a ring that is open. This also counts each user's rings afresh. */
static void review_feeds(cw_rings *rings)
{
    cw_map_clear(&rings->owners);
    size_t kept = 0;
    CW_EACH (cw_feed, feed, &rings->feeds) {
        if (cw_ring_reader_is_hollow(feed->reader)) {
            char *trouble = cw_format("ring %s: it has become a sparse file", feed->name);
            complain(rings, trouble, "leaving it");
            free(trouble);
            cw_feed_free(feed);
        } else {
            share_of(rings, cw_ring_reader_source(feed->reader)->owner)->count++;
            *CW_AT(&rings->feeds, cw_feed, kept++) = *feed;
        }
    }
    rings->feeds.count = kept;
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

static void end_pass(cw_rings *rings)
{
    forget_unseen(&rings->files);
    rings->unreadable = rings->pass.unreadable;
    rings->has_question = rings->pass.has_question;
    memset(&rings->pass, 0, sizeof rings->pass);
}

void cw_rings_scan(cw_rings *rings, int64_t now_ns)
{
    follow_folder(rings);
    review_feeds(rings);
    size_t count_before = rings->feeds.count;
    if (!rings->pass.is_begun)
        rewinddir(rings->folder);
    rings->pass.is_begun = true;
    const struct dirent *entry;
    for (size_t visited = 1; (entry = readdir(rings->folder)); visited++) {
        visit(rings, entry, now_ns);
        if (visited >= ENTRIES_OF_ANY_SCAN && cw_monotonic_ns() - now_ns > SCAN_LIMIT_NS)
            break;
    }
    if (!entry)
        end_pass(rings);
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
            if (cw_ring_reader_is_named(feed->reader, dirfd(rings->folder), feed->name))
                remove_file(rings, feed->name);
            cw_feed_free(feed);
        } else {
            *CW_AT(&rings->feeds, cw_feed, kept++) = *feed;
        }
    }
    rings->feeds.count = kept;
}
