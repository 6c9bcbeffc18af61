/* Numbers as exponential Golomb codes in a stream of bits, lowest bit first.
 *
 * With the order k, a number n is coded by way of m = n + 2^k, whose highest bit is bit L: L - k
 * zeros, a one, and the L bits of m below the highest. So a number near 2^k takes about k + 1 bits,
 * and a rare large one costs only itself. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/speed.h"

enum {
    CW_MAX_CODE_ORDER = 63,
    CW_MAX_CODE_SIZE = 17, /* In bytes. */
    CW_BITS_SLACK = 8,     /* Bytes after a stream's last that are read, or written, as well. */
    CW_BITS_AT_ONCE = 56,
};

/* The caller has made room. */
typedef struct {
    uint8_t *at;
    uint64_t pending;
    unsigned count; /* Of pending bits: fewer than 8. */
} cw_bit_writer;

/* Reading past the end gives nonsense, and leaves `at` above `end`. */
typedef struct {
    const uint8_t *bytes;
    uint64_t at, end; /* In bits. */
} cw_bit_reader;

static inline uint64_t cw_low_bits(uint64_t value, unsigned count)
{
    return value & ((UINT64_C(1) << count) - 1);
}

/* Which is its highest bit; 0 for 0. */
static inline unsigned cw_top_bit(uint64_t number)
{
    return 63 - (unsigned)__builtin_clzll(number | 1);
}

static inline void cw_put_bits(cw_bit_writer *writer, uint64_t bits, unsigned count)
{
    writer->pending |= bits << writer->count;
    writer->count += count;
    uint64_t word = htole64(writer->pending);
    memcpy(writer->at, &word, sizeof word);
    writer->at += writer->count / 8;
    writer->pending >>= writer->count & ~7U;
    writer->count %= 8;
}

/* By value, which lets the caller's writer stay in registers. */
static inline cw_bit_writer cw_put_long_code(cw_bit_writer writer, uint64_t m, unsigned top,
                                             unsigned zeros)
{
    cw_put_bits(&writer, 0, zeros / 2);
    cw_put_bits(&writer, UINT64_C(1) << (zeros - zeros / 2), zeros - zeros / 2 + 1);
    cw_put_bits(&writer, cw_low_bits(m, top / 2), top / 2);
    cw_put_bits(&writer, cw_low_bits(m >> top / 2, top - top / 2), top - top / 2);
    return writer;
}

CW_INLINE void cw_put_code(cw_bit_writer *writer, uint64_t number, unsigned order)
{
    uint64_t m = number + (UINT64_C(1) << order);
    unsigned top = m < number ? 64 : 63 - (unsigned)__builtin_clzll(m), zeros = top - order;
    if (top < 64 && zeros + 1 + top <= CW_BITS_AT_ONCE) {
        cw_put_bits(writer, (cw_low_bits(m, top) << 1 | 1) << zeros, zeros + 1 + top);
        return;
    }
    *writer = cw_put_long_code(*writer, m, top, zeros);
}

/* For a number of unknown size: six bits say which is its highest bit, and that is its order. */
CW_INLINE void cw_put_any(cw_bit_writer *writer, uint64_t number)
{
    unsigned top = cw_top_bit(number);
    cw_put_bits(writer, top, 6);
    cw_put_code(writer, top ? cw_low_bits(number, top) : number, top);
}

/* Where the stream ends. */
static inline uint8_t *cw_finish_bits(const cw_bit_writer *writer)
{
    return writer->at + (writer->count > 0);
}

static inline uint64_t cw_peek_bits(const cw_bit_reader *reader)
{
    uint64_t word, at = reader->at < reader->end ? reader->at : reader->end;
    memcpy(&word, reader->bytes + at / 8, sizeof word);
    return le64toh(word) >> at % 8;
}

static inline uint64_t cw_get_bits(cw_bit_reader *reader, unsigned count)
{
    uint64_t bits = cw_low_bits(cw_peek_bits(reader), count);
    reader->at += count;
    return bits;
}

static inline uint64_t cw_get_long_code(cw_bit_reader *reader, unsigned order)
{
    unsigned top = order;
    while (!cw_get_bits(reader, 1) && top < 64)
        top++;
    uint64_t m = cw_get_bits(reader, top / 2);
    m |= cw_get_bits(reader, top - top / 2) << top / 2;
    return m + (top < 64 ? UINT64_C(1) << top : 0) - (UINT64_C(1) << order);
}

CW_INLINE uint64_t cw_get_code(cw_bit_reader *reader, unsigned order)
{
    uint64_t word = cw_peek_bits(reader);
    unsigned zeros = (unsigned)__builtin_ctzll(word | UINT64_C(1) << 63), top = zeros + order;
    if (zeros + 1 + top > CW_BITS_AT_ONCE) {
        cw_bit_reader copy = *reader; /* Which lets the reader itself stay in registers. */
        uint64_t number = cw_get_long_code(&copy, order);
        reader->at = copy.at;
        return number;
    }
    reader->at += zeros + 1 + top;
    return cw_low_bits(word >> (zeros + 1), top) + (UINT64_C(1) << top) - (UINT64_C(1) << order);
}

CW_INLINE uint64_t cw_get_any(cw_bit_reader *reader)
{
    unsigned top = (unsigned)cw_get_bits(reader, 6);
    return cw_get_code(reader, top) + (top ? UINT64_C(1) << top : 0);
}
