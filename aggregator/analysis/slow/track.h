/* The recent scores of something that may be slow, and whether they are more than chance.
 *
 * A score is the logarithm of a time over what it should have been. */
#pragma once

#include "aggregator/analysis/incident.h"

enum {
    CW_TRACK_STEPS = 32,
    CW_POOL_BINS = 96,
    CW_SAME_ONSET = 2, /* Onsets this many steps apart may be one. */
};

/* From here on a score is high. */
#define CW_RANK_FLOOR 0.04
#define CW_TRANSFER_FLOOR 0.14
#define CW_STAGE_FLOOR 0.095
#define CW_DATA_FLOOR 0.115
#define CW_JOB_FLOOR 0.048

/* Transfers that fill much of the step cost much even if they are only a little slow. */
double cw_transfer_floor(double took_ns, double step_ns);

/* For a rank or a stage `a` is its number, for a link `a` and `b` are its ends, and for a group
 * they are its id and sequence space. */
typedef struct {
    int64_t kind; /* cw_incident_kind */
    int64_t a, b;
} cw_subject;

/* What one step says of one subject. */
typedef struct {
    cw_subject subject;
    double score;
    double took_ns; /* The time that was scored. */
    int64_t peers;  /* How many others it was compared with; 0 for its own past. */
    cw_symbol group, link;
    double on_host;       /* The share of its excess that the host explains; NaN if unknown. */
    bool is_concentrated; /* Nearly all of its excess is in one place. */
    bool is_patchy;   /* It is in several places, and much of its work is as fast as anyone's. */
    bool is_doubtful; /* Its peers may differ for good reasons. */
    bool runs_on_cpu; /* Its host times its calls, so it shares the processors of its neighbours. */
    bool is_untimed;  /* See untimed.h. */
} cw_signal;

/* How high scores get by chance, over all subjects of one kind. */
typedef struct {
    double count;
    double bins[CW_POOL_BINS];
    double surprise[CW_POOL_BINS]; /* -log of the chance to reach each; by cw_pool_settle(). */
} cw_pool;

void cw_pool_add(cw_pool *pool, double score);
void cw_pool_settle(cw_pool *pool);

/* Steps are counted as they are judged, and lie in the rings at that count modulo their size. */
typedef struct {
    cw_signal latest;               /* From the last step in which it was high. */
    float scores[CW_TRACK_STEPS];   /* NaN without one. */
    float gains_ns[CW_TRACK_STEPS]; /* What its repair saved in a replay; NaN if not tried. */
    float steps_ns[CW_TRACK_STEPS]; /* The step in that trial, with other causes removed. */
    int64_t last_high, last_tried;  /* Counts of steps. */
    double floor;
    double evidence;   /* As a share of what convicts; may pass 1 before `is_steady`. */
    double level;      /* Its usual score while high. */
    double patchy;     /* The running share of its signals that were. */
    bool is_echo;      /* Its excess is taken to be waiting for another suspect. */
    double correction; /* What to multiply its gains by. See rise.h. */
    bool shares_rise;  /* Something else changed at about its onset. */
    bool was_costly;   /* In its last trial. */
    bool is_steady;    /* It has been high for long enough, beyond chance. */
    int64_t onset, onset_step, onset_ns;
    int64_t last_spell;    /* The count of the last step in which its spell made it a suspect. */
    double usual_gain_ns;  /* In the steps that count as the job's usual ones. */
    double on_host, sided; /* Sums: of the signals' shares, and of the steps that had one. */
    int64_t party;         /* See parties.h. */
    int64_t incident;      /* The open one that it is part of, or CW_NULL. */
} cw_track;

void cw_track_start(cw_track *track, int64_t now);

/* Whether it is worth a trial, and has been high in the last few steps. NULL is not. */
static inline bool cw_track_is_suspected(const cw_track *track, int64_t now)
{
    return track && track->onset != CW_NULL && now - track->last_high <= 2;
}

/* Whether they have one cause, and so are tried together. */
static inline bool cw_tracks_go_together(const cw_track *a, const cw_track *b)
{
    return a == b || (a->incident != CW_NULL && a->incident == b->incident) ||
           (a->party != CW_NULL && a->party == b->party);
}

/* Empties the place of the step `now`. */
void cw_track_advance(cw_track *track, int64_t now);

/* The latest score before `now`, or NaN. */
double cw_track_previous(const cw_track *track, int64_t now);

typedef struct {
    double floor;        /* A score is high from here on. */
    const cw_pool *pool; /* NULL if being high is enough. */
    /* Below this a level counts half: noise comes in spells, which the pool ignores. */
    double clear;
    double needed; /* The surprise that convicts. */
} cw_bar;

/* Sets evidence, level and is_steady from the scores up to `now`. */
void cw_track_weigh(cw_track *track, int64_t now, const cw_bar *bar);

/* The count of the step from which its scores are best explained as being at its level. */
int64_t cw_track_find_onset(const cw_track *track, int64_t now);

/* Whether it has stayed well below its level for long. Steps without a score do not count. */
bool cw_track_has_recovered(const cw_track *track, int64_t now);
