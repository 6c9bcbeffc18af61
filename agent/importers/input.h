/* The content of a file or pipe: unzipped if it is gzip, and as UTF-8 if a byte order mark says
 * that it is UTF-16. Trouble ends the content early and is told afterwards, so that a reader keeps
 * what came before it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

typedef struct cw_input cw_input;

/* Borrowed bytes, without a final NUL. */
typedef struct {
    const char *data;
    size_t size;
} cw_bytes;

/* Something to read, as often as need be: a pipe has been copied to a scratch file. */
typedef struct {
    const char *path; /* For cw_input_open(), with any seed. It may be gzipped. */
    const char *name; /* For messages. */
} cw_kept_file;

/* "-" is standard input. `seed` goes into the hashes below. Errors do not name the path. */
CW_MUST_USE cw_error *cw_input_open(const char *path, uint64_t seed, cw_input **input);

/* An input whose content is a copy of `text`. */
cw_input *cw_input_over(cw_bytes text);

void cw_input_close(cw_input *input);

/* A hash of the file as it lies on disk, which takes one pass over it; random for a pipe. Not 0. */
CW_MUST_USE cw_error *cw_input_identify(cw_input *input, uint64_t *id);

/* The next bytes, valid until the next peek or line: at least `size`, unless the content ends. */
cw_bytes cw_input_peek(cw_input *input, size_t size);
void cw_input_consume(cw_input *input, size_t size);

/* Lines end in LF, in CR, or in CRs and an LF. */
static inline bool cw_ends_line(char c)
{
    return c == '\n' || c == '\r';
}

/* The size of the first line with its end, or of all of `text` if that has none. */
size_t cw_line_size(cw_bytes text);

/* Where the last line begins, which is at the end of `text` if that ends a line. */
size_t cw_last_line_start(cw_bytes text);

/* Consumes a line, with its end if it has one; false at the end. A line of more than `limit`
 * bytes is passed over in bounded memory and comes back with `data` NULL. */
bool cw_input_line(cw_input *input, size_t limit, cw_bytes *line);

/* How much of the file, as it lies on disk, has been read. */
uint64_t cw_input_offset(const cw_input *input);

/* NULL, or why the content ended early: CW_CORRUPT for damaged gzip, else the system's error. */
const cw_error *cw_input_trouble(const cw_input *input);
