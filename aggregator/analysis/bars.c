#include "aggregator/analysis/bars.h"

static int by_start(const void *left, const void *right)
{
    const cw_bar *a = left, *b = right;
    const int orders[] = {cw_compare(a->start_ns, b->start_ns), cw_compare(b->end_ns, a->end_ns),
                          cw_compare((int64_t)a->item, (int64_t)b->item)};
    return cw_first_order(orders, sizeof orders / sizeof *orders);
}

static int by_row(const void *left, const void *right)
{
    const cw_bar *a = left, *b = right;
    return a->row != b->row ? a->row - b->row : by_start(a, b);
}

static int row_for(const int64_t *busy_until_ns, int rows, int64_t start_ns)
{
    int soonest = 0;
    for (int row = 0; row < rows; row++) {
        if (busy_until_ns[row] <= start_ns)
            return row;
        if (busy_until_ns[row] < busy_until_ns[soonest])
            soonest = row;
    }
    return soonest;
}

int cw_bars_stack(cw_array *bars, int most_rows)
{
    int64_t busy_until_ns[CW_MOST_BAR_ROWS];
    for (int row = 0; row < CW_MOST_BAR_ROWS; row++)
        busy_until_ns[row] = CW_NULL;
    int rows = (int)cw_min(most_rows, CW_MOST_BAR_ROWS), used = 0;
    cw_array_sort(bars, sizeof(cw_bar), by_start);
    CW_EACH (cw_bar, bar, bars) {
        bar->row = row_for(busy_until_ns, rows, bar->start_ns);
        bar->count = 1;
        bar->busy_ns = cw_minus(bar->end_ns, bar->start_ns);
        busy_until_ns[bar->row] = cw_max(busy_until_ns[bar->row], bar->end_ns);
        used = (int)cw_max(used, bar->row + 1);
    }
    return used;
}

void cw_bars_clip(cw_array *bars, cw_range window)
{
    size_t kept = 0;
    CW_EACH (const cw_bar, bar, bars) {
        if (cw_window_shows(window, bar->start_ns, bar->end_ns))
            *CW_AT(bars, cw_bar, kept++) = *bar;
    }
    bars->count = kept;
}

typedef struct {
    int64_t first_ns, cell_ns;
} grid;

static int64_t cell_of(const grid *g, const cw_bar *bar)
{
    return cw_max(cw_minus(bar->start_ns, g->first_ns), 0) / g->cell_ns;
}

static bool share_cell(const grid *g, const cw_bar *a, const cw_bar *b)
{
    return a->row == b->row && cell_of(g, a) == cell_of(g, b);
}

void cw_bars_merge(cw_array *bars, cw_range window, int64_t cells)
{
    grid g = {window.first, cw_sum(cw_minus(window.end, window.first) / cells, 1)};
    cw_array_sort(bars, sizeof(cw_bar), by_row);
    cw_bar *all = bars->items, *open = NULL;
    int64_t longest_ns = 0;
    size_t kept = 0;
    for (size_t i = 0; i < bars->count; i++) {
        cw_bar bar = all[i];
        bool ends_cell = i + 1 == bars->count || !share_cell(&g, &bar, &all[i + 1]);
        if (bar.stays || (ends_cell && bar.busy_ns >= g.cell_ns)) {
            all[kept++] = bar;
        } else if (!open || !share_cell(&g, open, &bar)) {
            open = &all[kept++];
            *open = bar;
            longest_ns = bar.busy_ns;
        } else {
            open->item = bar.busy_ns > longest_ns ? bar.item : open->item;
            longest_ns = cw_max(longest_ns, bar.busy_ns);
            open->end_ns = cw_max(open->end_ns, bar.end_ns);
            open->busy_ns = cw_sum(open->busy_ns, bar.busy_ns);
            open->count++;
        }
    }
    bars->count = kept;
}
