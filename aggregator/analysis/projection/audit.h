/* Holds a job's collectives against what a system's benchmarks measured. docs/acceptance.md has the
 * rule. */
#pragma once

#include "aggregator/analysis/advice.h"
#include "aggregator/analysis/projection/yardstick.h"

enum {
    CW_AUDIT_PERCENT = 150,  /* Of the benchmark's time, above which a call is slow, */
    CW_AUDIT_MARGIN_US = 50, /* given this much more: a benchmark hides the launch. */
    CW_AUDIT_LEAST_CALLS = 5,
};

/* Why operations were not compared. */
typedef enum {
    CW_UNCOMPARED_TRANSIT,    /* Its size is unknown, or its transit apart from its waiting. */
    CW_UNCOMPARED_HOSTS,      /* So is where its group runs. */
    CW_UNCOMPARED_UNMEASURED, /* No benchmark is like it. */
    CW_UNCOMPARED_CONCURRENT, /* It shared its rank's links with another. */
    CW_UNCOMPARED_REASONS,
} cw_uncompared;

/* The calls of one group and type, of sizes within a factor of two. Sums are over all ranks. */
typedef struct {
    cw_symbol group, type;
    int64_t size_class;
    cw_reach reach;
    int64_t measured_nodes;
    int64_t calls;       /* On the rank that had most. */
    int64_t count, slow; /* Once on each rank. */
    double bytes, transit_ns, expected_ns;
    cw_case worst;
} cw_call_class;

typedef struct {
    cw_map classes; /* cw_call_class */
    int64_t uncompared[CW_UNCOMPARED_REASONS];
    cw_call_kind unmeasured; /* The largest call for which no benchmark was found, */
    int64_t unmeasured_bytes;
    cw_symbols symbols;
    /* Private. */
    const cw_catalog *catalog;
    cw_yardstick yardstick;
    cw_map groups, hosts, ranks, costs;
    cw_array waiting;
} cw_audit;

/* Borrows both. */
void cw_audit_init(cw_audit *audit, const cw_catalog *catalog, const cw_bench_system *system);
void cw_audit_free(cw_audit *audit);

/* Operations count once their window has ended: all that come later have ended later. */
void cw_audit_add_op(cw_audit *audit, const cw_resolved_op *resolved);
void cw_audit_end_window(cw_audit *audit);

/* Whether it has enough calls to tell, and whether most of them were slow too. */
bool cw_call_class_is_judged(const cw_call_class *calls);
bool cw_call_class_falls_short(const cw_call_class *calls);

/* After the last window. It puts the classes that fall short first, and the costliest of those. The
 * caller frees the finding's `ranks`. */
cw_finding cw_audit_finding(cw_audit *audit);
