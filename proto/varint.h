/* Variable-length integers: seven bits a byte, lowest first. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/array.h"

enum {
    CW_MAX_VARINT_SIZE = 10
};

/* Reads untrusted bytes. A read past the end sets `failed` and gives 0, so a decoder may read on
 * and check once. */
typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} cw_cursor;

static inline cw_cursor cw_cursor_over(const void *data, size_t size)
{
    const uint8_t *at = data;
    return (cw_cursor){at, size ? at + size : at, false};
}

static inline size_t cw_cursor_left(const cw_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline uint64_t cw_zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t cw_unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

static inline uint8_t *cw_varint_write(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void cw_put_varint(cw_array *bytes, uint64_t value)
{
    uint8_t *at = cw_array_grow(bytes, 1, CW_MAX_VARINT_SIZE);
    bytes->count -= CW_MAX_VARINT_SIZE - (size_t)(cw_varint_write(at, value) - at);
}

static inline void cw_put_signed(cw_array *bytes, int64_t value)
{
    cw_put_varint(bytes, cw_zigzag(value));
}

/* The size, then the bytes. */
static inline void cw_put_bytes(cw_array *bytes, const void *data, size_t size)
{
    cw_put_varint(bytes, size);
    cw_array_append(bytes, data, size);
}

/* Closes up the low seven bits of each byte. */
static inline uint64_t cw_varint_join(uint64_t word)
{
    word = (word & UINT64_C(0x007f007f007f007f)) | (word & UINT64_C(0x7f007f007f007f00)) >> 1;
    word = (word & UINT64_C(0x00003fff00003fff)) | (word & UINT64_C(0x3fff00003fff0000)) >> 2;
    return (word & UINT64_C(0x0fffffff)) | (word & UINT64_C(0x0fffffff00000000)) >> 4;
}

static inline uint64_t cw_get_varint(cw_cursor *cursor)
{
    if (cursor->at != cursor->end && *cursor->at < 0x80)
        return *cursor->at++;
    uint64_t value = 0;
    if (cw_cursor_left(cursor) >= sizeof value) {
        /* Without a branch on its length, which is as good as random in a column of times. */
        memcpy(&value, cursor->at, sizeof value);
        uint64_t word = le64toh(value), ends = ~word & UINT64_C(0x8080808080808080);
        if (ends) {
            cursor->at += (unsigned)__builtin_ctzll(ends) / 8 + 1;
            return cw_varint_join(word & (ends ^ (ends - 1)));
        }
        value = 0;
    }
    for (unsigned shift = 0; shift < 64 && cursor->at != cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

static inline int64_t cw_get_signed(cw_cursor *cursor)
{
    return cw_unzigzag(cw_get_varint(cursor));
}

/* A cursor over the next `size` bytes, which are skipped. */
static inline cw_cursor cw_get_span(cw_cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cw_cursor_left(cursor)) {
        cursor->failed = true;
        return (cw_cursor){cursor->at, cursor->at, true};
    }
    cursor->at += size;
    return cw_cursor_over(cursor->at - size, size);
}

/* What cw_put_bytes() wrote. */
static inline cw_cursor cw_get_bytes(cw_cursor *cursor)
{
    return cw_get_span(cursor, cw_get_varint(cursor));
}
