/* The cards that arrive last in each group. All members leave a collective together, so the one
 * that came last has spent the least time in it. docs/views.md has the rule. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "aggregator/analysis/summary.h"

typedef struct {
    cw_symbol group;
    int64_t rank;
    int64_t elapsed_ns;
    int64_t difference_ns; /* From the fastest card, which spent the most. */
    int64_t fastest_rank;
    /* How much longer it is busy than the median of the group's other members in its pipeline
     * stage; CW_NULL if there are none. Near zero for a card that is late only because it waited in
     * another group. */
    int64_t own_excess_ns;
    int64_t span_ns;      /* The time over which it is compared with the fastest card. */
    int64_t compared_ops; /* That all members have completed, */
    int64_t came_last;    /* and those in which it spent the least time. */
    bool counts_all;      /* Its time includes operations that some member has not reported. */
} cw_slow_card;

/* Why the rule does not apply to a group. */
typedef enum {
    CW_APPLIES,
    CW_HAS_ONE_RANK, /* Fewer than two members have operations that can be compared. */
    CW_HAS_ALLTOALLV,
    CW_HAS_MESSAGES,
    CW_IS_PIPELINE,
    CW_EXEMPTIONS,
} cw_exemption;

/* Zeroed, it is empty. */
typedef struct {
    cw_array cards; /* Group by group, the group with the greatest own excess first. */
    int64_t compared_groups;
    int64_t groups_with_peers; /* Of those, the ones with two members of one stage. */
    int64_t partial_groups;    /* Of those, the ones with members that could not be compared. */
    cw_array exempt[CW_EXEMPTIONS]; /* The groups (cw_symbol) left out for each reason. */
    int64_t scaled_groups;  /* Whose members had different numbers of operations to compare. */
    int64_t uncompared_ops; /* That some member has not reported, and that are left out, */
    int64_t unmatched_ops;  /* or count all the same. */
} cw_slow_cards;

typedef enum {
    CW_CARDS_WHOLE_GROUPS,  /* A group's whole time, unless it has sends, receives or alltoallv. */
    CW_CARDS_SYNCHRONISING, /* Its synchronising collectives, whatever else it has. */
    /* The same by the time that they blocked. A library that moves data only while it is called
     * keeps a non-blocking collective in flight equally long on all members, whoever is slow. */
    CW_CARDS_BLOCKED,
} cw_card_rule;

/* `operations` has the op totals to compare. `period` has the op and rank totals of all groups over
 * the same steps and times. Cards are appended to those in `found`. */
void cw_find_slow_cards(const cw_catalog *catalog, const cw_summary *operations,
                        const cw_summary *period, cw_card_rule rule, cw_slow_cards *found);

void cw_slow_cards_free(cw_slow_cards *found);
