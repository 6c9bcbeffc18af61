/* Cells of the communication matrix: what was measured or reported, plus what the usual algorithm
 * of each collective would have sent where the source gives nothing per peer. */
#pragma once

#include <math.h>

#include "aggregator/analysis/axis.h"
#include "aggregator/analysis/routes.h"
#include "aggregator/analysis/summary.h"

typedef enum {
    CW_PATTERN_RING,   /* To the next member. */
    CW_PATTERN_CHAIN,  /* Along the members, from or to the root. */
    CW_PATTERN_DIRECT, /* Straight to whom it is for. */
    CW_PATTERN_TREE,   /* To the parent and to each child. */
    CW_PATTERN_COUNT,
} cw_pattern;

extern const char *const cw_pattern_names[CW_PATTERN_COUNT];

typedef struct {
    int64_t src;
    int64_t dst;     /* CW_NULL if the receiver cannot be placed. Only then are the next two set: */
    cw_symbol group; /* where it is, */
    int64_t place;   /* and its local rank there, if that is known. */
} cw_cell_key;

enum {
    CW_CELL_KEY_WORDS = sizeof(cw_cell_key) / sizeof(int64_t)
};

typedef struct {
    cw_cell_key key;
    int64_t count;       /* CW_NULL for a vendor's cell. */
    int64_t known_bytes; /* Measured or reported; CW_NULL if no sizes are known. */
    double modelled_bytes;
    int patterns; /* A bit for each that was assumed. */
    int basis;
    double timed_bytes;
    int64_t time_ns;
    cw_symbol link; /* The one that carried most. */
} cw_cell;

/* Which traffic counts, and what a row and a column stand for. */
typedef struct {
    int64_t rank; /* What it sends or receives; CW_NULL for all. */
    bool inner;   /* Also what a rank sends to itself. */
    bool by_host; /* A host's lowest rank stands for all its ranks. */
    /* These are borrowed. */
    const cw_array *senders, *receivers; /* cw_range; NULL for all. */
    const cw_axis *src_axis, *dst_axis;  /* Unless NULL, they fold instead of `by_host`. */
} cw_matrix_scope;

typedef struct {
    cw_matrix_scope scope;
    cw_places places;
    cw_routes routes;
    cw_map cells;        /* cw_cell */
    int64_t patternless; /* Operations left out because their pattern or root is not known. */
    bool has_unsized;    /* A model was made for a group that may have more members. */
    bool has_inner;      /* The scope left out what a rank sent to itself. */
    bool has_routed, has_unrouted; /* A ring or tree was the library's own, or was assumed. */
    cw_map by_link, hosts, lines, audiences; /* Private. */
    cw_array hops;
} cw_matrix;

/* The matrix must not move afterwards. */
void cw_matrix_init(cw_matrix *matrix, const cw_catalog *catalog, cw_matrix_scope scope);
void cw_matrix_free(cw_matrix *matrix);

/* Adds a total to the cells that it reaches. One that has no peer, but a kind of link, is skipped.
 */
void cw_matrix_add(cw_matrix *matrix, const cw_link_total *total);

/* Forgets the cells. */
void cw_matrix_clear(cw_matrix *matrix);

/* CW_NULL if it is not known. */
cw_symbol cw_matrix_host(const cw_matrix *matrix, int64_t rank);

/* In GB/s; not finite if nothing was timed. */
static inline double cw_cell_bandwidth(const cw_cell *cell)
{
    return cell->time_ns > 0 ? cell->timed_bytes / (double)cell->time_ns : NAN;
}
