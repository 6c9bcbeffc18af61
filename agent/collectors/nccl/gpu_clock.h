/* One GPU's clock in terms of the host's. It is handed all times and never blocks.
 *
 * NCCL finds a stamp by polling, so the host sees it late by an unknown amount, and never early.
 * The true relation is therefore a line under all sightings:
 *
 *   host |     x        x       The offset comes from the lowest sighting of the last two windows.
 *        |  x    x  __x--       The slope comes from the lower hull of 16 s of sightings: from its
 *        |  __--x--             edge across the middle, which late sightings cannot tilt.
 *        +-------------- tick */
#pragma once

#include <stddef.h>

#include "agent/collectors/nccl/latch.h"

#define CW_NS_PER_MS INT64_C(1000000)

typedef enum {
    CW_TICKS_UNKNOWN,
    CW_TICKS_NVIDIA, /* Nanoseconds. */
    CW_TICKS_AMD,    /* At the device's own rate, mostly 100 MHz. */
} cw_tick_kind;

typedef struct {
    int64_t tick; /* Positive, or 0 for no sighting. */
    int64_t host_ns;
} cw_sighting;

/* What was known of a clock at one moment. */
typedef struct {
    cw_sighting anchor;
    double unit_ns;   /* A tick, for durations. Exactly 1 on NVIDIA's GPUs. */
    double rate_ns;   /* A tick on the host's clock, which differs by the drift. */
    double doubt;     /* The share by which that may be wrong. */
    bool is_off_pace; /* The timer has lately run far faster or slower than its unit says. */
} cw_tick_map;

typedef struct {
    cw_latch latch;
    cw_tick_map map;
    bool is_unit_known;
    bool has_leapt;        /* The last sightings were far ahead of the map. */
    int64_t evidence_ns;   /* The length of the edge that the unit was taken from. */
    cw_sighting lowest[2]; /* Of this window and the one before. */
    int64_t window_ns;     /* When this one began. */
    int window_count;
    cw_sighting hull[16];
    size_t hull_count;
    int64_t next_fit_ns; /* The hull's length at which it is looked at again. */
} cw_gpu_clock;

cw_tick_map cw_tick_map_blank(cw_tick_kind kind);
void cw_gpu_clock_init(cw_gpu_clock *clock, cw_tick_kind kind);

/* Leaves `map` as it is if another thread holds the clock. */
void cw_gpu_clock_read(cw_gpu_clock *clock, cw_tick_map *map);

/* Learns from sightings and updates `map`, which gains from them even if another thread holds the
 * clock. */
void cw_gpu_clock_learn(cw_gpu_clock *clock, const cw_sighting *sightings, size_t count,
                        cw_tick_map *map);

/* The map must have an anchor. */
int64_t cw_tick_time(const cw_tick_map *map, int64_t tick);
int64_t cw_tick_span(const cw_tick_map *map, int64_t ticks);

/* A tick that the GPU had certainly reached at that time, or 0 if nothing is known. */
int64_t cw_tick_floor(const cw_tick_map *map, int64_t host_ns);
