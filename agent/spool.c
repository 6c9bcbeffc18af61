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
    LANE_SHIFT = 54,     /* A segment's number begins with its lane's. */
    /* A lane may hold this many times what is still free, so there is always room for another. */
    SHARE_OF_FREE = 7,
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

struct cw_spool_lane {
    cw_spool *spool;
    uint64_t size;     /* Of its segments. */
    cw_array segments; /* Oldest first. */
    uint64_t next_number;
    int writing; /* The last segment, or -1. One from an earlier run is never written to. */
    place released, cursor;
    cw_array read_ends; /* Of place: one for each entry between those two. */
};

struct cw_spool {
    char *path;
    int folder;
    uint64_t limit;
    uint64_t size; /* Of all lanes. */
    cw_spool_lane lanes[CW_SPOOL_LANES];
};

static void grow(cw_spool_lane *lane, uint64_t size)
{
    lane->size += size;
    lane->spool->size += size;
}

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
    cw_spool_lane *lane = &spool->lanes[number >> LANE_SHIFT];
    *CW_PUSH(&lane->segments, segment) = (segment){number, (uint64_t)status.st_size, false};
    grow(lane, (uint64_t)status.st_size);
    if (number >= lane->next_number)
        lane->next_number = number + 1;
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
    for (size_t i = 0; i < CW_SPOOL_LANES; i++)
        cw_array_sort(&spool->lanes[i].segments, sizeof(segment), by_number);
    return error;
}

cw_error *cw_spool_open(const char *folder, uint64_t limit, cw_spool **spool)
{
    int fd;
    CW_TRY(cw_make_writable_folder(folder));
    CW_TRY(cw_folder_lock(folder, "spool", &fd));
    cw_spool *opened = cw_alloc(sizeof *opened);
    opened->path = cw_strdup(folder);
    opened->folder = fd;
    opened->limit = limit;
    for (uint64_t i = 0; i < CW_SPOOL_LANES; i++)
        opened->lanes[i] =
            (cw_spool_lane){.spool = opened, .next_number = (i << LANE_SHIFT) + 1, .writing = -1};
    cw_error *error = find_segments(opened);
    if (error)
        cw_spool_close(opened);
    *spool = error ? NULL : opened;
    return error;
}

static void stop_writing(cw_spool_lane *lane)
{
    if (lane->writing >= 0)
        close(lane->writing);
    lane->writing = -1;
}

void cw_spool_close(cw_spool *spool)
{
    if (!spool)
        return;
    for (size_t i = 0; i < CW_SPOOL_LANES; i++) {
        stop_writing(&spool->lanes[i]);
        cw_array_free(&spool->lanes[i].segments);
        cw_array_free(&spool->lanes[i].read_ends);
    }
    close(spool->folder);
    free(spool->path);
    free(spool);
}

cw_spool_lane *cw_spool_lane_at(cw_spool *spool, size_t number)
{
    return &spool->lanes[number];
}

static segment *last_segment(const cw_spool_lane *lane)
{
    return CW_AT(&lane->segments, segment, lane->segments.count - 1);
}

/* Where `from` enters the segment: at or past its size if it lies beyond it. */
static uint64_t offset_in(const segment *within, place from)
{
    if (from.number > within->number)
        return within->size;
    return from.number == within->number && from.offset ? from.offset : CW_SEGMENT_HEADER_SIZE;
}

static void remove_released(cw_spool_lane *lane)
{
    /* With nothing awaiting release, what the cursor has passed since can only be damage. */
    if (!lane->read_ends.count)
        lane->released = lane->cursor;
    const segment *oldest = lane->segments.items;
    while (lane->segments.count && offset_in(oldest, lane->released) >= oldest->size) {
        if (lane->segments.count == 1)
            stop_writing(lane);
        cw_segment_remove(lane->spool->folder, oldest->number);
        lane->size -= oldest->size;
        lane->spool->size -= oldest->size;
        cw_array_drop_first(&lane->segments, sizeof(segment));
    }
}

/* Returns an errno. */
static int start_segment(cw_spool_lane *lane)
{
    lane->writing = cw_segment_create(lane->spool->folder, lane->next_number);
    if (lane->writing < 0)
        return errno;
    *CW_PUSH(&lane->segments, segment) =
        (segment){lane->next_number++, CW_SEGMENT_HEADER_SIZE, false};
    grow(lane, CW_SEGMENT_HEADER_SIZE);
    return 0;
}

static bool has_room(const cw_spool_lane *lane, uint64_t size)
{
    const cw_spool *spool = lane->spool;
    return spool->size + size <= spool->limit &&
           (lane->size + size) / SHARE_OF_FREE <= spool->limit - spool->size - size;
}

cw_error *cw_spool_append(cw_spool_lane *lane, const cw_array *entry, bool as_read)
{
    uint64_t size = CW_ENTRY_HEADER_SIZE + entry->count;
    if (!has_room(lane, CW_SEGMENT_HEADER_SIZE + size))
        return cw_error_new(CW_UNAVAILABLE, "the spool %s is full", lane->spool->path);
    int status = lane->writing < 0 ? start_segment(lane) : 0;
    if (!status)
        status = cw_segment_write(lane->writing, last_segment(lane)->size, entry);
    if (status)
        return cw_error_errno(status, "cannot write to the spool %s", lane->spool->path);

    segment *last = last_segment(lane);
    last->size += size;
    grow(lane, size);
    if (as_read)
        *CW_PUSH(&lane->read_ends, place) = lane->cursor = (place){last->number, last->size};
    if (last->size >= LARGEST_SEGMENT || last->size >= lane->spool->limit / FEWEST_SEGMENTS)
        stop_writing(lane);
    return NULL;
}

static bool read_entry(cw_spool_lane *lane, segment *from, int fd, cw_array *entry)
{
    lane->cursor = (place){from->number, offset_in(from, lane->cursor)};
    while (lane->cursor.offset < from->size) {
        uint64_t offset = lane->cursor.offset;
        if (cw_segment_read(fd, from->size, &lane->cursor.offset, entry))
            return true;
        if (!from->damage_reported)
            cw_log(CW_LOG_WARNING,
                   "segment %" PRIx64 " of the spool %s is cut short or damaged at byte %" PRIu64
                   "; records from there count as lost, unless their rings still hold them",
                   from->number, lane->spool->path, offset);
        from->damage_reported = true;
    }
    return false;
}

bool cw_spool_read(cw_spool_lane *lane, cw_array *entry)
{
    CW_EACH (segment, from, &lane->segments) {
        if (offset_in(from, lane->cursor) >= from->size)
            continue;
        int fd = cw_segment_open(lane->spool->folder, from->number);
        if (fd < 0 && errno != ENOENT) /* Out of descriptors, say, which is no reason to skip. */
            return false;
        bool found = read_entry(lane, from, fd, entry);
        if (fd >= 0)
            close(fd);
        if (found) {
            *CW_PUSH(&lane->read_ends, place) = lane->cursor;
            return true;
        }
    }
    remove_released(lane);
    return false;
}

bool cw_spool_has_unread(const cw_spool_lane *lane)
{
    CW_EACH (const segment, from, &lane->segments) {
        if (offset_in(from, lane->cursor) < from->size)
            return true;
    }
    return false;
}

bool cw_spool_release(cw_spool_lane *lane)
{
    if (!lane->read_ends.count)
        return false;
    lane->released = *CW_AT(&lane->read_ends, place, 0);
    cw_array_drop_first(&lane->read_ends, sizeof(place));
    remove_released(lane);
    return true;
}

void cw_spool_rewind(cw_spool_lane *lane)
{
    lane->cursor = lane->released;
    lane->read_ends.count = 0;
}

uint64_t cw_spool_backlog(const cw_spool_lane *lane)
{
    uint64_t backlog = 0;
    CW_EACH (const segment, from, &lane->segments) {
        uint64_t offset = offset_in(from, lane->released);
        backlog += offset < from->size ? from->size - offset : 0;
    }
    return backlog;
}
