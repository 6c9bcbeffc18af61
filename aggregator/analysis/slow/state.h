/* All that the search for slowness carries from one step to the next. Its size depends on the
 * ranks, the groups and the calls of one step, and not on the job's age. */
#pragma once

#include "aggregator/analysis/slow/rhythm.h"
#include "aggregator/analysis/slow/track.h"

typedef enum {
    CW_STEPS_BY_OTHERS, /* Its calls go with those that they meet. */
    CW_STEPS_BY_MARKS,
    CW_STEPS_BY_FIELDS,
} cw_step_source;

/* See spells.h. */
typedef struct {
    int64_t onset; /* The count of a step. */
    int64_t calm;  /* Steps in a row that were not part of it. */
    double steps;
    /* Sums over those. */
    double steady, scatter;             /* The score of its steady gaps, and their usual move. */
    double shown;                       /* Its score if nothing else were slow. */
    double whole, whole_squared, noise; /* Its score, and the job's noise. */
} cw_spell;

typedef struct {
    int64_t rank;
    /* From the catalog. */
    cw_symbol host;
    int64_t step_source;
    int64_t declared_stage; /* Or -1. */
    /* How far its records are used. All are starts on its own clock, or CW_NULL. */
    int64_t taken_ns;  /* Calls and marks. */
    int64_t extras_ns; /* Compute and transfers. */
    int64_t seen_ns;   /* A record that comes later and starts by then might have changed things. */
    bool is_drained;   /* Nothing was left of them. */
    /* Its last step. */
    bool was_intact;
    int64_t step;
    int64_t resumed_ns;  /* When it last went back to work, */
    uint64_t resumed_at; /* and after what. */
    int64_t busy_ns;     /* When its last call ended. */
    uint64_t signature;
    int64_t stage, ports;
    double score, loaded_score; /* The second before sizes excuse anything. NaN for none. */
    int64_t party;              /* See parties.h. */
    double level;               /* The running mean of its scores, */
    double scored;              /* over this many. */
    double recent;              /* The same over the last few steps. */
    double past_work_ns;        /* Its own time in healthy steps. */
    cw_spell spell;
} cw_rank_state;

/* What the catalog said of a group when it was first used. */
typedef struct {
    cw_symbol group;
    int64_t size, members, reporting;
} cw_group_state;

enum {
    CW_PAST_RATES = 9
};

/* The calls of one sequence space. */
typedef struct {
    cw_symbol group;
    int64_t space;
    int64_t used; /* The count of the last step that had any. */
    int64_t largest_bytes;
    bool sizes_vary;
    int64_t turns[2]; /* Its place among ports that look alike, by whether they receive. */
    /* Its last healthy steps: what they moved, and the time for a byte. */
    double usual_bytes, usual_rates[CW_PAST_RATES];
    int64_t usual_steps;
    int64_t odd_steps; /* In a row, that moved another amount. */
} cw_channel_state;

typedef struct {
    double against, weight;
} cw_ballot;

/* Whether ranks of one kind wait for the call at one place of their step. See habits.h. */
typedef struct {
    uint64_t key;
    int64_t used;
    cw_ballot start, end;
    uint64_t anchor; /* The last usual gap that could be seen there. */
    double gap_ns;
    int64_t quickest;   /* The rank that had the shortest gap there, plus one. */
    int64_t followed;   /* One rank, */
    double followed_ns; /* its last gap there, */
    double move, moves; /* and how far that has lately moved in a step, over so many. */
} cw_habit;

typedef struct {
    int64_t number;
    int64_t start_ns, end_ns;
    double length_ns, replayed_ns;
    double noise, imbalance;      /* See balance.c. */
    double transfers_ns, work_ns; /* Summed over ranks. */
    bool lacks_records;
} cw_step_note;

/* An open incident, with what is summed for its words. */
typedef struct {
    int64_t id;
    cw_subject subject;
    int64_t opened; /* The count of the step. */
    cw_signal latest;
    cw_symbol shared_host; /* See cw_host_of_slow_groups(). */
    double on_host;
    bool is_absorbed; /* A larger incident of the same onset has taken its place. */
    bool has_twin;    /* See cases.c. */
    bool is_traced;   /* Its victims are from a step in which it cost about what it usually does. */
    bool has_company; /* Others were open beside it. */
    double steps, steps_lacking, score, noise;
    int64_t last_step; /* The count of the last one that was added. */
    double steps_affected, steps_tried;
    double affected_ns;
    double tried_ns, mended_ns, gain_ns, misfit_ns; /* Over the steps that were replayed. */
    double correction;                              /* See rise.h. */
} cw_open_case;

/* How many incidents a subject has had, which goes into their ids. */
typedef struct {
    cw_subject subject;
    int64_t count;
} cw_offences;

enum {
    CW_USUAL_STEPS = 16,
    CW_WARM_UP_STEPS = 3, /* What shows by then has been there from the start. */
    CW_SPELLS_FROM = 8,   /* The same for a spell, as steady gaps must first be learnt. */
};

typedef struct {
    uint64_t setup; /* A digest of what was taken from the catalog. */
    int64_t cut;    /* Steps so far, */
    int64_t judged; /* and those of them that had a length. */
    cw_rhythm rhythm;
    int64_t sampled_ns; /* From cw_rhythm_find(). */
    int64_t next_beat;
    cw_step_note steps[CW_TRACK_STEPS];
    cw_pool pools[CW_INCIDENT_KINDS];
    double usual_ns[CW_USUAL_STEPS];      /* The lengths of the last healthy steps, */
    double usual_work_ns[CW_USUAL_STEPS]; /* and a rank's own time in them. */
    int64_t usual_count, slower_steps;
    int64_t usual_until; /* The count of the last of them. */
    double slower_from;  /* The score from which a step is slower than those. */
    double noise;        /* How far scores of ranks have lately moved from step to step. */
} cw_job_state;

typedef struct {
    cw_job_state job;
    cw_map ranks; /* cw_rank_state, in the order of the queues */
    cw_map groups, channels, habits, tracks, cases, offences;
    cw_array open; /* cw_incident, in the order of `cases` */
} cw_slow_state;

static inline const cw_step_note *cw_step_note_at(const cw_slow_state *state, int64_t count)
{
    return &state->job.steps[count % CW_TRACK_STEPS];
}

/* The count of the first step since its onset that is still in the rings. */
static inline int64_t cw_oldest_kept(const cw_slow_state *state, const cw_track *track)
{
    return cw_max(track->onset, state->job.judged - CW_TRACK_STEPS + 1);
}

static inline cw_symbol cw_host_of(const cw_slow_state *state, int64_t rank)
{
    return ((const cw_rank_state *)cw_map_find(&state->ranks, &rank))->host;
}

/* Where hosts are unknown, they are presumed to hold this many ranks in a row, or half as many. */
enum {
    CW_PRESUMED_HOST = 8
};

/* A presumed host is named by its first rank. */
static inline int64_t cw_presumed_host(const cw_rank_state *rank, int64_t size)
{
    return rank->host != CW_NULL ? rank->host : rank->rank - rank->rank % size;
}

/* The state before the first step. */
void cw_slow_state_init(cw_slow_state *state, const cw_queues *queues, const cw_catalog *catalog);
void cw_slow_state_free(cw_slow_state *state);

/* The catalog's group, which the state now depends on. */
const cw_group *cw_slow_state_use_group(cw_slow_state *state, const cw_catalog *catalog,
                                        cw_symbol group);

/* Whether the catalog, from which `fresh` was just made, still says what `state` relied on. */
bool cw_slow_state_fits(const cw_slow_state *state, const cw_slow_state *fresh,
                        const cw_catalog *catalog);

void cw_slow_state_encode(const cw_slow_state *state, cw_array *bytes);

/* False if another version wrote it; it is then worked out again. Free the state either way. */
bool cw_slow_state_decode(const void *data, size_t size, cw_slow_state *state);
