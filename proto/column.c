#include "proto/column.h"

#include <string.h>

#include "common/number.h"

enum {
    PLAIN,         /* Each value. */
    DELTA,         /* Each value minus the one before. */
    CONSTANT,      /* One value for all. */
    HAS_NULLS = 4, /* A bitmap of the known values comes first. */
};

static int64_t wrapping_minus(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

/* Writes the bitmap and closes the gaps. Returns how many values remain. */
static size_t squeeze_nulls(int64_t *values, size_t count, cw_array *bytes)
{
    size_t size = (count + 7) / 8, known = 0;
    uint8_t *bitmap = memset(cw_array_grow(bytes, 1, size), 0, size);
    for (size_t i = 0; i < count; i++) {
        if (values[i] != CW_NULL) {
            bitmap[i / 8] |= (uint8_t)(1U << i % 8);
            values[known++] = values[i];
        }
    }
    return known;
}

static int choose_encoding(const int64_t *values, size_t count)
{
    size_t same = 1;
    while (same < count && values[same] == values[0])
        same++;
    if (same >= count)
        return CONSTANT;
    /* A sample is enough: a wrong guess costs bytes, never correctness. */
    int saved_bits = 0;
    for (size_t i = 1, stride = count / 32 | 1; i < count; i += stride) {
        saved_bits += __builtin_clzll(cw_zigzag(wrapping_minus(values[i], values[i - 1])) | 64) -
                      __builtin_clzll(cw_zigzag(values[i]) | 64);
    }
    return saved_bits > 0 ? DELTA : PLAIN;
}

void cw_column_encode(int64_t *values, size_t count, cw_array *bytes)
{
    size_t header = bytes->count;
    cw_array_grow(bytes, 1, 1);
    bool has_nulls = false;
    for (size_t i = 0; i < count; i++)
        has_nulls |= values[i] == CW_NULL;
    if (has_nulls)
        count = squeeze_nulls(values, count, bytes);
    int encoding = choose_encoding(values, count);
    *CW_AT(bytes, uint8_t, header) = (uint8_t)(encoding | (has_nulls ? HAS_NULLS : 0));
    if (encoding == CONSTANT) {
        cw_put_signed(bytes, count ? values[0] : 0);
        return;
    }
    cw_array_reserve(bytes, 1, count * CW_MAX_VARINT_SIZE);
    uint8_t *start = CW_AT(bytes, uint8_t, bytes->count), *at = start;
    int64_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        at = cw_varint_write(at, cw_zigzag(wrapping_minus(values[i], previous)));
        previous = encoding == DELTA ? values[i] : 0;
    }
    bytes->count += (size_t)(at - start);
}

bool cw_column_is_constant(cw_cursor bytes)
{
    return cw_get_varint(&bytes) == CONSTANT;
}

static bool is_known(const uint8_t *bitmap, size_t index)
{
    return bitmap[index / 8] >> index % 8 & 1;
}

/* Most columns hold small numbers alone, which need no checks. */
static bool decode_single_bytes(const uint8_t *bytes, uint64_t kept, int64_t *values, size_t count)
{
    uint8_t all = 0;
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        all |= bytes[i];
        value = (value & kept) + (uint64_t)cw_unzigzag(bytes[i]);
        values[i] = (int64_t)value;
    }
    return all < 0x80;
}

static bool decode_known(cw_cursor bytes, uint64_t encoding, int64_t *values, size_t count)
{
    uint64_t value = encoding == CONSTANT ? (uint64_t)cw_get_signed(&bytes) : 0;
    uint64_t kept = encoding == PLAIN ? 0 : UINT64_MAX;
    if (encoding != CONSTANT && cw_cursor_left(&bytes) == count)
        return decode_single_bytes(bytes.at, kept, values, count);
    for (size_t i = 0; i < count; i++) {
        if (encoding != CONSTANT)
            value = (value & kept) + (uint64_t)cw_get_signed(&bytes);
        values[i] = (int64_t)value;
    }
    return !bytes.failed && cw_cursor_left(&bytes) == 0;
}

bool cw_column_decode(cw_cursor bytes, int64_t *values, size_t count)
{
    uint64_t header = cw_get_varint(&bytes), encoding = header & ~(uint64_t)HAS_NULLS;
    const uint8_t *bitmap = header & HAS_NULLS ? cw_get_span(&bytes, (count + 7) / 8).at : NULL;
    if (bytes.failed || encoding > CONSTANT)
        return false;
    if (!bitmap)
        return decode_known(bytes, encoding, values, count);
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        known += is_known(bitmap, i);
    if (!decode_known(bytes, encoding, values, known))
        return false;
    /* From the back, so that they spread out in place. */
    for (size_t i = count; i-- > 0;) {
        bool has_value = is_known(bitmap, i);
        known -= has_value;
        values[i] = has_value ? values[known] : CW_NULL;
    }
    return true;
}
