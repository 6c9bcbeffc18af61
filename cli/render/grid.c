#include "cli/render/grid.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"
#include "proto/symbols.h"

typedef struct {
    int64_t keys[2]; /* Of the source's line and the destination's. */
    cw_traffic traffic;
} grid_cell;

static void add_known(double *sum, double value)
{
    if (!isnan(value))
        *sum = isnan(*sum) ? value : *sum + value;
}

static void add_amount(cw_amount *sum, const cw_amount *amount)
{
    add_known(&sum->size_mb, amount->size_mb);
    add_known(&sum->time_ms, amount->time_ms);
    add_known(&sum->weighted_bandwidth, amount->weighted_bandwidth);
    add_known(&sum->weight, amount->weight);
}

static void add_traffic(cw_grid *grid, const int64_t keys[2], const cw_traffic *traffic)
{
    bool added;
    cw_traffic *sum = &((grid_cell *)cw_map_insert(&grid->cells, keys, &added))->traffic;
    if (added) {
        *sum = *traffic;
        return;
    }
    add_amount(&sum->own, &traffic->own);
    add_amount(&sum->baseline, &traffic->baseline);
    add_amount(&sum->difference, &traffic->difference);
    if (traffic->transport && (!sum->transport || traffic->transport_mb > sum->transport_mb)) {
        sum->transport = traffic->transport;
        sum->transport_mb = traffic->transport_mb;
    }
    sum->modelled |= traffic->modelled;
}

static cw_grid_line *cover(cw_grid *grid, int64_t key, int64_t lowest_rank, int64_t highest_rank)
{
    bool added;
    cw_grid_line *line = cw_map_insert(&grid->lines, &key, &added);
    line->lowest_rank = added ? lowest_rank : cw_min(line->lowest_rank, lowest_rank);
    line->highest_rank = cw_max(line->highest_rank, highest_rank);
    return line;
}

static int64_t add_end(cw_grid *grid, cw_grid_end end)
{
    int64_t key =
        grid->by_host && end.host ? cw_symbol_of(end.host) : end.rank >> grid->block_shift;
    cw_grid_line *line = cover(grid, key, end.rank, end.rank);
    if (grid->by_host && end.host && !line->host)
        line->host = cw_strdup(end.host);
    return key;
}

static int lowest_rank_first(const void *left, const void *right)
{
    const cw_grid_line *a = left, *b = right;
    return cw_compare(a->lowest_rank, b->lowest_rank);
}

cw_grid cw_grid_new(bool by_host, size_t most_lines)
{
    return (cw_grid){
        .by_host = by_host,
        .most_lines = most_lines,
        .lines = CW_MAP(cw_grid_line, 1),
        .cells = CW_MAP(grid_cell, 2),
    };
}

void cw_grid_add(cw_grid *grid, cw_grid_end src, cw_grid_end dst, const cw_traffic *traffic)
{
    if (grid->overflowed)
        return;
    int64_t keys[2];
    keys[0] = add_end(grid, src);
    keys[1] = add_end(grid, dst);
    add_traffic(grid, keys, traffic);
    while (grid->lines.items.count > grid->most_lines) {
        grid->overflowed = grid->by_host;
        (grid->by_host ? cw_grid_free : cw_grid_coarsen)(grid);
    }
}

void cw_grid_coarsen(cw_grid *grid)
{
    cw_grid coarse = cw_grid_new(false, grid->most_lines);
    coarse.block_shift = grid->block_shift + 1;
    CW_EACH (cw_grid_line, line, &grid->lines.items)
        cover(&coarse, line->key / 2, line->lowest_rank, line->highest_rank);
    CW_EACH (grid_cell, cell, &grid->cells.items)
        add_traffic(&coarse, (int64_t[]){cell->keys[0] / 2, cell->keys[1] / 2}, &cell->traffic);
    cw_grid_free(grid);
    *grid = coarse;
}

void cw_grid_sort(cw_grid *grid)
{
    cw_array_sort(&grid->lines.items, sizeof(cw_grid_line), lowest_rank_first);
    cw_map_reindex(&grid->lines);
}

const cw_traffic *cw_grid_at(const cw_grid *grid, size_t src, size_t dst)
{
    const cw_grid_line *lines = grid->lines.items.items;
    const grid_cell *cell = cw_map_find(&grid->cells, (int64_t[]){lines[src].key, lines[dst].key});
    return cell ? &cell->traffic : NULL;
}

void cw_grid_free(cw_grid *grid)
{
    CW_EACH (cw_grid_line, line, &grid->lines.items)
        free(line->host);
    cw_map_free(&grid->lines);
    cw_map_free(&grid->cells);
}
