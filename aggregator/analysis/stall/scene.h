/* Who waits for whom. What the files of this folder share.
 *
 * The graph has two kinds of node, so that it grows with the ranks and not with their pairs: a
 * *party* is a rank, and a *meeting* is one operation that is pending somewhere. A *seat* is one
 * member's place at a meeting. A party waits for the meetings in which it is pending, and a meeting
 * for the members that have not come. */
#pragma once

#include "aggregator/analysis/incident.h"
#include "aggregator/analysis/stall/tail.h"
#include "common/clock.h"

/* After this long without movement a job counts as stalled. */
#define CW_STALL_AFTER_NS (5 * CW_SECOND)
/* A count does not say of what, and a root may finish a few broadcasts before others enter. */
#define CW_ROOT_LEAD 3

typedef enum {
    CW_PRESENT,
    CW_HELD, /* Its process is stopped. */
    CW_LEFT, /* It said goodbye. */
    CW_DEAD,
    CW_CEASED, /* Its heartbeats stopped, and its source has no other way to report a death. */
    /* Of the rest nothing can be said. */
    CW_SILENT,     /* Its source would have reported a death, and has said nothing for a while. */
    CW_OUTDATED,   /* Others have finished collectives that it is not known to have entered. */
    CW_LOSSY,      /* It looks idle, but the record of what it waits in may be among the lost. */
    CW_UNRECORDED, /* A member of some group, and no more. */
} cw_presence;

/* Why a rank is named. */
typedef enum {
    CW_NO_FAULT,
    CW_NEVER_CAME,
    CW_IN_OTHER_CALL, /* Inside the library, in no recorded operation. */
    CW_NEVER_WAITED,  /* It posted operations and has not called the library since. */
    CW_IS_STOPPED,
    CW_DEVICE_STUCK,
    CW_DIED_FIRST,
    CW_DIFFERS,
    CW_IN_CYCLE,
    CW_LEFT_EARLY,
    CW_IS_UNKNOWN,
    CW_FAULTS,
} cw_fault;

typedef struct cw_party cw_party;
typedef struct cw_open_meeting cw_open_meeting;

typedef enum {
    CW_SEAT_ABSENT,
    CW_SEAT_PENDING,
    CW_SEAT_FINISHED,
    CW_SEAT_UNKNOWN,
    CW_SEAT_STATES,
} cw_seat_state;

typedef struct cw_seat {
    cw_party *party;
    cw_open_meeting *meeting;
    cw_seat_state state;
    const cw_op *op; /* NULL if it has not come, or only its counters say where it is. */
    bool waits;      /* It is pending, and may well be what keeps the rank. */
    /* The rank has since finished an operation that it began later, so it may not be waiting. */
    bool is_overtaken;
    bool may_be_lost; /* It is absent, but has lost records since its last one of this sequence. */
    struct cw_seat *next; /* Of the same party. */
} cw_seat;

struct cw_open_meeting {
    cw_symbol group;
    cw_symbol type; /* As in cw_sequence_key for a collective; of the sending end for a message. */
    int64_t sender, receiver;
    int64_t position;
    const cw_op *op; /* One member's. */
    cw_seat *seats;
    size_t seat_count;
    size_t in_state[CW_SEAT_STATES]; /* Members that the catalog lacks count as unknown. */
    size_t waiting, firmly_waiting;  /* Seats that wait, and those of them not overtaken. */
    bool may_have_failed; /* Or for another reason, a member's end says nothing of the others. */
    bool is_held;   /* A member was stopped in it, perhaps with only some of the others served. */
    size_t started; /* Pending members that are known to be past their queues. */
};

struct cw_party {
    int64_t rank;
    const cw_last_seen *seen; /* NULL if it is CW_UNRECORDED. */
    cw_presence presence;
    /* No record of it was lost after this. CW_NULL if none was, or counters make up for that. */
    int64_t lost_until_ns;
    int64_t clock;            /* Ranks with the same one can be compared closely, */
    int64_t offset_ns;        /* when this is added to their times, */
    int64_t doubt_ns;         /* give or take this. */
    cw_symbol host;           /* Of the agent whose clock gave its times; CW_NULL if none did. */
    int64_t quiet_ns;         /* For how long it was seen not to move. */
    int64_t silent_ns;        /* For how long at least others were heard after it. */
    size_t waits, firm_waits; /* Its operations that it may be waiting in; those not overtaken. */
    const cw_op *oldest, *newest; /* Of its pending operations that count; NULL if it has none. */
    cw_seat *seats;
    cw_fault fault;
    const cw_seat *blocked_in, *blocked_by; /* Its way round a cycle, if it is on one. */
};

typedef struct {
    const cw_tail *tail;
    cw_map parties;  /* cw_party, by rank */
    cw_map meetings; /* cw_open_meeting, by group and position */
    cw_seat *seats;
    cw_map posted;    /* cw_posted_op */
    cw_map frontiers; /* How far each group has got. */
    int64_t step_ns;  /* A typical step; CW_NULL without marks. */
    bool is_dump;     /* So nothing says how long anything has lasted. */
    int64_t
        stalled_ns; /* For how long ranks were seen waiting, and none involved moved; or CW_NULL. */
} cw_scene;

/* These two build it, in this order. `tail` must outlive it and not change. */
void cw_scene_add_parties(cw_scene *scene, const cw_tail *tail);
void cw_scene_add_waits(cw_scene *scene);

void cw_scene_free(cw_scene *scene);

/* Whether no rank is known to be alive. */
bool cw_scene_has_ended(const cw_scene *scene);

static inline cw_party *cw_party_of(const cw_scene *scene, int64_t rank)
{
    return cw_map_find(&scene->parties, &rank);
}

static inline bool cw_party_is_unknown(const cw_party *party)
{
    return party->presence >= CW_SILENT;
}

static inline bool cw_party_is_outside(const cw_party *party)
{
    return party->seen && cw_has_flag(party->seen->beat.flags, CW_OUTSIDE_LIBRARY);
}

/* One that was stopped well into its wait, as by somebody's debugger, did not cause that wait. */
static inline bool cw_party_was_stopped_early(const cw_party *party)
{
    return party->presence == CW_HELD &&
           cw_minus(party->seen->beat.gone_ns, party->seen->moved_ns) < CW_STALL_AFTER_NS;
}

/* Whether the meeting cannot end because of this member, once faults are marked. */
static inline bool cw_seat_holds_up(const cw_seat *seat)
{
    return seat->state == CW_SEAT_PENDING ? seat->party->fault != CW_NO_FAULT
                                          : seat->state != CW_SEAT_FINISHED;
}

/* For a seat that has an op. */
static inline int64_t cw_seat_waited(const cw_seat *seat)
{
    return cw_or(seat->op->end_ns, seat->party->seen->heard_ns) - seat->op->start_ns;
}

/* How much later `later_ns` on one rank's clock certainly is than `earlier_ns` on another's. */
int64_t cw_time_between(const cw_party *earlier, int64_t earlier_ns, const cw_party *later,
                        int64_t later_ns);

/* How long a rank that was heard of may go without a heartbeat. */
int64_t cw_beat_interval(const cw_party *party);

/* Whether no member could have finished `op` before all had entered it. */
bool cw_op_proves_arrival(const cw_op *op);

/* The highest position in the sequence that every member must have entered, or CW_NULL. */
int64_t cw_scene_frontier(const cw_scene *scene, cw_sequence_key key);
