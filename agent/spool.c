#include "agent/spool.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/folder_lock.h"
#include "agent/segment.h"
#include "common/files.h"
#include "common/log.h"
#include "common/memory.h"

enum {
    LARGEST_SEGMENT = 16 << 20,
    FEWEST_SEGMENTS = 8, /* In a full spool, so that space comes back in small steps. */
};

typedef struct {
    uint64_t number;
    uint64_t size;
    bool damage_reported;
} segment;

/* It lies at the start of the next segment that exists if its own does not. */
typedef struct {
    uint64_t number;
    uint64_t offset;
} place;

struct cw_spool {
    char *path;
    int folder;
    uint64_t limit;
    uint64_t size;     /* Of all segments. */
    cw_array segments; /* Oldest first. */
    uint64_t next_number;
    int writing; /* The last segment, or -1. One from an earlier run is never written to. */
    place released, cursor;
    cw_array read_ends; /* Of place: one for each entry between those two. */
};

static int by_number(const void *a, const void *b)
{
    uint64_t first = ((const segment *)a)->number, second = ((const segment *)b)->number;
    return (first > second) - (first < second);
}

static cw_error *adopt_segment(cw_spool *spool, const char *name, uint64_t number)
{
    int fd = cw_segment_open(spool->folder, number);
    if (fd < 0)
        return cw_error_errno(errno, "cannot read %s/%s", spool->path, name);
    struct stat status = {0};
    fstat(fd, &status);
    uint32_t version = cw_segment_version(fd);
    close(fd);
    if (version > CW_SEGMENT_VERSION)
        return cw_error_new(CW_FAILED,
                            "%s/%s is of spool format %" PRIu32 " and this agent knows up to %d: "
                            "use a newer agent, or another spool folder",
                            spool->path, name, version, CW_SEGMENT_VERSION);
    *CW_PUSH(&spool->segments, segment) = (segment){number, (uint64_t)status.st_size, false};
    spool->size += (uint64_t)status.st_size;
    if (number >= spool->next_number)
        spool->next_number = number + 1;
    return NULL;
}

static cw_error *find_segments(cw_spool *spool)
{
    DIR *listing = opendir(spool->path);
    if (!listing)
        return cw_error_errno(errno, "cannot list the spool folder %s", spool->path);
    cw_error *error = NULL;
    uint64_t number;
    for (const struct dirent *file; !error && (file = readdir(listing));) {
        if (cw_segment_number(file->d_name, &number))
            error = adopt_segment(spool, file->d_name, number);
    }
    closedir(listing);
    cw_array_sort(&spool->segments, sizeof(segment), by_number);
    return error;
}

cw_error *cw_spool_open(const char *folder, uint64_t limit, cw_spool **spool)
{
    int fd;
    CW_TRY(cw_make_writable_folder(folder));
    CW_TRY(cw_folder_lock(folder, "spool", &fd));
    cw_spool *opened = cw_alloc(sizeof *opened);
    *opened = (cw_spool){
        .path = cw_strdup(folder), .folder = fd, .limit = limit, .next_number = 1, .writing = -1};
    cw_error *error = find_segments(opened);
    if (error)
        cw_spool_close(opened);
    *spool = error ? NULL : opened;
    return error;
}

static void stop_writing(cw_spool *spool)
{
    if (spool->writing >= 0)
        close(spool->writing);
    spool->writing = -1;
}

void cw_spool_close(cw_spool *spool)
{
    if (!spool)
        return;
    stop_writing(spool);
    close(spool->folder);
    cw_array_free(&spool->segments);
    cw_array_free(&spool->read_ends);
    free(spool->path);
    free(spool);
}

static segment *last_segment(const cw_spool *spool)
{
    return CW_AT(&spool->segments, segment, spool->segments.count - 1);
}

/* Where `from` enters the segment: at or past its size if it lies beyond it. */
static uint64_t offset_in(const segment *within, place from)
{
    if (from.number > within->number)
        return within->size;
    return from.number == within->number && from.offset ? from.offset : CW_SEGMENT_HEADER_SIZE;
}

static void remove_released(cw_spool *spool)
{
    /* With nothing awaiting release, what the cursor has passed since can only be damage. */
    if (!spool->read_ends.count)
        spool->released = spool->cursor;
    const segment *oldest = spool->segments.items;
    while (spool->segments.count && offset_in(oldest, spool->released) >= oldest->size) {
        if (spool->segments.count == 1)
            stop_writing(spool);
        cw_segment_remove(spool->folder, oldest->number);
        spool->size -= oldest->size;
        cw_array_drop_first(&spool->segments, sizeof(segment));
    }
}

/* Returns an errno. */
static int start_segment(cw_spool *spool)
{
    spool->writing = cw_segment_create(spool->folder, spool->next_number);
    if (spool->writing < 0)
        return errno;
    *CW_PUSH(&spool->segments, segment) =
        (segment){spool->next_number++, CW_SEGMENT_HEADER_SIZE, false};
    spool->size += CW_SEGMENT_HEADER_SIZE;
    return 0;
}

cw_error *cw_spool_append(cw_spool *spool, const cw_array *entry, bool as_read)
{
    uint64_t size = CW_ENTRY_HEADER_SIZE + entry->count;
    if (spool->size + CW_SEGMENT_HEADER_SIZE + size > spool->limit)
        return cw_error_new(CW_UNAVAILABLE, "the spool %s is full", spool->path);
    int status = spool->writing < 0 ? start_segment(spool) : 0;
    if (!status)
        status = cw_segment_write(spool->writing, last_segment(spool)->size, entry);
    if (status)
        return cw_error_errno(status, "cannot write to the spool %s", spool->path);

    segment *last = last_segment(spool);
    last->size += size;
    spool->size += size;
    if (as_read)
        *CW_PUSH(&spool->read_ends, place) = spool->cursor = (place){last->number, last->size};
    if (last->size >= LARGEST_SEGMENT || last->size >= spool->limit / FEWEST_SEGMENTS)
        stop_writing(spool);
    return NULL;
}

static bool read_entry(cw_spool *spool, segment *from, int fd, cw_array *entry)
{
    spool->cursor = (place){from->number, offset_in(from, spool->cursor)};
    while (spool->cursor.offset < from->size) {
        uint64_t offset = spool->cursor.offset;
        if (cw_segment_read(fd, from->size, &spool->cursor.offset, entry))
            return true;
        if (!from->damage_reported)
            cw_log(CW_LOG_WARNING,
                   "segment %" PRIx64 " of the spool %s is cut short or damaged at byte %" PRIu64
                   "; records from there count as lost, unless their rings still hold them",
                   from->number, spool->path, offset);
        from->damage_reported = true;
    }
    return false;
}

bool cw_spool_read(cw_spool *spool, cw_array *entry)
{
    CW_EACH (segment, from, &spool->segments) {
        if (offset_in(from, spool->cursor) >= from->size)
            continue;
        int fd = cw_segment_open(spool->folder, from->number);
        if (fd < 0 && errno != ENOENT) /* Out of descriptors, say, which is no reason to skip. */
            return false;
        bool found = read_entry(spool, from, fd, entry);
        if (fd >= 0)
            close(fd);
        if (found) {
            *CW_PUSH(&spool->read_ends, place) = spool->cursor;
            return true;
        }
    }
    remove_released(spool);
    return false;
}

bool cw_spool_has_unread(const cw_spool *spool)
{
    CW_EACH (const segment, from, &spool->segments) {
        if (offset_in(from, spool->cursor) < from->size)
            return true;
    }
    return false;
}

bool cw_spool_release(cw_spool *spool)
{
    if (!spool->read_ends.count)
        return false;
    spool->released = *CW_AT(&spool->read_ends, place, 0);
    cw_array_drop_first(&spool->read_ends, sizeof(place));
    remove_released(spool);
    return true;
}

void cw_spool_rewind(cw_spool *spool)
{
    spool->cursor = spool->released;
    spool->read_ends.count = 0;
}

uint64_t cw_spool_backlog(const cw_spool *spool)
{
    uint64_t backlog = 0;
    CW_EACH (const segment, from, &spool->segments) {
        uint64_t offset = offset_in(from, spool->released);
        backlog += offset < from->size ? from->size - offset : 0;
    }
    return backlog;
}
