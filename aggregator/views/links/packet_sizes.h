/* How many packets of each exact size a rank sent on each kind of link, from raw events. */
#pragma once

#include "aggregator/views/scan.h"

enum {
    CW_MOST_PACKET_SIZES = 1000 /* For one rank and link. */
};

typedef struct {
    int64_t bytes;
    int64_t count;
    int64_t time_ns; /* CW_NULL if none was timed, */
    int64_t timed;   /* and how many were. */
    int64_t basis;
} cw_packet_size;

typedef struct {
    bool by_class; /* Links are then the names of classes. */
    cw_map lists;  /* Private. */
    bool is_cut;   /* A list had too many sizes, and has only those that came first. */
} cw_packet_sizes;

cw_packet_sizes cw_packet_sizes_new(bool by_class);

/* Leaves it empty and usable, and `is_cut` as it is. */
void cw_packet_sizes_free(cw_packet_sizes *sizes);

CW_MUST_USE cw_error *cw_packet_sizes_read(cw_packet_sizes *sizes, const cw_raw_scan *scan,
                                           int64_t band);

/* Of cw_packet_size, smallest first; borrowed. NULL if there are none. */
const cw_array *cw_packet_sizes_of(const cw_packet_sizes *sizes, int64_t rank, cw_symbol link);
