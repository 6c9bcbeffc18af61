#include "aggregator/analysis/slow/track.h"

#include <math.h>

enum {
    LEAST_HIGH_STEPS = 8,
    CALM_STEPS = 20,
    PLAIN_WINDOW = 10,
};

#define LOWEST_BIN 0.005
#define BIN_GROWTH 0.07 /* As a logarithm. */
#define HIGH_SHARE 0.7  /* Of the steps of a window. */
#define POOL_MEMORY 1e6

double cw_transfer_floor(double took_ns, double step_ns)
{
    double times = step_ns / took_ns, floor = CW_RANK_FLOOR * (times > 1.5 ? times : 1.5);
    return floor < CW_TRANSFER_FLOOR ? floor : CW_TRANSFER_FLOOR;
}

static size_t place_of(int64_t count)
{
    return (size_t)count % CW_TRACK_STEPS;
}

static size_t bin_of(double score)
{
    return score > LOWEST_BIN ? (size_t)fmin(log(score / LOWEST_BIN) / BIN_GROWTH, CW_POOL_BINS - 1)
                              : 0;
}

void cw_pool_add(cw_pool *pool, double score)
{
    pool->count++;
    pool->bins[bin_of(score)]++;
}

/* What was never seen gets the chance of one more sample, which falls with the cube of how far it
 * lies above the highest. So a short job can convict on a clear difference. */
void cw_pool_settle(cw_pool *pool)
{
    double kept = pool->count > POOL_MEMORY ? 0.5 : 1, above = 0, highest = 0;
    pool->count *= kept;
    for (size_t bin = 0; bin < CW_POOL_BINS; bin++) {
        pool->bins[bin] *= kept;
        highest = pool->bins[bin] > 0 ? (double)bin : highest;
    }
    for (size_t bin = CW_POOL_BINS; bin-- > 0;) {
        above += pool->bins[bin];
        double unseen = exp(-3 * BIN_GROWTH * fmax(0, (double)bin - highest));
        pool->surprise[bin] = pool->count > 0 ? log((pool->count + 1) / (above + unseen)) : 0;
    }
}

void cw_track_start(cw_track *track, int64_t now)
{
    for (int64_t age = 0; age < CW_TRACK_STEPS; age++) {
        track->scores[place_of(now + CW_TRACK_STEPS - age)] = age && age <= now ? 0 : NAN;
        track->gains_ns[age] = NAN;
    }
    track->last_high = now;
    track->is_steady = track->shares_rise = false;
    track->correction = 1;
    track->party = track->onset = track->last_tried = track->incident = track->last_spell = CW_NULL;
}

void cw_track_advance(cw_track *track, int64_t now)
{
    track->scores[place_of(now)] = track->gains_ns[place_of(now)] = NAN;
}

/* Its scores up to `now`, the latest first. */
static size_t list_scores(const cw_track *track, int64_t now, double scores[CW_TRACK_STEPS])
{
    size_t count = 0;
    for (int64_t age = 0; age < CW_TRACK_STEPS && age <= now; age++) {
        if (!isnan(track->scores[place_of(now - age)]))
            scores[count++] = track->scores[place_of(now - age)];
    }
    return count;
}

double cw_track_previous(const cw_track *track, int64_t now)
{
    for (int64_t age = 1; age < CW_TRACK_STEPS && age <= now; age++) {
        if (!isnan(track->scores[place_of(now - age)]))
            return track->scores[place_of(now - age)];
    }
    return NAN;
}

/* Keeps `sorted` in falling order. */
static void insert(double *sorted, size_t count, double value)
{
    for (; count > 0 && sorted[count - 1] < value; count--)
        sorted[count] = sorted[count - 1];
    sorted[count] = value;
}

/* That `high` of `window` scores reach `score`, as a share of what convicts. `ways` is the log of
 * the number of ways to choose them. */
static double evidence_of(const cw_bar *bar, double score, size_t high, size_t window, double ways)
{
    if (!bar->pool)
        return window <= PLAIN_WINDOW ? (double)high / LEAST_HIGH_STEPS : 0;
    return ((double)high * bar->pool->surprise[bin_of(score)] - ways) / bar->needed;
}

void cw_track_weigh(cw_track *track, int64_t now, const cw_bar *bar)
{
    double scores[CW_TRACK_STEPS], sorted[CW_TRACK_STEPS];
    size_t count = list_scores(track, now, scores), high_scores = 0;
    track->evidence = 0;
    track->is_steady = false;
    for (size_t window = 1; window <= count; window++) {
        insert(sorted, window - 1, scores[window - 1]);
        high_scores += scores[window - 1] >= bar->floor;
        if (window - high_scores > (size_t)((1 - HIGH_SHARE) * CW_TRACK_STEPS))
            break;
        double ways = 0;
        for (size_t high = window; high > 2 && (double)high >= HIGH_SHARE * (double)window;
             high--) {
            double evidence =
                high <= high_scores ? evidence_of(bar, sorted[high - 1], high, window, ways) : 0;
            evidence /= sorted[window / 2] < bar->clear ? 2 : 1;
            track->is_steady |= high >= LEAST_HIGH_STEPS && evidence >= 1;
            if (evidence > track->evidence) {
                track->evidence = evidence;
                track->level = sorted[window / 2];
            }
            ways += log((double)high / (double)(window - high + 1));
        }
    }
}

int64_t cw_track_find_onset(const cw_track *track, int64_t now)
{
    int64_t onset = now;
    double sum = 0, best = 0;
    for (int64_t age = 0; age < CW_TRACK_STEPS && age <= now; age++) {
        double score = track->scores[place_of(now - age)];
        if (isnan(score))
            continue;
        /* Capped, or one long pause before the trouble would draw the onset to itself. */
        sum += fmin(score, track->level) - track->level / 2;
        if (sum > best) {
            best = sum;
            onset = now - age;
        }
    }
    return onset;
}

bool cw_track_has_recovered(const cw_track *track, int64_t now)
{
    double scores[CW_TRACK_STEPS];
    if (list_scores(track, now, scores) < CALM_STEPS || track->last_spell > now - CALM_STEPS / 2)
        return false;
    double sum = 0;
    for (size_t i = 0; i < CALM_STEPS; i++) {
        sum += fmin(scores[i], track->level);
        /* Also over the last few, which a relapse would raise. */
        if ((i + 1) % (CALM_STEPS / 4) == 0 &&
            sum / (double)(i + 1) >= fmax(track->level / 4, 0.6 * track->floor))
            return false;
    }
    return true;
}
