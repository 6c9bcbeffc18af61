/* Making any number of stretches of time few enough to draw. */
#pragma once

#include <stdbool.h>

#include "aggregator/analysis/ranges.h"
#include "common/number.h"

/* One stretch, or after merging several. */
typedef struct {
    int64_t start_ns, end_ns;
    size_t item;     /* The caller's number for it; of several, for the longest. */
    bool stays;      /* It is never merged. */
    int row;         /* Set by cw_bars_stack(), */
    int64_t count;   /* as are how many it stands for */
    int64_t busy_ns; /* and the sum of their lengths. */
} cw_bar;

enum {
    CW_MOST_BAR_ROWS = 8
};

/* Sorts them by start, and puts each in the first row where it overlaps no other. If all
 * `most_rows` are taken, it goes in the one that is free soonest. Returns the rows used. */
int cw_bars_stack(cw_array *bars, int most_rows);

/* Whether a stretch lies in the window at least in part. One without length is a moment. */
static inline bool cw_window_shows(cw_range window, int64_t start_ns, int64_t end_ns)
{
    return start_ns < window.end && (end_ns > window.first || start_ns >= window.first);
}

/* Keeps those that the window shows. */
void cw_bars_clip(cw_array *bars, cw_range window);

/* Cuts the window into `cells`, and merges the stacked bars that start in one cell of one row. One
 * as long as a cell is left alone, unless another starts after it there. So a row keeps two for
 * each cell at most, and those that stay. They come out by row and start. */
void cw_bars_merge(cw_array *bars, cw_range window, int64_t cells);
