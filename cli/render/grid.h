/* A matrix summed into a square of bounded size. Its lines (the rows, and likewise the columns) are
 * hosts or blocks of consecutive ranks. Blocks start at one rank and double whenever there are too
 * many lines, so memory follows the size of the screen and not that of the job. */
#pragma once

#include "common/map.h"

typedef struct {
    int64_t rank;
    const char *host; /* May be NULL. */
} cw_grid_end;

/* Sums of known values; NaN where none was known. */
typedef struct {
    double size_mb;
    double time_ms;
    double weighted_bandwidth; /* Over `weight`, it is the mean bandwidth. */
    double weight;
} cw_amount;

typedef struct {
    cw_amount own, baseline, difference;
    size_t transport;    /* Counted from 1, or 0 if unknown: that of the largest part, */
    double transport_mb; /* which is this large. */
    bool modelled;       /* In part, at least. */
} cw_traffic;

typedef struct {
    int64_t key;
    int64_t lowest_rank;
    int64_t highest_rank;
    char *host; /* In a grid of hosts. A rank whose host is not known is a line by itself. */
} cw_grid_line;

typedef struct {
    bool by_host;
    int block_shift; /* A block holds 2 to this power of ranks. */
    size_t most_lines;
    bool overflowed; /* There were too many hosts, and the grid is empty. */
    cw_map lines;    /* Of cw_grid_line. */
    cw_map cells;
} cw_grid;

/* `most_lines` is at least 2. */
cw_grid cw_grid_new(bool by_host, size_t most_lines);

/* Ranks are not negative. */
void cw_grid_add(cw_grid *grid, cw_grid_end src, cw_grid_end dst, const cw_traffic *traffic);

/* Doubles the size of the blocks. */
void cw_grid_coarsen(cw_grid *grid);

/* Orders the lines by their lowest rank. */
void cw_grid_sort(cw_grid *grid);

/* By the lines' places. NULL if nothing went that way. */
const cw_traffic *cw_grid_at(const cw_grid *grid, size_t src, size_t dst);

void cw_grid_free(cw_grid *grid);
