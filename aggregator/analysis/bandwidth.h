/* What a rank put on each kind of link, and what such a link should reach. */
#pragma once

#include <math.h>

#include "aggregator/analysis/summary.h"

typedef struct {
    cw_symbol link;
    double gb_s;
} cw_reference;

/* The references (cw_reference) that a user has set. Zeroed, it leaves all at their defaults. */
typedef struct {
    cw_array set;
} cw_references;

/* The user's for the link, or for "sdma" if the link is inside a node. NaN if there is neither. */
double cw_reference_set_for(const cw_references *references, cw_symbol link);

/* That, or else the default. NaN where no one figure fits all hardware. */
double cw_reference_of(const cw_references *references, cw_symbol link);

/* "sdma" or "rdma"; NULL for any other. */
const char *cw_link_class_name(cw_link_class link_class);

/* The symbol of the name of the link's class. */
static inline cw_symbol cw_class_symbol_of(cw_symbol link)
{
    return cw_symbol_of(cw_link_class_name(cw_link_class_of(link)));
}

/* A sum of link totals. What nothing contributed to is CW_NULL. */
typedef struct {
    int64_t rank;
    cw_symbol link; /* Or the name of a class. CW_NULL if the source names none. */
    int64_t bytes, timed_bytes, time_ns;
    int64_t packets;
    int64_t sized_packets, large_packets; /* Those that are large or small, and the large. */
    double ideal_ns; /* What `timed_bytes` take at the references; NaN if a link has none. */
    int basis;
} cw_link_load;

/* Whether the total is traffic on a link, rather than a model or a copy inside one device. */
bool cw_is_on_a_link(const cw_link_total *total);

/* Adds whole ranks' totals (cw_link_total) to a map of cw_link_load, by link or by class. A
 * vendor's cells count only for a rank without its figures by link, for they repeat those. */
void cw_add_link_loads(const cw_array *totals, const cw_references *references, bool by_class,
                       cw_map *loads);

/* In GB/s; NaN if nothing was timed. */
static inline double cw_load_bandwidth(const cw_link_load *load)
{
    return load->time_ns > 0 ? (double)load->timed_bytes / (double)load->time_ns : NAN;
}

/* The bandwidth if each of its links had reached its reference. */
static inline double cw_load_reference(const cw_link_load *load)
{
    return load->ideal_ns > 0 ? (double)load->timed_bytes / load->ideal_ns : NAN;
}
