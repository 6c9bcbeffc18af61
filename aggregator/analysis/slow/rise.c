#include "aggregator/analysis/slow/rise.h"

#include <math.h>

#include "aggregator/analysis/median.h"

#define STANDARD_ERRORS 2.5 /* The replay stands if it is this near to the rise. */
#define PAUSE 1.5           /* Times the median step. */
/* Beyond this factor, the rise is taken to have another cause as well. */
#define MOST_CORRECTED 2.5

enum {
    LEAST_STEPS = 5,
    MOST_BEFORE = 16,
};

typedef struct {
    double mean_ns;
    double variance; /* Of that mean. */
} estimate;

static estimate estimate_of(cw_array *lengths_ns)
{
    double most_ns = PAUSE * cw_lower_median(lengths_ns), count = 0, sum = 0, squares = 0;
    CW_EACH (const double, length_ns, lengths_ns) {
        if (*length_ns > most_ns)
            break;
        count++;
        sum += *length_ns;
        squares += *length_ns * *length_ns;
    }
    cw_array_free(lengths_ns);
    if (count < LEAST_STEPS)
        return (estimate){NAN, NAN};
    return (estimate){sum / count, fmax(0, squares - sum * sum / count) / (count - 1) / count};
}

/* An imbalance that lasts throughout is part of both sides. */
static bool has_changed_alone(const cw_slow_state *state, const cw_track *track, int64_t first)
{
    CW_EACH (const cw_track, other, &state->tracks.items) {
        if (cw_tracks_go_together(track, other) || other->last_high < first ||
            (other->incident == CW_NULL && (other->onset == CW_NULL || !other->was_costly)))
            continue;
        if (cw_incident_kind_blames(other->latest.subject.kind) || other->onset > first ||
            !cw_track_is_suspected(other, state->job.judged))
            return false;
    }
    return true;
}

/* NaN if it cannot be told. */
static double correction_of(const cw_slow_state *state, cw_track *track)
{
    int64_t now = state->job.judged;
    int64_t first =
        cw_max(cw_max(CW_WARM_UP_STEPS, now - CW_TRACK_STEPS + 1), track->onset - MOST_BEFORE);
    if (track->latest.subject.kind == CW_JOB_SLOWDOWN || track->onset - first <= LEAST_STEPS)
        return NAN;
    if (track->shares_rise || !has_changed_alone(state, track, first)) {
        track->shares_rise = true;
        return 1;
    }
    cw_array before = {0}, after = {0};
    /* The step of the onset, or the one before, may be affected in part. */
    for (int64_t count = first; count < track->onset - 1; count++)
        *CW_PUSH(&before, double) = cw_step_note_at(state, count)->length_ns;
    double tried = 0, replayed_ns = 0;
    for (int64_t count = track->onset + 1; count <= track->last_high; count++) {
        double gain_ns = track->gains_ns[count % CW_TRACK_STEPS];
        if (isnan(gain_ns))
            continue;
        *CW_PUSH(&after, double) = cw_step_note_at(state, count)->length_ns;
        replayed_ns += (gain_ns - replayed_ns) / ++tried;
    }
    estimate was = estimate_of(&before), is = estimate_of(&after);
    double rise_ns = is.mean_ns - was.mean_ns;
    double margin_ns = STANDARD_ERRORS * sqrt(was.variance + is.variance);
    double correction =
        fmax(rise_ns - margin_ns, fmin(replayed_ns, rise_ns + margin_ns)) / replayed_ns;
    return !isnan(margin_ns) && isfinite(correction)
               ? fmax(1 / MOST_CORRECTED, fmin(correction, MOST_CORRECTED))
               : NAN;
}

void cw_check_replays(const cw_slow_state *state, const cw_array *suspects)
{
    CW_EACH (cw_track *const, each, suspects) {
        cw_track *track = *each;
        double correction = track->is_steady && track->last_tried == state->job.judged
                                ? correction_of(state, track)
                                : NAN;
        track->correction = isnan(correction) ? track->correction : correction;
    }
}
