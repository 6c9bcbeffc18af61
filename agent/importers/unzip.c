#include "agent/importers/unzip.h"

#include <errno.h>
#include <isa-l/igzip_lib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/memory.h"

enum {
    BUFFER_SIZE = 64 << 10,
    MAGIC_SIZE = 2,
    /* Captures are of any size, so it is the ratio that tells a bomb. Deflate allows 1032. */
    FREE_SIZE = 256 << 20,
    MAX_RATIO = 200,
};

typedef enum {
    AT_START,
    PLAIN,
    IN_HEADER, /* Of a member: files that were joined with cat have several. */
    IN_MEMBER,
    AFTER_MEMBER,
    AT_END,
} stage;

struct cw_unzip {
    int fd;
    stage at;
    uint64_t offset;
    uint64_t given;
    struct isal_gzip_header header;
    struct inflate_state state; /* Its input is what is left of `buffer`, in any stage. */
    uint8_t buffer[BUFFER_SIZE];
};

/* Reads until `wanted` bytes are left, or the file ends. */
static cw_error *fill(cw_unzip *unzip, uint32_t wanted)
{
    struct inflate_state *state = &unzip->state;
    while (state->avail_in < wanted) {
        state->next_in = memmove(unzip->buffer, state->next_in, state->avail_in);
        ssize_t size =
            read(unzip->fd, unzip->buffer + state->avail_in, BUFFER_SIZE - state->avail_in);
        if (size < 0 && errno == EINTR)
            continue;
        if (size <= 0)
            return size ? cw_error_errno(errno, "cannot read it") : NULL;
        state->avail_in += (uint32_t)size;
        unzip->offset += (uint64_t)size;
    }
    return NULL;
}

/* As gzip does, this ignores what follows a member and is no other. */
static cw_error *look_for_member(cw_unzip *unzip)
{
    struct inflate_state *state = &unzip->state;
    CW_TRY(fill(unzip, MAGIC_SIZE));
    if (state->avail_in < MAGIC_SIZE || memcmp(state->next_in, "\x1f\x8b", MAGIC_SIZE) != 0) {
        unzip->at = unzip->at == AT_START ? PLAIN : AT_END;
        return NULL;
    }
    isal_inflate_reset(state);
    isal_gzip_header_init(&unzip->header);
    state->crc_flag = ISAL_GZIP_NO_HDR_VER;
    unzip->at = IN_HEADER;
    return NULL;
}

static cw_error *copy_plain(cw_unzip *unzip)
{
    struct inflate_state *state = &unzip->state;
    CW_TRY(fill(unzip, 1));
    uint32_t size = state->avail_in < state->avail_out ? state->avail_in : state->avail_out;
    memcpy(state->next_out, state->next_in, size);
    state->next_in += size;
    state->avail_in -= size;
    state->next_out += size;
    state->avail_out -= size;
    unzip->at = size ? PLAIN : AT_END;
    return NULL;
}

static cw_error *inflate_some(cw_unzip *unzip)
{
    struct inflate_state *state = &unzip->state;
    CW_TRY(fill(unzip, 1));
    bool has_input = state->avail_in > 0;
    uint32_t room = state->avail_out;
    int result =
        unzip->at == IN_HEADER ? isal_read_gzip_header(state, &unzip->header) : isal_inflate(state);
    if (result != ISAL_DECOMP_OK && result != ISAL_END_INPUT)
        return cw_error_new(CW_CORRUPT, "the gzip data is damaged");
    if (unzip->at == IN_HEADER && result == ISAL_DECOMP_OK)
        unzip->at = IN_MEMBER;
    else if (state->block_state == ISAL_BLOCK_FINISH)
        unzip->at = AFTER_MEMBER;
    else if (!has_input && state->avail_out == room)
        return cw_error_new(CW_CORRUPT, "the gzip data is cut short");
    return NULL;
}

cw_unzip *cw_unzip_new(int fd)
{
    cw_unzip *unzip = cw_alloc(sizeof *unzip);
    unzip->fd = fd;
    isal_inflate_init(&unzip->state);
    unzip->state.next_in = unzip->buffer;
    return unzip;
}

void cw_unzip_free(cw_unzip *unzip)
{
    free(unzip);
}

cw_error *cw_unzip_read(cw_unzip *unzip, void *data, size_t room, size_t *size)
{
    unzip->state.next_out = data;
    unzip->state.avail_out = (uint32_t)room;
    cw_error *error = NULL;
    while (!error && unzip->state.avail_out && unzip->at != AT_END) {
        if (unzip->at == AT_START || unzip->at == AFTER_MEMBER)
            error = look_for_member(unzip);
        else
            error = unzip->at == PLAIN ? copy_plain(unzip) : inflate_some(unzip);
    }
    *size = room - unzip->state.avail_out;
    unzip->given += *size;
    return error ? error : cw_unzip_check_size(cw_unzip_offset(unzip), unzip->given);
}

cw_error *cw_unzip_check_size(uint64_t packed, uint64_t unpacked)
{
    if (unpacked <= FREE_SIZE + MAX_RATIO * packed)
        return NULL;
    return cw_error_new(
        CW_CORRUPT, "the gzip data unpacks to more than the limit of %d MiB plus %d times its size",
        FREE_SIZE >> 20, MAX_RATIO);
}

uint64_t cw_unzip_offset(const cw_unzip *unzip)
{
    return unzip->offset - unzip->state.avail_in;
}
