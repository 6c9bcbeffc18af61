/* A timeline's operations, summed into the columns of a terminal's lanes. */
#pragma once

#include "common/array.h"
#include "proto/op_types.h"

enum {
    CW_NAMED_OTHER_TYPES = 3, /* Further types that are not well known share one kind. */
    CW_LANE_KINDS = CW_OTHER_TYPE + CW_NAMED_OTHER_TYPES + 1,
};

#define CW_FULL_CELL 0.5 /* A cell that is this busy is drawn as full. */

typedef struct {
    int64_t rank;
    double start, end; /* `end` is NaN while it is pending. */
    size_t kind;       /* CW_LANE_KINDS for one that is not drawn. */
    double seq;        /* NaN if it is not known. */
} cw_lane_op;

/* One rank's operations, in the order of their starts. */
typedef struct {
    int64_t rank;
    const cw_lane_op *ops;
    size_t count;
    double busy; /* The length of their union. */
} cw_lane;

/* Sorts the operations and gives a cw_lane, which points into them, for each rank. The caller frees
 * the array. */
cw_array cw_sort_into_lanes(cw_array *ops);

typedef struct {
    double by_kind[CW_LANE_KINDS];
    double busy;  /* The union, as a share of the column. */
    bool pending; /* An operation that never ended had begun by then. */
    char mark;    /* Shown instead of its letter, unless 0: see cw_lane_mark_ops(). */
} cw_lane_cell;

/* The mean of some lanes, in `columns` cells of `span` each from time 0. The caller frees it. */
cw_lane_cell *cw_lane_cells(const cw_lane *lanes, size_t count, size_t columns, double span);

/* In the cells of one lane, parts a wide operation from a like one before it with '|', and writes
 * its number in it if there is room. */
void cw_lane_mark_ops(const cw_lane *lane, cw_lane_cell *cells, size_t columns, double span);

/* The kind that takes most of the cell, or CW_LANE_KINDS if it is empty. */
size_t cw_lane_cell_kind(const cw_lane_cell *cell);

/* The column in which `time` falls, or the nearest. */
size_t cw_lane_column(double time, size_t columns, double span);
