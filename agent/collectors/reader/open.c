/* Finding out whether a file is a ring. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "agent/collectors/reader/internal.h"
#include "common/clock.h"
#include "common/memory.h"

#define MOST_SLOTS (UINT64_C(1) << 23) /* 1 GiB, the most that a collector makes. */
#define POSITION_LIMIT (UINT64_C(1) << 62)

enum {
    DRAFT_SECONDS = 60 /* An unlocked draft older than this was left by a killed process. */
};

static bool has_suffix(const char *name, const char *suffix)
{
    const char *dot = strrchr(name, '.');
    return dot && dot != name && strcmp(dot, suffix) == 0;
}

const char *cw_rings_folder(void)
{
    return cw_ring_folder();
}

bool cw_is_ring_name(const char *name)
{
    return has_suffix(name, CW_RING_SUFFIX) || has_suffix(name, CW_RING_DRAFT_SUFFIX);
}

/* A second name may be a user's link to a file that is not theirs. */
static bool is_plain(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_nlink <= 1;
}

static cw_error *open_file(cw_ring_reader *reader, int folder_fd, const char *name,
                           struct stat *status, cw_ring_refusal *refusal)
{
    /* Look before opening, which could disturb a device or a pipe, and again at what was opened. */
    *refusal = CW_RING_UNREADABLE;
    int failed = fstatat(folder_fd, name, status, AT_SYMLINK_NOFOLLOW);
    if (!failed && is_plain(status)) {
        reader->fd = openat(folder_fd, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        failed = reader->fd < 0 || fstat(reader->fd, status);
    }
    if (failed) {
        *refusal = errno == ENOENT ? CW_RING_NOT_READY : CW_RING_UNREADABLE;
        return cw_error_errno(errno, "cannot open it");
    }
    if (is_plain(status))
        return NULL;
    return cw_error_new(CW_FAILED, S_ISREG(status->st_mode) ? "a hard link" : "not a regular file");
}

static cw_error *refuse_draft(int fd, const struct stat *status, cw_ring_refusal *refusal)
{
    if (cw_ring_is_locked(fd, &(pid_t){0}) ||
        cw_wall_ns() / CW_SECOND - DRAFT_SECONDS < status->st_mtime) {
        *refusal = CW_RING_NOT_READY;
        return cw_error_new(CW_UNAVAILABLE, "still being made");
    }
    *refusal = CW_RING_CORRUPT;
    return cw_error_new(CW_CORRUPT, "its process ended while making it");
}

static bool is_time(int64_t ns)
{
    return ns >= 0 && ns < CW_MAX_TIME_NS;
}

static const char *identity_fault(const cw_ring_identity *identity, off_t file_size)
{
    uint64_t capacity = identity->capacity;
    if (identity->magic != CW_RING_MAGIC || identity->version < CW_RING_OLDEST_VERSION)
        return "not a ring";
    if (!capacity || capacity > MOST_SLOTS || (capacity & (capacity - 1)))
        return "its capacity is damaged";
    /* One that has only lost slots is still worth reading. */
    if ((uint64_t)file_size < sizeof(cw_ring_file))
        return "it is cut short";
    if (!identity->id || identity->id > INT64_MAX || !identity->job[0] || !identity->origin ||
        identity->origin > CW_ORIGIN_LIMIT || identity->first_rank < 0 ||
        identity->first_rank >= CW_MAX_RANKS || !is_time(identity->started_ns) ||
        !is_time(identity->started_wall_ns))
        return "its identity is damaged";
    return NULL;
}

static cw_error *read_identity(cw_ring_reader *reader, off_t file_size, cw_ring_refusal *refusal)
{
    cw_ring_identity *identity = &reader->identity;
    if (pread(reader->fd, identity, sizeof *identity, 0) < 0)
        return cw_error_errno(errno, "cannot read it");
    if (identity->magic == CW_RING_MAGIC && identity->version > CW_RING_VERSION) {
        *refusal = CW_RING_NEWER;
        return cw_error_new(CW_FAILED,
                            "its format is %u and this agent reads %d; upgrade the agent",
                            identity->version, CW_RING_VERSION);
    }
    const char *fault = identity_fault(identity, file_size);
    if (!fault)
        return NULL;
    *refusal = CW_RING_CORRUPT;
    return cw_error_new(CW_CORRUPT, "%s", fault);
}

/* Takes up where the last reader stopped. */
static cw_error *resume(cw_ring_reader *reader, cw_ring_refusal *refusal)
{
    uint64_t capacity = reader->identity.capacity;
    if (!cw_mapping_open(&reader->mapping, reader->fd, cw_ring_file_size(capacity)))
        return cw_error_errno(errno, "cannot map it");
    reader->file = reader->mapping.memory;
    cw_mapping_enter(&reader->mapping);
    reader->head = reader->tail = atomic_load(&reader->file->tail);
    bool ordered = reader->tail <= atomic_load(&reader->file->head);
    reader->notes = reader->file->notes;
    cw_mapping_leave();
    if (!ordered || reader->tail >= POSITION_LIMIT) {
        *refusal = CW_RING_CORRUPT;
        return cw_error_new(CW_CORRUPT, "its tail is damaged");
    }
    cw_ring_notes *notes = &reader->notes;
    if (notes->judged_to > reader->tail + capacity || notes->invalid > notes->judged_to ||
        notes->unfinished > notes->judged_to || !is_time(notes->latest_ns) ||
        !is_time(notes->gone_ns) || !is_time(notes->stopped_ns) || !is_time(notes->moved_ns))
        *notes = (cw_ring_notes){0};
    notes->latest_ns = cw_max(notes->latest_ns, reader->identity.started_ns);
    return NULL;
}

static void describe(cw_ring_reader *reader)
{
    const cw_ring_identity *identity = &reader->identity;
    reader->source = (cw_ring_source){
        .id = identity->id,
        .job = cw_clean_text(identity->job, sizeof identity->job),
        .attempt_token = cw_clean_text(identity->attempt_token, sizeof identity->attempt_token),
        .origin = identity->origin,
        .incarnation = identity->incarnation,
        .rank = (uint32_t)identity->first_rank,
        .started_ns = identity->started_wall_ns,
        .world_size = (uint32_t)identity->world_size,
    };
    reader->anchor_ns = identity->started_wall_ns - identity->started_ns;
    /* In another time namespace, the wall clock is the only one that both sides can read. */
    char ours[sizeof identity->time_namespace] = "";
    cw_time_namespace(ours);
    if (memcmp(ours, identity->time_namespace, sizeof ours) != 0)
        reader->clock_offset_ns = cw_wall_ns() - cw_monotonic_ns() - reader->anchor_ns;
}

static cw_error *open_ring(cw_ring_reader *reader, int folder_fd, const char *name,
                           cw_ring_refusal *refusal)
{
    struct stat status;
    CW_TRY(open_file(reader, folder_fd, name, &status, refusal));
    if (has_suffix(name, CW_RING_DRAFT_SUFFIX))
        return refuse_draft(reader->fd, &status, refusal);
    CW_TRY(read_identity(reader, status.st_size, refusal));
    CW_TRY(resume(reader, refusal));
    describe(reader);
    reader->source.owner = status.st_uid;
    cw_ring_is_locked(reader->fd, &reader->source.holder);
    return NULL;
}

cw_error *cw_ring_reader_open(int folder_fd, const char *name, cw_ring_reader **reader,
                              cw_ring_refusal *refusal)
{
    *reader = cw_alloc(sizeof **reader);
    (*reader)->fd = (*reader)->stat_fd = -1;
    cw_error *error = open_ring(*reader, folder_fd, name, refusal);
    if (error) {
        cw_ring_reader_close(*reader);
        *reader = NULL;
    }
    return cw_error_wrap(error, "ring %s", name);
}

void cw_ring_reader_close(cw_ring_reader *reader)
{
    if (!reader)
        return;
    cw_ending_close(&reader->ending);
    cw_mapping_close(&reader->mapping);
    if (reader->stat_fd >= 0)
        close(reader->stat_fd);
    if (reader->fd >= 0)
        close(reader->fd);
    for (size_t i = 0; i < CW_RING_NAMES; i++)
        free(reader->names[i].text);
    for (size_t i = 0; i < CW_RING_GROUPS; i++)
        free(reader->groups[i].id.text);
    cw_records_free(&reader->members);
    free((char *)reader->source.job);
    free((char *)reader->source.attempt_token);
    free(reader);
}

bool cw_ring_reader_is_hollow(const cw_ring_reader *reader)
{
    struct stat status;
    struct statfs system;
    return fstat(reader->fd, &status) == 0 && status.st_blocks * S_BLKSIZE < status.st_size &&
           fstatfs(reader->fd, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

bool cw_ring_reader_is_named(const cw_ring_reader *reader, int folder_fd, const char *name)
{
    struct stat held, named;
    return fstat(reader->fd, &held) == 0 &&
           fstatat(folder_fd, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           held.st_ino == named.st_ino && held.st_dev == named.st_dev;
}

const cw_ring_source *cw_ring_reader_source(const cw_ring_reader *reader)
{
    return &reader->source;
}
