#include "agent/collectors/nccl/channels.h"

/* A start this long before its call is another operation's, whatever follows. */
#define LONG_BEFORE_NS (250 * CW_NS_PER_MS)

/* A slipped stamp shows only when the host was not running ahead, so a channel that is caught
 * three times in close succession is disbelieved until it has looked right for a good while. */
enum {
    SUSPICION_PER_SLIP = 60,
    TOLERATED_SUSPICION = 2 * SUSPICION_PER_SLIP,
};

void cw_channels_init(cw_channels *channels, uint8_t count, int64_t launch, const cw_tick_map *map,
                      int64_t called_ns)
{
    channels->expected = count ? count : CW_MOST_CHANNELS;
    channels->open = channels->stopped = 0;
    channels->has_rejected = channels->lacks_stamp = false;
    channels->first = channels->latest_start = channels->last = 0;
    channels->first_early = channels->last_early = 0;
    channels->called = cw_tick_floor(map, called_ns);
    channels->long_before_call =
        map->is_off_pace ? 0 : cw_tick_floor(map, called_ns - LONG_BEFORE_NS);
    channels->launch = launch;
    for (size_t i = 0; i < CW_MOST_CHANNELS / 64; i++)
        CW_POKE(channels->running[i], 0);
}

static int64_t earlier(int64_t known, int64_t tick)
{
    return known && known < tick ? known : tick;
}

static void flip(cw_channels *channels, uint8_t channel)
{
    uint64_t running = CW_PEEK(channels->running[channel / 64]);
    CW_POKE(channels->running[channel / 64], running ^ UINT64_C(1) << channel % 64);
}

static void accuse(cw_channel_history *history, uint8_t channel)
{
    int suspicion = CW_PEEK(history->suspicion[channel]) + SUSPICION_PER_SLIP;
    CW_POKE(history->suspicion[channel], (uint8_t)(suspicion < UINT8_MAX ? suspicion : UINT8_MAX));
}

/* When the kernel before this one ended, or 0. */
static int64_t previous_end(const cw_channels *channels, const cw_channel_history *history)
{
    return CW_PEEK(history->ended_launch) < channels->launch ? CW_PEEK(history->ended_tick) : 0;
}

static cw_stamp_trust judge_start(const cw_channels *channels, cw_channel_history *history,
                                  uint8_t channel, int64_t tick)
{
    if (!tick)
        return CW_STAMP_BAD;
    bool is_early = tick < channels->called;
    if (is_early && (tick < channels->long_before_call || tick < previous_end(channels, history))) {
        accuse(history, channel);
        return CW_STAMP_BAD;
    }
    uint8_t suspicion = CW_PEEK(history->suspicion[channel]);
    if (suspicion && !is_early)
        CW_POKE(history->suspicion[channel], (uint8_t)(suspicion - 1));
    if (suspicion > TOLERATED_SUSPICION)
        return CW_STAMP_BAD;
    return is_early ? CW_STAMP_EARLY : CW_STAMP_GOOD;
}

static void believe_start(cw_channels *channels, cw_channel_history *history, int64_t tick)
{
    if (!channels->first && channels->launch >= CW_PEEK(history->started_launch)) {
        CW_POKE(history->started_launch, channels->launch);
        CW_POKE(history->started_tick, tick);
    }
    channels->first = earlier(channels->first, tick);
    if (tick > channels->latest_start)
        channels->latest_start = tick;
}

cw_stamp_trust cw_channels_start(cw_channels *channels, cw_channel_history *history,
                                 uint8_t channel, int64_t tick)
{
    if (!cw_channel_is_running(channels, channel)) {
        flip(channels, channel);
        channels->open++;
    }
    cw_stamp_trust trust = judge_start(channels, history, channel, tick);
    if (trust == CW_STAMP_GOOD)
        believe_start(channels, history, tick);
    else if (trust == CW_STAMP_EARLY)
        channels->first_early = earlier(channels->first_early, tick);
    return trust;
}

bool cw_channels_stop(cw_channels *channels, cw_channel_history *history, uint8_t channel,
                      cw_stamp_trust trust, int64_t tick)
{
    if (!cw_channel_is_running(channels, channel))
        return false;
    flip(channels, channel);
    channels->open--;
    channels->stopped++;
    if (!tick) {
        channels->lacks_stamp = true;
    } else if (trust == CW_STAMP_BAD) {
        channels->has_rejected = true;
    } else if (tick < channels->called && trust == CW_STAMP_EARLY && !CW_PEEK(history->may_slip)) {
        if (tick > channels->last_early)
            channels->last_early = tick;
    } else if (tick < channels->called) {
        accuse(history, channel);
        channels->has_rejected = true;
    } else {
        /* An early start that lasts past the call is taken for an error in placing the call. */
        if (trust == CW_STAMP_EARLY && !channels->first)
            believe_start(channels, history, channels->first_early);
        if (tick > channels->last)
            channels->last = tick;
    }
    return true;
}

int64_t cw_channels_overtaken_by(const cw_channels *channels, const cw_channel_history *history)
{
    /* A later launch that only repeats this one's stamps has slipped, and proves nothing. */
    int64_t launches = CW_PEEK(history->started_launch) - channels->launch;
    return launches > 0 && CW_PEEK(history->started_tick) > channels->latest_start ? launches : 0;
}

void cw_channels_fall_back(cw_channels *channels, cw_channel_history *history)
{
    if (channels->first || !channels->last_early)
        return;
    believe_start(channels, history, channels->first_early);
    channels->last = channels->last_early;
}

bool cw_channels_conclude(cw_channels *channels, cw_channel_history *history)
{
    if (!channels->first || channels->last < channels->first)
        return false;
    /* Some channels began while the kernel before still ran and others after it, so the first have
     * slipped. This shows however far ahead the host is. */
    int64_t previous = previous_end(channels, history);
    if (channels->first < previous && previous <= channels->latest_start &&
        channels->latest_start <= channels->last) {
        channels->first = channels->latest_start;
        channels->has_rejected = true;
    }
    if (channels->launch >= CW_PEEK(history->ended_launch)) {
        CW_POKE(history->ended_launch, channels->launch);
        CW_POKE(history->ended_tick, channels->last);
    }
    return true;
}
