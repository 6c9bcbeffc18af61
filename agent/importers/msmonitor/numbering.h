/* Numbers for collectives whose source gives none.
 *
 * Each rank's calls in a group are counted. That pairs the wrong calls if the ranks were first
 * watched at different calls, or one has lost a record. But members leave a collective together,
 * so the gaps between the ends of their calls agree whatever their clocks say. A run of calls
 * therefore continues its rank's count, unless the calls that other members gave before it show
 * that it belongs elsewhere. */
#pragma once

#include "common/map.h"
#include "proto/symbols.h"

typedef struct {
    int64_t start_ns, end_ns;
    int64_t shape; /* Equal on all members of one call. */
    int64_t seq;   /* The result. CW_NULL for a call that must not be paired. */
} cw_counted_call;

typedef struct {
    cw_map counts; /* Its items are plain numbers, which a later run needs in order to count on. */
    cw_map histories;
} cw_numbering;

void cw_numbering_init(cw_numbering *numbering);
void cw_numbering_free(cw_numbering *numbering);

/* Numbers one rank's next calls in one group. They are sorted by start, and none is there twice.
 * `group` must differ between jobs. */
void cw_number_calls(cw_numbering *numbering, int64_t group, int64_t rank, cw_counted_call *calls,
                     size_t count);
