#include "cli/render/lane_cells.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "common/memory.h"

enum {
    WIDE_OP = 2, /* Columns. */
    NUMBER_MARGIN = 2,
};

static int by_rank_and_start(const void *left, const void *right)
{
    const cw_lane_op *a = left, *b = right;
    return a->rank != b->rank ? cw_compare(a->rank, b->rank)
                              : (a->start > b->start) - (a->start < b->start);
}

cw_array cw_sort_into_lanes(cw_array *ops)
{
    cw_array_sort(ops, sizeof(cw_lane_op), by_rank_and_start);
    cw_array lanes = {0};
    cw_lane *lane = NULL;
    double covered = 0;
    CW_EACH (const cw_lane_op, op, ops) {
        if (!lane || lane->rank != op->rank) {
            lane = CW_PUSH(&lanes, cw_lane);
            *lane = (cw_lane){op->rank, op, 0, 0};
            covered = 0;
        }
        lane->count++;
        if (op->end > covered) {
            lane->busy += op->end - fmax(covered, op->start);
            covered = op->end;
        }
    }
    return lanes;
}

size_t cw_lane_column(double time, size_t columns, double span)
{
    return (size_t)fmin(fmax(floor(time / span), 0), (double)columns - 1);
}

/* How much of the column lies between the two times. */
static double share_of(size_t column, double start, double end, double span)
{
    return fmax(0, fmin(end / span, (double)column + 1) - fmax(start / span, (double)column));
}

static void add_lane(cw_lane_cell *cells, const cw_lane *lane, size_t columns, double span)
{
    const double rounding = 1e-9;
    double covered = 0;
    for (const cw_lane_op *op = lane->ops; op < lane->ops + lane->count; op++) {
        if (op->kind == CW_LANE_KINDS)
            continue;
        size_t first = cw_lane_column(op->start + span * rounding, columns, span);
        if (isnan(op->end)) {
            for (size_t i = first; i < columns; i++)
                cells[i].pending = true;
            continue;
        }
        cells[first].by_kind[op->kind] += DBL_MIN; /* However short it is, it shows. */
        size_t last = cw_lane_column(op->end - span * rounding, columns, span);
        for (size_t i = first; i <= last; i++) {
            cells[i].by_kind[op->kind] += share_of(i, op->start, op->end, span);
            cells[i].busy += share_of(i, fmax(op->start, covered), op->end, span);
        }
        covered = fmax(covered, op->end);
    }
}

cw_lane_cell *cw_lane_cells(const cw_lane *lanes, size_t count, size_t columns, double span)
{
    cw_lane_cell *cells = cw_alloc(columns * sizeof *cells);
    for (size_t i = 0; i < count; i++)
        add_lane(cells, &lanes[i], columns, span);
    for (size_t i = 0; i < columns; i++)
        cells[i].busy /= (double)count;
    return cells;
}

size_t cw_lane_cell_kind(const cw_lane_cell *cell)
{
    size_t most = 0;
    for (size_t kind = 1; kind < CW_LANE_KINDS; kind++)
        most = cell->by_kind[kind] > cell->by_kind[most] ? kind : most;
    return cell->by_kind[most] > 0 ? most : CW_LANE_KINDS;
}

static bool is_plain_run(const cw_lane_cell *cells, size_t count, size_t kind)
{
    for (size_t i = 0; i < count; i++) {
        if (cells[i].mark || cells[i].busy < CW_FULL_CELL || cw_lane_cell_kind(&cells[i]) != kind)
            return false;
    }
    return true;
}

static void write_number(const cw_lane_op *op, cw_lane_cell *cells, size_t width)
{
    char digits[24];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%.0f", op->seq);
    if (isnan(op->seq) || length >= sizeof digits || length + 2 * NUMBER_MARGIN > width)
        return;
    cells += (width - length) / 2;
    if (!is_plain_run(cells - 1, length + 2, op->kind))
        return;
    for (size_t i = 0; i < length; i++)
        cells[i].mark = digits[i];
}

static size_t nearest_edge(double place, size_t least, size_t most)
{
    return (size_t)fmin(fmax(round(place), (double)least), (double)most);
}

void cw_lane_mark_ops(const cw_lane *lane, cw_lane_cell *cells, size_t columns, double span)
{
    for (const cw_lane_op *op = lane->ops; op < lane->ops + lane->count; op++) {
        if (op->kind == CW_LANE_KINDS || isnan(op->end))
            continue;
        size_t first = nearest_edge(op->start / span, 0, columns);
        size_t width = nearest_edge(op->end / span, first, columns) - first;
        if (width >= WIDE_OP && first && is_plain_run(cells + first - 1, 2, op->kind))
            cells[first].mark = '|';
        write_number(op, cells + first, width);
    }
}
