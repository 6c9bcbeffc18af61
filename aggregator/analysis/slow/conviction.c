#include "aggregator/analysis/slow/conviction.h"

#include <math.h>
#include <stdlib.h>

#include "common/clock.h"

/* Of the step. Smaller gains are within what a replay gets wrong. */
#define LEAST_GAIN 0.035
/* Hardware that is this much slower throughout is at fault, even if the replay falls short. */
#define PLAIN_LEVEL 0.18
#define LEAST_PLAIN_GAIN 0.022
/* A card that has always been less than a tenth slower may be so by nature, and must cost more. */
#define NATURAL_LEVEL 0.095
#define LEAST_NATURAL_GAIN 0.05
/* A host's scheduler can hold one process back for tens of milliseconds. On a crowded host, which
 * shows as noise, it can do so for seconds. */
#define LEAST_SPAN_NS (100 * CW_MILLISECOND)
#define NOISY_SPAN_NS (5 * CW_SECOND)
#define ABOVE_NOISE 3 /* Times the noise. */

/* The share of a step that its repair saves. The best step is left out, as it may be a pause. */
static double gain_of(const cw_slow_state *state, const cw_track *track)
{
    double sum = 0, best = 0, tried = 0;
    for (int64_t count = cw_oldest_kept(state, track); count <= state->job.judged; count++) {
        double share =
            track->gains_ns[count % CW_TRACK_STEPS] / track->steps_ns[count % CW_TRACK_STEPS];
        if (!isnan(share)) {
            sum += share;
            best = fmax(best, share);
            tried++;
        }
    }
    return tried > 1 ? (sum - best) / (tried - 1) : 0;
}

/* A slow rank also slows the transfers that it takes part in, and on CPUs its neighbours. */
static bool is_explained_by(const cw_slow_state *state, const cw_catalog *catalog,
                            const cw_track *track, const cw_track *other)
{
    const cw_subject *subject = &track->latest.subject, *cause = &other->latest.subject;
    if (other == track || !cw_track_is_suspected(other, state->job.judged) ||
        llabs(other->onset - track->onset) > CW_SAME_ONSET)
        return false;
    if (cause->kind != CW_SLOW_RANK || gain_of(state, other) < gain_of(state, track))
        return false;
    if (subject->kind == CW_SLOW_RANK)
        return track->latest.runs_on_cpu && 2 * track->level < other->level &&
               cw_host_of(state, subject->a) == cw_host_of(state, cause->a);
    if (llabs(other->onset - track->onset) > 1 || gain_of(state, other) < 2 * gain_of(state, track))
        return false;
    if (subject->kind == CW_SLOW_LINK)
        return cause->a == subject->a || cause->a == subject->b;
    return subject->kind == CW_SLOW_TRANSFER &&
           cw_catalog_find_membership(catalog, subject->a, cause->a);
}

static bool outlasts_noise(const cw_slow_state *state, const cw_track *track)
{
    int64_t span_ns = cw_minus(cw_step_note_at(state, state->job.judged)->end_ns, track->onset_ns);
    if (!track->latest.runs_on_cpu || track->level >= ABOVE_NOISE * state->job.noise)
        return span_ns >= LEAST_SPAN_NS;
    return span_ns >= NOISY_SPAN_NS && track->level >= ABOVE_NOISE / 2.0 * state->job.noise;
}

/* A link that is timed by its sends alone, or a process on a crowded host, never is. */
static bool is_plainly_slow(const cw_slow_state *state, const cw_track *track)
{
    const cw_signal *signal = &track->latest;
    if (track->level < PLAIN_LEVEL || signal->is_doubtful)
        return false;
    if (signal->subject.kind == CW_SLOW_RANK)
        return track->level >= ABOVE_NOISE * state->job.noise && track->patchy < 0.25 &&
               !signal->is_concentrated && !signal->runs_on_cpu;
    return signal->subject.kind == CW_SLOW_TRANSFER || signal->link != CW_NULL;
}

static double least_gain(const cw_slow_state *state, const cw_track *track)
{
    if (track->latest.subject.kind == CW_SLOW_RANK && track->onset <= CW_WARM_UP_STEPS &&
        track->level < NATURAL_LEVEL)
        return LEAST_NATURAL_GAIN;
    return is_plainly_slow(state, track) ? LEAST_PLAIN_GAIN : LEAST_GAIN;
}

bool cw_is_convicted(const cw_slow_state *state, const cw_catalog *catalog, const cw_track *track)
{
    if (track->incident != CW_NULL || !track->is_steady || track->last_tried != state->job.judged ||
        !outlasts_noise(state, track) ||
        track->correction * gain_of(state, track) < least_gain(state, track))
        return false;
    CW_EACH (const cw_track, other, &state->tracks.items) {
        if (is_explained_by(state, catalog, track, other))
            return false;
    }
    return true;
}
