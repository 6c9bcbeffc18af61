#include "cli/suite/elements.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/memory.h"

#define SIGN 0x80000000u
#define FLOAT_INFINITY 0x7f800000u
#define REBIAS ((127u - 15u) << 23)     /* Between the exponents of float and half. */
#define LEAST_NORMAL_HALF (113u << 23)  /* 2^-14 as a float. */
#define BEYOND_HALF ((127u + 16) << 23) /* 2^16. */

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Without a branch, so that the sums are vectorised and take the same time for any value. */
static uint32_t choose(bool condition, uint32_t yes, uint32_t no)
{
    uint32_t mask = -(uint32_t)condition;
    return (yes & mask) | (no & ~mask);
}

/* Drops the low `count` bits, to nearest and ties to even. */
static uint32_t round_off(uint32_t bits, int count)
{
    return (bits + (1u << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

static inline float from_half(uint16_t half)
{
    uint32_t magnitude = half & 0x7fffu, widened = magnitude << 13;
    uint32_t bits = choose(magnitude >= 0x7c00, widened | FLOAT_INFINITY, widened + REBIAS);
    bits = choose(magnitude < 0x400, bits_of((float)(int32_t)magnitude * 0x1p-24f), bits);
    return float_of(bits | (uint32_t)(half & 0x8000u) << 16);
}

static inline uint16_t to_half(float value)
{
    uint32_t magnitude = bits_of(value) & ~SIGN;
    /* The last place of 0.5 is that of a subnormal half, so adding it does the rounding. */
    uint32_t subnormal = bits_of(float_of(magnitude) + 0.5f) - bits_of(0.5f);
    uint32_t half =
        choose(magnitude < LEAST_NORMAL_HALF, subnormal, round_off(magnitude - REBIAS, 13));
    half = choose(magnitude >= BEYOND_HALF, 0x7c00, half);
    half = choose(magnitude > FLOAT_INFINITY, 0x7e00, half);
    return (uint16_t)(half | (bits_of(value) & SIGN) >> 16);
}

static inline float from_bfloat(uint16_t bfloat)
{
    return float_of((uint32_t)bfloat << 16);
}

static inline uint16_t to_bfloat(float value)
{
    uint32_t bits = bits_of(value);
    return (uint16_t)choose((bits & ~SIGN) > FLOAT_INFINITY, 0x7fc0, round_off(bits, 16));
}

static void store_half(void *elements, size_t index, float value)
{
    ((uint16_t *)elements)[index] = to_half(value);
}

static float load_half(const void *elements, size_t index)
{
    return from_half(((const uint16_t *)elements)[index]);
}

/* A float has over twice the digits of either short type, so rounding twice does no harm. */
static void add_halves(const void *terms, void *sums, size_t count)
{
    const uint16_t *term = terms;
    uint16_t *sum = sums;
    for (size_t i = 0; i < count; i++)
        sum[i] = to_half(from_half(sum[i]) + from_half(term[i]));
}

static void store_bfloat(void *elements, size_t index, float value)
{
    ((uint16_t *)elements)[index] = to_bfloat(value);
}

static float load_bfloat(const void *elements, size_t index)
{
    return from_bfloat(((const uint16_t *)elements)[index]);
}

static void add_bfloats(const void *terms, void *sums, size_t count)
{
    const uint16_t *term = terms;
    uint16_t *sum = sums;
    for (size_t i = 0; i < count; i++)
        sum[i] = to_bfloat(from_bfloat(sum[i]) + from_bfloat(term[i]));
}

static void store_float(void *elements, size_t index, float value)
{
    ((float *)elements)[index] = value;
}

static float load_float(const void *elements, size_t index)
{
    return ((const float *)elements)[index];
}

static void add_floats(const void *terms, void *sums, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((float *)sums)[i] += ((const float *)terms)[i];
}

const cw_element *cw_element_find(const char *name)
{
    static const cw_element elements[] = {
        {"half", 2, store_half, load_half, add_halves},
        {"bfloat16", 2, store_bfloat, load_bfloat, add_bfloats},
        {"float", 4, store_float, load_float, add_floats},
    };
    for (size_t i = 0; i < CW_COUNT(elements); i++) {
        if (strcmp(elements[i].name, name) == 0)
            return &elements[i];
    }
    return NULL;
}
