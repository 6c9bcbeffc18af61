#include "agent/segment.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define MAGIC "CWSPOOL\n"

typedef struct __attribute__((packed)) {
    char magic[sizeof MAGIC - 1];
    uint32_t version;
} segment_header;

typedef struct __attribute__((packed)) {
    uint32_t size;
    uint64_t checksum;
} entry_header;

_Static_assert(sizeof(segment_header) == CW_SEGMENT_HEADER_SIZE &&
                   sizeof(entry_header) == CW_ENTRY_HEADER_SIZE,
               "the sizes that the spool counts with");

typedef struct {
    char text[32];
} file_name;

static file_name name_of(uint64_t number)
{
    file_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 ".spool", number);
    return name;
}

bool cw_segment_number(const char *name, uint64_t *number)
{
    *number = strtoull(name, NULL, 16);
    file_name expected = name_of(*number);
    return strcmp(name, expected.text) == 0;
}

int cw_segment_open(int folder, uint64_t number)
{
    file_name name = name_of(number);
    return openat(folder, name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

void cw_segment_remove(int folder, uint64_t number)
{
    /* If this fails or is not synced, the next agent only sends the entries once more. */
    file_name name = name_of(number);
    unlinkat(folder, name.text, 0);
}

static bool write_all(int fd, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t step = pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (step < 0)
            return false;
        done += (size_t)step;
    }
    return true;
}

static bool read_all(int fd, void *data, size_t size, uint64_t offset)
{
    return pread(fd, data, size, (off_t)offset) == (ssize_t)size;
}

int cw_segment_create(int folder, uint64_t number)
{
    file_name name = name_of(number);
    int fd = openat(folder, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    segment_header header = {MAGIC, htole32(CW_SEGMENT_VERSION)};
    if (fd < 0 || (write_all(fd, &header, sizeof header, 0) && fsync(folder) == 0))
        return fd;
    int status = errno;
    close(fd);
    cw_segment_remove(folder, number);
    errno = status;
    return -1;
}

uint32_t cw_segment_version(int fd)
{
    segment_header header;
    bool sound = read_all(fd, &header, sizeof header, 0) &&
                 memcmp(header.magic, MAGIC, sizeof header.magic) == 0;
    return sound ? le32toh(header.version) : 0;
}

static uint64_t checksum_of(const cw_array *entry)
{
    return XXH3_64bits_withSeed(entry->items, entry->count, entry->count);
}

int cw_segment_write(int fd, uint64_t offset, const cw_array *entry)
{
    entry_header header = {htole32((uint32_t)entry->count), htole64(checksum_of(entry))};
    if (write_all(fd, &header, sizeof header, offset) &&
        write_all(fd, entry->items, entry->count, offset + sizeof header) && fdatasync(fd) == 0)
        return 0;
    int status = errno;
    /* What cannot be cut off is a torn tail, which readers expect. */
    return ftruncate(fd, (off_t)offset) == 0 ? status : errno;
}

bool cw_segment_read(int fd, uint64_t size, uint64_t *offset, cw_array *entry)
{
    entry_header header;
    uint64_t start = *offset + sizeof header;
    if (!read_all(fd, &header, sizeof header, *offset) || !header.size ||
        start + le32toh(header.size) > size) {
        *offset = size;
        return false;
    }
    entry->count = 0;
    cw_array_grow(entry, 1, le32toh(header.size));
    *offset = start + entry->count;
    return read_all(fd, entry->items, entry->count, start) &&
           checksum_of(entry) == le64toh(header.checksum);
}
