#include "proto/column.h"

#include <string.h>

#include "common/number.h"
#include "common/speed.h"
#include "proto/unit.h"

enum {
    PLAIN,         /* Each value. */
    DELTA,         /* Each value minus the one before. */
    CONSTANT,      /* One value for all. */
    EVEN,          /* Values or differences, less the least, in equally many bytes. */
    HAS_NULLS = 4, /* A bitmap of the known values comes first. */
    IN_UNITS = 8,  /* Then comes what all values leave when divided by CW_UNIT_NS. */
};

enum {
    FEWEST_EVEN = 8 /* For fewer values, what comes before them is not repaid. */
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
        bool has_value = values[i] != CW_NULL;
        bitmap[i / 8] |= (uint8_t)((unsigned)has_value << i % 8);
        values[known] = values[i];
        known += has_value;
    }
    return known;
}

/* Divides the values if they differ by whole units, and writes what each leaves. */
static bool take_out_unit(int64_t *values, size_t count, cw_array *bytes)
{
    int64_t rest = values[0] % CW_UNIT_NS;
    for (size_t i = 1; i < count; i++) {
        if (values[i] % CW_UNIT_NS != rest)
            return false;
    }
    cw_put_signed(bytes, rest);
    for (size_t i = 0; i < count; i++)
        values[i] /= CW_UNIT_NS;
    return true;
}

static int choose_encoding(const int64_t *values, size_t count, cw_coding coding)
{
    size_t same = 1;
    while (same < count && values[same] == values[0])
        same++;
    if (same >= count)
        return CONSTANT;
    if (coding == CW_QUICK && count >= FEWEST_EVEN)
        return EVEN;
    /* A sample is enough: a wrong guess costs bytes, never correctness. */
    int saved_bits = 0;
    for (size_t i = 1, stride = count / 32 | 1; i < count; i += stride) {
        saved_bits += __builtin_clzll(cw_zigzag(wrapping_minus(values[i], values[i - 1])) | 64) -
                      __builtin_clzll(cw_zigzag(values[i]) | 64);
    }
    return saved_bits > 0 ? DELTA : PLAIN;
}

static void put_varints(const int64_t *values, size_t count, int encoding, cw_array *bytes)
{
    cw_array_reserve(bytes, 1, count * CW_MAX_VARINT_SIZE);
    uint8_t *start = CW_AT(bytes, uint8_t, bytes->count), *at = start;
    int64_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        at = cw_varint_write(at, cw_zigzag(wrapping_minus(values[i], previous)));
        previous = encoding == DELTA ? values[i] : 0;
    }
    bytes->count += (size_t)(at - start);
}

typedef struct {
    int64_t least, most;
} extremes;

static extremes widened(extremes of, int64_t value)
{
    return (extremes){value < of.least ? value : of.least, cw_max(of.most, value)};
}

static size_t width_of(extremes of)
{
    uint64_t range = (uint64_t)of.most - (uint64_t)of.least;
    return range ? 8 - (size_t)__builtin_clzll(range) / 8 : 0;
}

static void put_even(const int64_t *values, size_t count, cw_array *bytes)
{
    extremes plain = {values[0], values[0]}, steps = {INT64_MAX, INT64_MIN};
    for (size_t i = 1; i < count; i++) {
        plain = widened(plain, values[i]);
        steps = widened(steps, wrapping_minus(values[i], values[i - 1]));
    }
    bool is_delta = width_of(steps) < width_of(plain);
    extremes chosen = is_delta ? steps : plain;
    size_t width = width_of(chosen);
    cw_put_varint(bytes, 2 * width + is_delta);
    cw_put_signed(bytes, chosen.least);
    if (is_delta)
        cw_put_signed(bytes, values[0]);
    cw_array_reserve(bytes, 1, count * width + sizeof(uint64_t));
    uint8_t *at = CW_AT(bytes, uint8_t, bytes->count);
    for (size_t i = is_delta; i < count; i++, at += width) {
        int64_t value = is_delta ? wrapping_minus(values[i], values[i - 1]) : values[i];
        uint64_t word = htole64((uint64_t)value - (uint64_t)chosen.least);
        memcpy(at, &word, sizeof word);
    }
    bytes->count += (count - is_delta) * width;
}

CW_TUNED void cw_column_encode(int64_t *values, size_t count, cw_coding coding, cw_array *bytes)
{
    size_t header = bytes->count;
    cw_array_grow(bytes, 1, 1);
    bool has_nulls = false;
    for (size_t i = 0; i < count; i++)
        has_nulls |= values[i] == CW_NULL;
    if (has_nulls)
        count = squeeze_nulls(values, count, bytes);
    int encoding = choose_encoding(values, count, coding);
    bool is_in_units =
        coding == CW_DENSE && encoding != CONSTANT && take_out_unit(values, count, bytes);
    *CW_AT(bytes, uint8_t, header) =
        (uint8_t)(encoding | has_nulls * HAS_NULLS | is_in_units * IN_UNITS);
    if (encoding == CONSTANT)
        cw_put_signed(bytes, count ? values[0] : 0);
    else if (encoding == EVEN)
        put_even(values, count, bytes);
    else
        put_varints(values, count, encoding, bytes);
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

/* Each value is the top of the eight bytes that it ends, so nothing past the column is read. Only
 * the first few have too little before them. */
static void unpack(const uint8_t *bytes, size_t width, uint64_t least, uint64_t kept,
                   int64_t *values, size_t count)
{
    uint64_t value = kept ? (uint64_t)values[-1] : 0;
    size_t i = 0;
    for (; i < count && (i + 1) * width < sizeof value; i++) {
        uint64_t word = 0;
        for (size_t byte = 0; byte < width; byte++)
            word |= (uint64_t)bytes[i * width + byte] << 8 * byte;
        values[i] = (int64_t)(value = (value & kept) + least + word);
    }
    for (; i < count; i++) {
        uint64_t word;
        memcpy(&word, bytes + (i + 1) * width - sizeof word, sizeof word);
        values[i] = (int64_t)(value = (value & kept) + least + (le64toh(word) >> (64 - 8 * width)));
    }
}

static bool decode_even(cw_cursor bytes, int64_t *values, size_t count)
{
    uint64_t form = cw_get_varint(&bytes), width = form / 2, is_delta = form % 2;
    uint64_t least = (uint64_t)cw_get_signed(&bytes);
    if (width > sizeof least || count < is_delta)
        return false;
    if (is_delta)
        values[0] = cw_get_signed(&bytes);
    if (bytes.failed || cw_cursor_left(&bytes) != (count - is_delta) * width)
        return false;
    unpack(bytes.at, width, least, -is_delta, values + is_delta, count - is_delta);
    return true;
}

static bool decode_known(cw_cursor bytes, uint64_t encoding, int64_t *values, size_t count)
{
    if (encoding == EVEN)
        return decode_even(bytes, values, count);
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
    uint64_t header = cw_get_varint(&bytes), encoding = header & ~(uint64_t)(HAS_NULLS | IN_UNITS);
    const uint8_t *bitmap = header & HAS_NULLS ? cw_get_span(&bytes, (count + 7) / 8).at : NULL;
    uint64_t rest = header & IN_UNITS ? (uint64_t)cw_get_signed(&bytes) : 0;
    if (bytes.failed || encoding > EVEN)
        return false;
    size_t known = bitmap ? 0 : count;
    for (size_t i = 0; bitmap && i < count; i++)
        known += is_known(bitmap, i);
    if (!decode_known(bytes, encoding, values, known))
        return false;
    for (size_t i = 0; header & IN_UNITS && i < known; i++)
        values[i] = (int64_t)((uint64_t)values[i] * CW_UNIT_NS + rest);
    if (!bitmap)
        return true;
    /* From the back, so that they spread out in place. */
    for (size_t i = count; i-- > 0;) {
        bool has_value = is_known(bitmap, i);
        known -= has_value;
        values[i] = has_value ? values[known] : CW_NULL;
    }
    return true;
}
