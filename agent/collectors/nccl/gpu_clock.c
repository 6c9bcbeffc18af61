#include "agent/collectors/nccl/gpu_clock.h"

#include "agent/collectors/text.h"

#define WINDOW_NS (1000 * CW_NS_PER_MS)
#define HULL_NS (16000 * CW_NS_PER_MS)
#define SETTLED_NS (2000 * CW_NS_PER_MS) /* An edge this long gives the unit for good. */
#define DRIFT_NS (4000 * CW_NS_PER_MS)   /* One this long shows drift. */
#define LATEST_NS (25 * CW_NS_PER_MS)    /* How late NCCL has been seen to report a stamp. */
#define LEAP_NS (10000 * CW_NS_PER_MS)
#define MOST_DRIFT 500e-6

/* NVIDIA's timer counts nanoseconds from 1970. No slower clock has come this far. */
#define EPOCH_TICKS (INT64_C(1) << 59)

enum {
    WINDOW_SIGHTINGS = 8 /* So that one late sighting after a pause does not set the offset. */
};

static const double usual_units_ns[] = {1, 10, 40}; /* 1 GHz, 100 MHz and 25 MHz. */

static int64_t rounded(double value)
{
    const double limit = 0x1p61;
    value = value > limit ? limit : value < -limit ? -limit : value;
    return (int64_t)(value < 0 ? value - 0.5 : value + 0.5);
}

static double distance(double a, double b)
{
    return a > b ? a - b : b - a;
}

cw_tick_map cw_tick_map_blank(cw_tick_kind kind)
{
    double unit_ns = kind == CW_TICKS_AMD ? 10 : 1;
    return (cw_tick_map){
        .unit_ns = unit_ns,
        .rate_ns = unit_ns,
        .doubt = kind == CW_TICKS_NVIDIA ? 2 * MOST_DRIFT : 1,
    };
}

void cw_gpu_clock_init(cw_gpu_clock *clock, cw_tick_kind kind)
{
    *clock = (cw_gpu_clock){
        .map = cw_tick_map_blank(kind),
        .is_unit_known = kind == CW_TICKS_NVIDIA,
        /* With a likely unit at hand, one late sighting must not be enough to replace it. */
        .evidence_ns = kind == CW_TICKS_AMD ? 2 * LATEST_NS : CW_NS_PER_MS / 10,
    };
}

void cw_gpu_clock_read(cw_gpu_clock *clock, cw_tick_map *map)
{
    if (!cw_latch_take(&clock->latch))
        return;
    *map = clock->map;
    cw_latch_release(&clock->latch, 0);
}

/* The one that was seen sooner after its stamp. */
static cw_sighting lower(cw_sighting a, cw_sighting b, double rate_ns)
{
    if (!a.tick || !b.tick)
        return a.tick ? a : b;
    return (double)(b.host_ns - a.host_ns) < (double)(b.tick - a.tick) * rate_ns ? b : a;
}

/* A usual unit is exact where a fitted one is not, so it is preferred wherever it fits. */
static double unit_for(double host_ns, double ticks, double present_ns)
{
    bool is_usual = false;
    for (size_t i = 0; i < CW_LENGTH(usual_units_ns); i++) {
        double error_ns = distance(host_ns, ticks * usual_units_ns[i]);
        if (error_ns <= host_ns / 4 && error_ns <= LATEST_NS + host_ns * MOST_DRIFT)
            return usual_units_ns[i];
        is_usual |= present_ns == usual_units_ns[i];
    }
    bool may_be_lateness = is_usual && distance(host_ns, ticks * present_ns) <= LATEST_NS;
    return may_be_lateness || host_ns < ticks ? present_ns : host_ns / ticks;
}

static void fit(cw_gpu_clock *clock)
{
    const cw_sighting *from = clock->hull;
    int64_t middle = from->tick + (clock->hull[clock->hull_count - 1].tick - from->tick) / 2;
    while (from[1].tick < middle)
        from++;
    int64_t edge_ns = from[1].host_ns - from->host_ns;
    double ticks = (double)(from[1].tick - from->tick), slope = (double)edge_ns / ticks;
    cw_tick_map *map = &clock->map;
    /* Once it is settled, a very different slope means that the clock was stepped. */
    if (!clock->is_unit_known && edge_ns >= clock->evidence_ns &&
        (clock->evidence_ns < SETTLED_NS || distance(slope / map->unit_ns, 1) < 0.02)) {
        map->rate_ns = map->unit_ns = unit_for((double)edge_ns, ticks, map->unit_ns);
        map->doubt = edge_ns >= SETTLED_NS ? 0.05 : 1;
        clock->evidence_ns = edge_ns < DRIFT_NS ? edge_ns : DRIFT_NS;
    }
    if (clock->is_unit_known && (edge_ns >= 2 * LATEST_NS || ticks >= 2 * LATEST_NS))
        map->is_off_pace = distance(slope, 1) > 0.5;
    if (edge_ns >= DRIFT_NS && distance(slope / map->unit_ns, 1) <= MOST_DRIFT)
        map->rate_ns = slope;
}

static bool is_below(cw_sighting from, cw_sighting point, cw_sighting to)
{
    return (double)(point.host_ns - from.host_ns) * (double)(to.tick - from.tick) <
           (double)(to.host_ns - from.host_ns) * (double)(point.tick - from.tick);
}

static void add_to_hull(cw_gpu_clock *clock, cw_sighting seen)
{
    cw_sighting *hull = clock->hull;
    size_t count = clock->hull_count;
    if (count && seen.tick <= hull[count - 1].tick)
        return;
    while (count == CW_LENGTH(clock->hull) ||
           (count > 1 && !is_below(hull[count - 2], hull[count - 1], seen)))
        count--;
    hull[count] = seen;
    clock->hull_count = count + 1;
}

static void follow_slope(cw_gpu_clock *clock, cw_sighting seen)
{
    add_to_hull(clock, seen);
    int64_t length_ns = seen.host_ns - clock->hull[0].host_ns;
    if (clock->hull_count > 1 && length_ns >= clock->next_fit_ns) {
        fit(clock);
        clock->next_fit_ns = length_ns + length_ns / 8;
    }
    if (length_ns >= HULL_NS) {
        clock->hull[0] = seen;
        clock->hull_count = 1;
        clock->next_fit_ns = 0;
    }
}

static void follow_offset(cw_gpu_clock *clock, cw_sighting seen)
{
    if (!clock->window_count ||
        (clock->window_count >= WINDOW_SIGHTINGS && seen.host_ns - clock->window_ns >= WINDOW_NS)) {
        clock->lowest[1] = clock->lowest[0];
        clock->lowest[0] = seen;
        clock->window_ns = seen.host_ns;
        clock->window_count = 0;
    }
    clock->window_count += clock->window_count < WINDOW_SIGHTINGS;
    clock->lowest[0] = lower(clock->lowest[0], seen, clock->map.rate_ns);
}

/* One wild stamp would make all after it look slipped, so a leap has to be seen twice. */
static bool is_first_leap(cw_gpu_clock *clock, const cw_sighting *sightings, size_t count)
{
    bool leaps = false;
    for (size_t i = 0; i < count && clock->map.anchor.tick; i++)
        leaps |= cw_tick_time(&clock->map, sightings[i].tick) > sightings[i].host_ns + LEAP_NS;
    bool is_first = leaps && !clock->has_leapt;
    clock->has_leapt = leaps;
    return is_first;
}

static void learn(cw_gpu_clock *clock, const cw_sighting *sightings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (sightings[i].tick >= EPOCH_TICKS && !clock->is_unit_known) {
            clock->is_unit_known = true;
            clock->map = cw_tick_map_blank(CW_TICKS_NVIDIA);
        }
        if (sightings[i].tick)
            follow_slope(clock, sightings[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (sightings[i].tick)
            follow_offset(clock, sightings[i]);
    }
    clock->map.anchor = lower(clock->lowest[0], clock->lowest[1], clock->map.rate_ns);
}

void cw_gpu_clock_learn(cw_gpu_clock *clock, const cw_sighting *sightings, size_t count,
                        cw_tick_map *map)
{
    bool has_learnt = false;
    if (cw_latch_take(&clock->latch)) {
        has_learnt = !is_first_leap(clock, sightings, count);
        if (has_learnt)
            learn(clock, sightings, count);
        *map = clock->map;
        cw_latch_release(&clock->latch, 0);
    }
    for (size_t i = 0; i < count && !has_learnt; i++)
        map->anchor = lower(map->anchor, sightings[i], map->rate_ns);
}

int64_t cw_tick_time(const cw_tick_map *map, int64_t tick)
{
    return map->anchor.host_ns + rounded((double)(tick - map->anchor.tick) * map->rate_ns);
}

int64_t cw_tick_span(const cw_tick_map *map, int64_t ticks)
{
    return rounded((double)ticks * map->unit_ns);
}

int64_t cw_tick_floor(const cw_tick_map *map, int64_t host_ns)
{
    double ticks = (double)(host_ns - map->anchor.host_ns) / map->rate_ns;
    if (!map->anchor.tick || (ticks < 0 && map->doubt >= 1))
        return 0;
    return map->anchor.tick + rounded(ticks - distance(ticks, 0) * map->doubt);
}
