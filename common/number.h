/* Integers that may be unknown. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a source cannot give. It is below every known value, so cw_max() passes over it. */
#define CW_NULL INT64_MIN

static inline int64_t cw_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The smaller of the known values. One less than CW_NULL wraps round to above them all. */
static inline int64_t cw_min(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)b - 1) < (int64_t)((uint64_t)a - 1) ? b : a;
}

/* The sum of the known values, which stops at the ends of the range instead of wrapping. */
static inline int64_t cw_sum(int64_t a, int64_t b)
{
    int64_t sum = (int64_t)((uint64_t)a + (uint64_t)b);
    if (__builtin_expect((a | b | sum) >= 0, true))
        return sum;
    if (a == CW_NULL || b == CW_NULL)
        return cw_max(a, b);
    if (__builtin_add_overflow(a, b, &sum) || sum == CW_NULL)
        return a < 0 ? CW_NULL + 1 : INT64_MAX;
    return sum;
}

/* `a` minus `b`; unknown if either is. */
static inline int64_t cw_minus(int64_t a, int64_t b)
{
    int64_t difference;
    if (a == CW_NULL || b == CW_NULL)
        return CW_NULL;
    if (__builtin_sub_overflow(a, b, &difference) || difference == CW_NULL)
        return a < 0 ? CW_NULL + 1 : INT64_MAX;
    return difference;
}

static inline int64_t cw_or(int64_t value, int64_t otherwise)
{
    return value == CW_NULL ? otherwise : value;
}

/* -1, 0 or 1, for sorting. */
static inline int cw_compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* The first of several comparisons that is not 0, or 0. */
static inline int cw_first_order(const int *orders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (orders[i])
            return orders[i];
    }
    return 0;
}

/* For sorting an array of int64_t. */
static inline int cw_by_integer(const void *left, const void *right)
{
    return cw_compare(*(const int64_t *)left, *(const int64_t *)right);
}
