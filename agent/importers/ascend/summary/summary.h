/* The records of the vendor's summaries, whether they come as text or as a database, and for one
 * rank or merged. `rank` is CW_NULL in a rank's own file. */
#pragma once

#include "agent/importers/ascend/reader.h"

/* "step13" and "13" are step 13. A capture without steps says "step", or nothing. */
int64_t cw_summary_step(const char *text);

/* The vendor's sum over operators, which is none itself. */
bool cw_summary_is_total(const char *name);

/* Which operator an entry is about. `hash` may be NULL where it is a part of the name. */
typedef struct {
    int64_t rank;
    int64_t step;
    const char *name;
    const char *hash;
} cw_summary_key;

typedef struct {
    int64_t start_ns, elapsed_ns, transit_ns, wait_ns, sync_ns;
} cw_summary_times;

typedef struct {
    int64_t bytes, time_ns;
} cw_summary_amount;

enum {
    CW_SUMMARY_SDMA_LINKS = 3
};

/* An operator whose traffic is being added. */
typedef struct {
    int64_t rank, start_ns, seq;
    cw_symbol group, type;
    cw_summary_amount sdma; /* The vendor's sum of the next, and of links that it cannot name. */
    cw_summary_amount sdma_links[CW_SUMMARY_SDMA_LINKS];
} cw_summary_op;

/* False if the entry cannot be used, which has then been said. */
bool cw_summary_add_op(cw_ascend_reading *reading, const cw_summary_key *key,
                       const cw_summary_times *times, cw_summary_op *op);

/* `count` packets of `size` bytes, out of the `total` on the vendor's `link`. With no count, the
 * total itself is added. */
void cw_summary_add_traffic(cw_ascend_reading *reading, cw_summary_op *op, const char *link,
                            cw_summary_amount total, int64_t size, int64_t count, int64_t time_ns);

/* After all its traffic. */
void cw_summary_end_op(cw_ascend_reading *reading, const cw_summary_op *op);

/* In the order of the metrics from CW_METRIC_COMPUTING. CW_NULL is a time that is not given. */
enum {
    CW_SUMMARY_STEP_TIMES = CW_METRIC_PREPARING + 1
};

void cw_summary_add_step(cw_ascend_reading *reading, int64_t rank, int64_t step,
                         const int64_t times_ns[CW_SUMMARY_STEP_TIMES]);

typedef struct {
    int64_t src, dst; /* Places in the group; in a merged file, ranks. */
    const char *link;
    const char *op_name; /* May be NULL, as `link` may. */
    cw_summary_amount amount;
} cw_summary_cell;

/* A matrix whose cells are being added. */
typedef struct {
    cw_ascend_reading *reading;
    bool is_merged;
    cw_array labelled; /* cw_reported, until the type of each is known. */
    cw_map types;
    cw_map sources;
} cw_summary_matrix;

cw_summary_matrix cw_summary_begin_matrix(cw_ascend_reading *reading, bool is_merged);

/* The entry's name is an operator's, or a label such as "allreduce-top1". */
void cw_summary_add_cell(cw_summary_matrix *matrix, const cw_summary_key *key,
                         const cw_summary_cell *given);

void cw_summary_end_matrix(cw_summary_matrix *matrix);
