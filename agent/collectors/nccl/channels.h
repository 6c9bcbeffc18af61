/* When one operation ran, from the stamps of its kernel's channels. It is handed all times.
 *
 * The host and the GPU each count a channel's work. Once the counts have slipped, as they do after
 * a send to self up to NCCL 2.30, the channel gives every operation the stamps of an earlier one.
 */
#pragma once

#include "agent/collectors/nccl/gpu_clock.h"

enum {
    CW_MOST_CHANNELS = 256
};

#define CW_MOST_TICKS (INT64_C(1) << 62)

/* What a communicator's operations leave for the next. Its kernels run one after another. */
typedef struct {
    _Atomic int64_t started_launch, started_tick; /* The newest that was seen to start, */
    _Atomic int64_t ended_launch, ended_tick;     /* and to end. */
    _Atomic bool may_slip; /* NCCL has done something after which its counts can differ. */
    _Atomic uint8_t suspicion[CW_MOST_CHANNELS];
} cw_channel_history;

typedef enum {
    CW_STAMP_GOOD,
    CW_STAMP_EARLY, /* It seems to lie before the call. The channel's stop will tell. */
    CW_STAMP_BAD,
} cw_stamp_trust;

/* All times are ticks, and 0 while unknown. */
typedef struct {
    uint16_t expected, open, stopped;
    bool has_rejected; /* Some channel's stamps were not believed, */
    bool lacks_stamp;  /* or it stopped without one. */
    int64_t first, latest_start, last;
    int64_t first_early, last_early; /* Of the channels that seem to lie before the call. */
    int64_t called, long_before_call;
    int64_t launch;
    _Atomic uint64_t running[CW_MOST_CHANNELS / 64]; /* May be read without the latch. */
} cw_channels;

/* `count` is NCCL's, where 0 stands for 256 or for unknown. The kernel cannot have begun before
 * `called_ns`. */
void cw_channels_init(cw_channels *channels, uint8_t count, int64_t launch, const cw_tick_map *map,
                      int64_t called_ns);

/* A tick is positive and below CW_MOST_TICKS, or 0 if NCCL gave none that could be right. */
cw_stamp_trust cw_channels_start(cw_channels *channels, cw_channel_history *history,
                                 uint8_t channel, int64_t tick);

/* Takes what the start returned. False if the channel was not running. */
bool cw_channels_stop(cw_channels *channels, cw_channel_history *history, uint8_t channel,
                      cw_stamp_trust trust, int64_t tick);

static inline bool cw_channel_is_running(const cw_channels *channels, uint8_t channel)
{
    return CW_PEEK(channels->running[channel / 64]) >> channel % 64 & 1;
}

static inline bool cw_channels_are_done(const cw_channels *channels)
{
    return !channels->open && channels->stopped >= channels->expected;
}

/* By how many launches the GPU has gone past the operation. If by any, the operation is over,
 * whatever was reported of it. */
int64_t cw_channels_overtaken_by(const cw_channels *channels, const cw_channel_history *history);

/* If all channels seem to lie before the call, takes it that the call was placed wrongly, as when
 * NCCL's thread was held up between a launch and its announcement. */
void cw_channels_fall_back(cw_channels *channels, cw_channel_history *history);

/* Settles `first` and `last`. False if they do not time the operation. */
bool cw_channels_conclude(cw_channels *channels, cw_channel_history *history);
