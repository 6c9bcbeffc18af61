/* What windows add up to. Every figure is an integer and every fold is a sum, minimum or maximum,
 * so summaries merge exactly, in any order and grouping. A figure that nothing contributed to is
 * CW_NULL. */
#pragma once

#include "aggregator/analysis/filter.h"
#include "proto/block.h"
#include "proto/op_types.h"

enum { /* Bits of `basis`. */
    CW_MEASURED = 1,
    CW_REPORTED_BASIS = 2,
    CW_INFERRED = 4,
    CW_MODELLED = 8,
};

/* One rank's operations of one type in one group. */
typedef struct {
    int64_t rank;
    cw_symbol group;
    cw_symbol type;
    int64_t count; /* Completed ones. The figures below `pending` are theirs alone. */
    int64_t pending;
    int64_t untimed; /* Those of `count` that are in none of the times. */
    int64_t bytes;
    int64_t elapsed_ns, shortest_ns, longest_ns;
    int64_t transit_ns, wait_ns, sync_ns;
    int64_t unsplit_ns;    /* Elapsed time that could be transit or wait: the source cannot say. */
    int64_t basis;         /* Of transit and wait. */
    int64_t comparable;    /* How many of them every reporting member has completed, */
    int64_t comparable_ns; /* their elapsed time, */
    int64_t comparable_blocked_ns; /* and the part of it not known to be outside the library. */
    int64_t came_last;             /* Of the comparable, those in which it spent the least time. */
} cw_op_total;

/* How many operations its times are of. */
static inline int64_t cw_timed_count(const cw_op_total *total)
{
    return cw_or(total->count, 0) - cw_or(total->untimed, 0);
}

enum { /* Bits of cw_link_total.form. */
    CW_LINK_IS_PATTERN =
        1, /* Whole buffers, to be spread by the type's pattern; `peer` is the root. */
    CW_LINK_PEER_IS_LOCAL = 2,
    /* A vendor reports the same traffic twice, so no sum may take both of these. */
    CW_LINK_REPORTED_BY_LINK = 4, /* By kind of link, without a peer. */
    CW_LINK_REPORTED_BY_PEER = 8, /* As a cell of the matrix, without a count. */
    /* These three choose among a library's routes. */
    CW_LINK_AS_TREE = 16,        /* The pattern follows trees. */
    CW_LINK_BESIDE_NETWORK = 32, /* The pattern's hops between nodes were measured. */
    CW_LINK_NOT_NCCL = 64,       /* Another library did it, on ways of its own. */
};

/* What one rank sent to one peer. */
typedef struct {
    int64_t rank;
    cw_symbol group;
    cw_symbol type;
    int64_t form;
    int64_t peer;
    cw_symbol link;
    int64_t count;
    int64_t bytes;
    int64_t timed_bytes; /* Those whose time is known, */
    int64_t time_ns;     /* and that time. */
    int64_t large;       /* Of `count`, the transfers above cw_large_packet_bytes(). */
} cw_link_total;

/* Above this size a packet can reach its link's full bandwidth. CW_NULL for other classes. */
static inline int64_t cw_large_packet_bytes(cw_link_class link_class)
{
    return link_class == CW_LINK_SDMA ? 32000000 : link_class == CW_LINK_RDMA ? 500000 : CW_NULL;
}

/* How one rank spent one step, or all its steps. Times here are unions, not sums. */
typedef struct {
    int64_t step;
    int64_t rank;
    int64_t first_ns, last_ns; /* Of its marks, operations and compute. */
    int64_t mark_start_ns, mark_end_ns;
    int64_t communication_ns, computing_ns, overlapped_ns;
    int64_t outside_ns; /* Of communication, the part with the rank outside the library. */
    int64_t opaque;     /* Operations that do not say how long they blocked their caller. */
    int64_t ops, bytes, elapsed_ns, transit_ns, wait_ns; /* Sums. */
    int64_t watched_ns;                                  /* The lengths of a profiler's windows. */
    int64_t unseen;     /* Stretches from which work may be missing. */
    int64_t unplaced;   /* Operations of which it is not known when they ran. */
    int64_t receive_ns; /* The elapsed time of its receives. */
    int64_t preparing_ns;
    int64_t reported_ns[CW_METRIC_PREPARING + 1]; /* A vendor's figures, by cw_metric. */
    int64_t sampled_ns, sampled_communication_ns; /* Its samples, and communication in any. */
} cw_activity;

/* The collectives in which a rank's longest wait task was for one peer. */
typedef struct {
    int64_t rank;
    cw_symbol group;
    cw_symbol type;
    int64_t flags; /* CW_PEER_IS_LOCAL or 0. */
    int64_t peer;
    int64_t count;
    int64_t time_ns; /* Of those tasks. */
} cw_wait_total;

enum {
    CW_KEPT_LEADS = 3
};

/* An operation in which a rank spent longer than the member that came last. */
typedef struct {
    int64_t rank;
    cw_symbol group;
    int64_t place; /* 0 is the rank's longest lead in the group. */
    int64_t lead_ns;
    int64_t elapsed_ns;
    int64_t last_rank;
    int64_t seq;
    int64_t step;
    cw_symbol type;
    cw_symbol name;
} cw_lead;

/* The range of numbers among the operations of one group and type, and their stray transfers. */
typedef struct {
    cw_symbol group;
    cw_symbol type;
    int64_t first_seq, last_seq;
} cw_numbers;

enum { /* The tables of a summary. */
    CW_WANT_OPS = 1,
    CW_WANT_LINKS = 2,
    CW_WANT_RANKS = 4,
    CW_WANT_LEADS = 8,
    CW_WANT_STEPS = 16,
    CW_WANT_STATS = 32,
    CW_WANT_WAITS = 64,
    CW_WANT_NUMBERS = 128,
    CW_WANT_ROLLUP = CW_WANT_OPS | CW_WANT_LINKS | CW_WANT_RANKS | CW_WANT_LEADS | CW_WANT_STATS |
                     CW_WANT_WAITS | CW_WANT_NUMBERS,
};

typedef struct {
    int wanted; /* Rows for other tables are dropped. */
    cw_bounds bounds;
    cw_map ops;     /* cw_op_total */
    cw_map links;   /* cw_link_total */
    cw_map ranks;   /* cw_activity, with the step CW_NULL */
    cw_map leads;   /* cw_lead */
    cw_map steps;   /* cw_activity */
    cw_map stats;   /* cw_op_total without a group: a vendor's, for ranks that have no operations */
    cw_map waits;   /* cw_wait_total */
    cw_map numbers; /* cw_numbers */
    cw_symbols symbols;
} cw_summary;

extern const cw_schema cw_op_total_schema, cw_link_total_schema, cw_activity_schema;

void cw_summary_init(cw_summary *summary, int wanted);
void cw_summary_free(cw_summary *summary);

/* Makes room in the tables that every job fills. */
void cw_summary_expect(cw_summary *summary, size_t rows);

/* Folds a row into the one with its key. The map's key must be the schema's. */
void cw_fold_into(cw_map *map, const cw_schema *schema, const void *row);

/* Keeps `lead` if it is among the longest in `kept`, where an unused place has lead_ns CW_NULL. */
void cw_leads_offer(cw_lead kept[CW_KEPT_LEADS], const cw_lead *lead);

/* Each folds one row in. The caller adds the text of its symbols to summary->symbols. */
void cw_summary_add_ops(cw_summary *summary, const cw_op_total *total);
void cw_summary_add_stats(cw_summary *summary, const cw_op_total *total);
void cw_summary_add_wait(cw_summary *summary, const cw_wait_total *total);
void cw_summary_add_numbers(cw_summary *summary, const cw_numbers *numbers);
void cw_summary_add_link(cw_summary *summary, const cw_link_total *total);
void cw_summary_add_activity(cw_summary *summary, const cw_activity *activity);
void cw_summary_add_lead(cw_summary *summary, const cw_lead *lead);

/* Folds in the wanted tables of another summary, but for its steps. */
void cw_summary_add_all(cw_summary *summary, cw_summary *other);

/* Appends the tables named by `tables` as one block, sorting them. */
void cw_summary_encode(cw_summary *summary, int tables, cw_array *bytes);

/* Folds in the wanted rows of a block that have the filter's rank, group, type and steps. */
CW_MUST_USE cw_error *cw_summary_add_block(cw_summary *summary, const void *block, size_t size,
                                           const cw_filter *filter);
