#include "agent/importers/decimal.h"

enum {
    SAFE_DIGITS = 19,        /* Any number of this length fits a uint64_t. */
    HUGE_EXPONENT = 1 << 28, /* Beyond what the digits of any line could make up for. */
};

typedef struct {
    const char *at;
    const char *end;
    uint64_t digits; /* The value is digits * 10^zeros, times ten to the exponent. */
    int64_t zeros;
    bool overflowed;
} scanner;

static bool take(scanner *scan, char wanted)
{
    bool found = scan->at < scan->end && *scan->at == wanted;
    scan->at += found;
    return found;
}

static bool take_sign(scanner *scan)
{
    return !take(scan, '+') && take(scan, '-');
}

static bool at_digit(const scanner *scan)
{
    return scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9';
}

static void scale(scanner *scan, int64_t power)
{
    for (; power > 0 && scan->digits && !scan->overflowed; power--)
        scan->overflowed = __builtin_mul_overflow(scan->digits, 10, &scan->digits);
}

/* Zeros are held back, so that any number of them after the point cannot overflow. */
static int64_t take_digits(scanner *scan)
{
    const char *start = scan->at;
    for (; at_digit(scan); scan->at++) {
        scan->zeros++;
        if (*scan->at == '0')
            continue;
        scale(scan, scan->zeros);
        scan->zeros = 0;
        scan->overflowed |= __builtin_add_overflow(scan->digits, *scan->at - '0', &scan->digits);
    }
    return scan->at - start;
}

static bool take_exponent(scanner *scan, int64_t *exponent)
{
    if (!take(scan, 'e') && !take(scan, 'E'))
        return true;
    bool negative = take_sign(scan), found = at_digit(scan);
    for (; at_digit(scan); scan->at++) {
        if (*exponent < HUGE_EXPONENT)
            *exponent = *exponent * 10 + (*scan->at - '0');
    }
    *exponent = negative ? -*exponent : *exponent;
    return found;
}

static cw_decimal_status parse_any(cw_bytes text, int64_t *value)
{
    scanner scan = {.at = text.data, .end = text.data + text.size};
    bool negative = take_sign(&scan);
    int64_t whole = take_digits(&scan), exponent = 0;
    int64_t decimals = take(&scan, '.') ? take_digits(&scan) : 0;
    if (!(whole + decimals) || !take_exponent(&scan, &exponent) || scan.at != scan.end)
        return CW_DECIMAL_MALFORMED;
    int64_t power = exponent + scan.zeros - decimals;
    if (power < 0 && (scan.digits || scan.overflowed))
        return CW_DECIMAL_FRACTION;
    scale(&scan, power);
    if (scan.overflowed || scan.digits > INT64_MAX)
        return CW_DECIMAL_OVERFLOW;
    *value = negative ? -(int64_t)scan.digits : (int64_t)scan.digits;
    return CW_DECIMAL_OK;
}

cw_decimal_status cw_decimal_parse(cw_bytes text, int64_t *value)
{
    /* Nearly every number is plain digits. */
    uint64_t plain = 0;
    size_t at = 0;
    for (; at < text.size && (unsigned)(text.data[at] - '0') < 10; at++)
        plain = plain * 10 + (unsigned)(text.data[at] - '0');
    if (!at || at < text.size || at > SAFE_DIGITS || plain > INT64_MAX)
        return parse_any(text, value);
    *value = (int64_t)plain;
    return CW_DECIMAL_OK;
}

static void skip_blanks(scanner *scan)
{
    while (take(scan, ' ') || take(scan, '\t') || take(scan, '\r'))
        ;
}

static int64_t skip_digits(scanner *scan)
{
    const char *start = scan->at;
    while (at_digit(scan))
        scan->at++;
    return scan->at - start;
}

/* The first `wanted` of the digits that `scan` is at, which may have a point among them, rounded by
 * the next one. */
static int64_t leading_digits(scanner scan, int64_t wanted)
{
    for (; wanted >= 0; wanted--, scan.at++) {
        take(&scan, '.');
        if (!at_digit(&scan))
            break;
        if (scan.digits > INT64_MAX / 10 && wanted)
            return CW_NULL;
        unsigned digit = (unsigned)(*scan.at - '0');
        scan.digits = wanted ? scan.digits * 10 + digit : scan.digits + (digit >= 5);
    }
    scale(&scan, wanted);
    return scan.overflowed || scan.digits > INT64_MAX ? CW_NULL : (int64_t)scan.digits;
}

int64_t cw_decimal_scaled(cw_bytes text, int power)
{
    if (!text.size)
        return CW_NULL;
    scanner scan = {.at = text.data, .end = text.data + text.size};
    skip_blanks(&scan);
    bool negative = take_sign(&scan);
    scanner digits = scan;
    int64_t whole = skip_digits(&scan), exponent = 0;
    int64_t decimals = take(&scan, '.') ? skip_digits(&scan) : 0;
    if (!(whole + decimals) || !take_exponent(&scan, &exponent))
        return CW_NULL;
    skip_blanks(&scan);
    int64_t value =
        scan.at == scan.end ? leading_digits(digits, whole + exponent + power) : CW_NULL;
    return negative && value != CW_NULL ? -value : value;
}
