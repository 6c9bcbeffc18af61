#include "agent/importers/input.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/importers/unzip.h"
#include "common/array.h"
#include "common/memory.h"

enum {
    CHUNK_SIZE = 64 << 10,
    STRETCH_SIZE = 1024,
    MOST_RETURNS = 2, /* Text with CRLF that went through a conversion to it has two. */
};

struct cw_input {
    int fd;
    off_t start; /* Where the content begins in a regular file; -1 for a pipe. */
    cw_unzip *file;
    uint64_t taken; /* Bytes that `file` has given. */
    XXH3_state_t *hash;
    iconv_t utf16; /* NULL unless the content is UTF-16. */
    cw_array wide; /* UTF-16 that is not converted yet. */
    cw_array buffer;
    size_t consumed; /* Of `buffer`. */
    bool ended;
    cw_error *trouble;
};

static void read_chunk(cw_input *input, cw_array *bytes)
{
    size_t size;
    input->trouble =
        cw_unzip_read(input->file, cw_array_grow(bytes, 1, CHUNK_SIZE), CHUNK_SIZE, &size);
    input->ended = input->trouble || size < CHUNK_SIZE;
    bytes->count -= CHUNK_SIZE - size;
    input->taken += size;
}

/* Moves the whole characters of `wide` to `buffer`. Half a surrogate pair becomes '?'. */
static void convert(cw_input *input)
{
    char *from = input->wide.items;
    size_t left = input->wide.count, room = left * 2;
    char *to = cw_array_grow(&input->buffer, 1, room);
    while (iconv(input->utf16, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ) {
        *to++ = '?';
        room--;
        from += 2;
        left -= 2;
    }
    input->buffer.count -= room;
    memmove(input->wide.items, from, left);
    input->wide.count = left;
}

static cw_error *read_first_chunk(cw_input *input)
{
    read_chunk(input, &input->buffer);
    const char *mark = input->buffer.items;
    if (input->buffer.count < 2 ||
        (memcmp(mark, "\xff\xfe", 2) != 0 && memcmp(mark, "\xfe\xff", 2) != 0))
        return NULL;
    iconv_t utf16 = iconv_open("UTF-8", "UTF-16");
    if (utf16 == (iconv_t)-1)
        return cw_error_errno(errno, "cannot convert it from UTF-16");
    input->utf16 = utf16;
    input->wide = input->buffer;
    input->buffer = (cw_array){0};
    convert(input);
    return NULL;
}

cw_error *cw_input_open(const char *path, uint64_t seed, cw_input **result)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return cw_error_errno(errno, "cannot open it");
    struct stat status;
    bool regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);

    cw_input *input = cw_alloc(sizeof *input);
    input->fd = fd;
    input->start = regular ? lseek(fd, 0, SEEK_CUR) : -1;
    input->file = cw_unzip_new(fd);
    input->hash = XXH3_createState();
    cw_error *error;
    if (input->hash) {
        XXH3_64bits_reset_withSeed(input->hash, seed);
        error = read_first_chunk(input);
    } else {
        error = cw_error_errno(ENOMEM, "cannot open it");
    }
    if (error)
        cw_input_close(input);
    else
        *result = input;
    return error;
}

cw_input *cw_input_over(cw_bytes text)
{
    cw_input *input = cw_alloc(sizeof *input);
    *input = (cw_input){.fd = -1, .start = -1, .taken = text.size, .ended = true};
    cw_array_append(&input->buffer, text.data, text.size);
    return input;
}

void cw_input_close(cw_input *input)
{
    if (!input)
        return;
    cw_unzip_free(input->file);
    if (input->fd >= 0)
        close(input->fd);
    if (input->utf16)
        iconv_close(input->utf16);
    XXH3_freeState(input->hash);
    cw_array_free(&input->wide);
    cw_array_free(&input->buffer);
    cw_error_free(input->trouble);
    free(input);
}

static cw_error *hash_file(cw_input *input)
{
    char *chunk = cw_alloc(CHUNK_SIZE);
    ssize_t size;
    for (off_t at = input->start; (size = pread(input->fd, chunk, CHUNK_SIZE, at)) > 0; at += size)
        XXH3_64bits_update(input->hash, chunk, (size_t)size);
    cw_error *error = size < 0 ? cw_error_errno(errno, "cannot read it") : NULL;
    free(chunk);
    return error;
}

/* An id is not 0, and not CW_NULL either when a record holds it. */
static uint64_t as_id(uint64_t bits)
{
    return bits << 1 ? bits : 1;
}

cw_error *cw_input_identify(cw_input *input, uint64_t *id)
{
    if (input->start >= 0) {
        CW_TRY(hash_file(input));
        *id = as_id(XXH3_64bits_digest(input->hash));
        return NULL;
    }
    if (getrandom(id, sizeof *id, 0) != sizeof *id)
        return cw_error_errno(errno, "cannot make an id for it");
    *id = as_id(*id);
    return NULL;
}

cw_bytes cw_input_peek(cw_input *input, size_t size)
{
    cw_array *buffer = &input->buffer;
    while (buffer->count - input->consumed < size && !input->ended) {
        if (input->consumed) {
            buffer->count -= input->consumed;
            memmove(buffer->items, CW_AT(buffer, char, input->consumed), buffer->count);
            input->consumed = 0;
        }
        read_chunk(input, input->utf16 ? &input->wide : buffer);
        if (input->utf16)
            convert(input);
    }
    return (cw_bytes){CW_AT(buffer, char, input->consumed), buffer->count - input->consumed};
}

void cw_input_consume(cw_input *input, size_t size)
{
    input->consumed += size;
}

/* In stretches, so that a file with one kind of end is not searched to its end for the other. */
static size_t find_line_end(cw_bytes text)
{
    for (size_t at = 0; at < text.size; at += STRETCH_SIZE) {
        size_t size = text.size - at < STRETCH_SIZE ? text.size - at : STRETCH_SIZE;
        const char *first = text.data + at, *feed = memchr(first, '\n', size);
        const char *carriage = memchr(first, '\r', feed ? (size_t)(feed - first) : size);
        if (carriage || feed)
            return (size_t)((carriage ? carriage : feed) - text.data);
    }
    return text.size;
}

size_t cw_line_size(cw_bytes text)
{
    size_t end = find_line_end(text), feed = end;
    while (feed < text.size && feed - end < MOST_RETURNS && text.data[feed] == '\r')
        feed++;
    return feed < text.size && text.data[feed] == '\n' ? feed + 1 : end + (end < text.size);
}

size_t cw_last_line_start(cw_bytes text)
{
    while (text.size && !cw_ends_line(text.data[text.size - 1]))
        text.size--;
    return text.size;
}

bool cw_input_line(cw_input *input, size_t limit, cw_bytes *line)
{
    size_t searched = 0, dropped = 0;
    for (;;) {
        cw_bytes ahead = cw_input_peek(input, searched + 1);
        size_t end =
            searched + find_line_end((cw_bytes){ahead.data + searched, ahead.size - searched});
        if (end < ahead.size || ahead.size == searched) {
            ahead = cw_input_peek(input, end + MOST_RETURNS + 1);
            size_t size = end + cw_line_size((cw_bytes){ahead.data + end, ahead.size - end});
            cw_input_consume(input, size);
            *line = (cw_bytes){dropped + size > limit ? NULL : ahead.data, dropped + size};
            return line->size > 0;
        }
        searched = ahead.size;
        if (dropped + searched > limit) {
            cw_input_consume(input, searched);
            dropped += searched;
            searched = 0;
        }
    }
}

uint64_t cw_input_offset(const cw_input *input)
{
    return input->start < 0 ? input->taken : cw_unzip_offset(input->file);
}

const cw_error *cw_input_trouble(const cw_input *input)
{
    return input->trouble;
}
