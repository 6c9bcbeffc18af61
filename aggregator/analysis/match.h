/* Matching one operation across ranks, by (group, sequence space, number).
 *
 * A match keeps only what does not depend on the order or the repetition of its members: who has
 * reported, the shortest duration, and whether the members disagree. It also remembers the slice
 * where each member is accounted, so that a late member can have exactly those windows redone. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "proto/op_types.h"

enum {
    CW_PAGE_MATCHES = 32,
    /* A page is stored in leaves of so many members, so that a few ranks of a large group do not
     * have all the rest written again. The first leaf also holds the matches. */
    CW_LEAF_MEMBERS = 256,
    /* No summary depends on the other end of a message, so only its arrival is kept: one bit for
     * each end, in the flags of a match that this many messages share. */
    CW_MESSAGES_PER_MATCH = 16,
};

#define CW_NO_SLICE INT32_MIN

enum { /* The flags of a collective's match. */
    /* Some member's end was not observed, or need not wait for the others. */
    CW_MATCH_NO_COMMON_END = 1,
    CW_MATCH_UNEVEN = 2,   /* Members differ in size. */
    CW_MATCH_CONFLICT = 4, /* Members differ in type, or one used the number twice. */
};

typedef struct {
    int32_t seen; /* Members that have completed it, if it is a collective. */
    uint32_t flags;
    int64_t shortest_ns;
    int64_t last_rank; /* The one with the shortest duration; the lowest in a tie. */
    cw_symbol type;
    int64_t bytes;
} cw_match;

/* One member's part in each match of a page. */
typedef struct {
    int64_t rank;
    int32_t slices[CW_PAGE_MATCHES];  /* CW_NO_SLICE until it is seen. */
    uint8_t digests[CW_PAGE_MATCHES]; /* Of its times: tells a repeat from a number used twice. */
} cw_match_member;

typedef struct {
    cw_symbol group;
    int64_t
        space; /* A digest of the origin, the epoch, the kind of space, and its function or pair. */
    int64_t page;
} cw_match_key;

/* Consecutive numbers of one sequence space. */
typedef struct {
    cw_match matches[CW_PAGE_MATCHES];
    cw_map members;          /* cw_match_member: only those that have reached this page. */
    uint64_t changed_leaves; /* Private, as is the next. */
    size_t last_member;
    /* Of all that it has had, so that it can expire with them. CW_NULL if it is empty. */
    int64_t first_slice, last_slice;
} cw_match_page;

void cw_match_page_init(cw_match_page *page);
void cw_match_page_free(cw_match_page *page);

/* Whether the operation is numbered between one sender and one receiver. */
static inline bool cw_op_is_paired(const cw_op *op)
{
    if (op->space != CW_NULL)
        return op->space == CW_SPACE_PAIR;
    return cw_op_type_is_p2p(cw_op_type_of(op->type));
}

/* Spreads a rank's kinds of call over a small table. Use its low bits. */
static inline size_t cw_call_hash(const cw_op *op)
{
    uint64_t symbols = (uint64_t)op->group ^ (uint64_t)op->type;
    return (symbols + (uint64_t)op->peer) * UINT64_C(0x9e3779b97f4a7c15) >> 48;
}

/* The `space` of its key, or CW_NULL if no operation of its kind is matched. */
static inline int64_t cw_match_space_of(const cw_op *op)
{
    /* From the lowest bit: 6 for the origin, 2 for the kind of space, then its function or pair. */
    uint64_t kind = CW_SPACE_GROUP, detail = 0;
    uint64_t origin = cw_origin_is_profile(op->origin) ? CW_ORIGIN_TRACE : (uint64_t)op->origin;
    if (cw_has_flag(op->flags, CW_UNNUMBERED | CW_UNTIMED))
        return CW_NULL;
    if (cw_op_is_paired(op)) {
        if (op->peer == CW_NULL || cw_has_flag(op->flags, CW_PEER_IS_LOCAL))
            return CW_NULL;
        uint64_t self = (uint64_t)op->rank, peer = (uint64_t)op->peer;
        kind = CW_SPACE_PAIR;
        detail = cw_op_type_of(op->type) == CW_RECV ? peer << 24 | self : self << 24 | peer;
    } else if (op->space == CW_SPACE_FUNCTION) {
        kind = CW_SPACE_FUNCTION;
        detail = (uint64_t)op->type;
    }
    /* The factor is odd, so epochs stay apart in the bits that are kept. */
    if (op->epoch != CW_NULL)
        detail ^= ((uint64_t)op->epoch + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return cw_or((int64_t)(detail << 8 | kind << 6 | origin), 0);
}

/* Sets where the match of `op` is kept. False if it has none: it is pending or unnumbered, or a
 * message whose other end is not known by its global rank. */
bool cw_match_key_of(const cw_op *op, cw_match_key *key);

static inline uint64_t cw_match_number(const cw_op *op)
{
    return cw_op_is_paired(op) ? (uint64_t)op->seq / CW_MESSAGES_PER_MATCH : (uint64_t)op->seq;
}

static inline int64_t cw_match_page_number(const cw_op *op)
{
    return (int64_t)(cw_match_number(op) / CW_PAGE_MATCHES);
}

/* Which of the page's matches is the operation's. */
static inline size_t cw_match_index(const cw_op *op)
{
    return cw_match_number(op) % CW_PAGE_MATCHES;
}

/* How many ranks have reported completing `op`, whose match this is. */
int64_t cw_match_members_seen(const cw_match *match, const cw_op *op);

/* Adds an operation that is accounted in `slice`. Returns whether summaries that have already used
 * this match may now be wrong, given how many of the group's members are `reporting`. */
bool cw_match_add(cw_match_page *page, const cw_op *op, int64_t slice, int64_t reporting);

/* Whether every member that reports at all has completed this same collective, so that their
 * durations can be compared. `match` may be NULL. */
static inline bool cw_match_is_comparable(const cw_match *match, const cw_group *group)
{
    return match && match->seen == group->reporting && !(match->flags & CW_MATCH_CONFLICT);
}

/* The shortest duration if it is the transit time: all members of a synchronising collective were
 * seen to complete. Otherwise CW_NULL. */
static inline int64_t cw_match_transit(const cw_match *match, const cw_group *group)
{
    if (!match || match->seen != group->size ||
        match->flags & (CW_MATCH_CONFLICT | CW_MATCH_NO_COMMON_END))
        return CW_NULL;
    cw_op_type type = cw_op_type_of(match->type);
    if (!cw_op_type_synchronises(type) || (type == CW_ALLTOALL && match->flags & CW_MATCH_UNEVEN))
        return CW_NULL;
    return match->shortest_ns;
}

static inline size_t cw_match_page_leaves(const cw_match_page *page)
{
    size_t members = page->members.items.count;
    return members ? (members - 1) / CW_LEAF_MEMBERS + 1 : 1;
}

/* These two are private. The second finds the member or adds it. */
static inline uint64_t cw_leaf_bit(size_t leaf)
{
    return UINT64_C(1) << leaf % 64;
}

cw_match_member *cw_match_page_member(cw_match_page *page, int64_t rank);

typedef void cw_leaf_fn(void *context, size_t leaf, const cw_array *bytes);

/* Gives the first leaf, and the others that may have changed since the last call. */
void cw_match_page_encode_changes(cw_match_page *page, cw_leaf_fn *put, void *context);

/* Takes the leaves in order, into a page that starts empty. The first sets `leaf_count`. */
CW_MUST_USE cw_error *cw_match_page_decode(const void *data, size_t size, size_t leaf,
                                           cw_match_page *page, size_t *leaf_count);
