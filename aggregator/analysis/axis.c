#include "aggregator/analysis/axis.h"

typedef struct {
    cw_symbol host;
    int32_t unit;
} host_unit;

/* Numbers the ranks, or their hosts, in `line_of`, and returns how many there are. */
static int64_t number_units(cw_axis *axis, const cw_array *ranks, bool by_host)
{
    cw_map hosts = CW_MAP(host_unit, 1);
    int32_t count = 0;
    CW_EACH (const cw_hosted_rank, each, ranks) {
        while ((int64_t)axis->line_of.count < each->rank)
            *CW_PUSH(&axis->line_of, int32_t) = -1;
        bool is_new = true;
        host_unit alone, *known = by_host && each->host != CW_NULL
                                      ? cw_map_insert(&hosts, &each->host, &is_new)
                                      : &alone;
        if (is_new)
            known->unit = count++;
        *CW_PUSH(&axis->line_of, int32_t) = known->unit;
    }
    cw_map_free(&hosts);
    return count;
}

static void add_rank(cw_line *line, const cw_hosted_rank *each, bool is_latest_unit)
{
    cw_range *last =
        line->ranks.count ? CW_AT(&line->ranks, cw_range, line->ranks.count - 1) : NULL;
    if (last && last->end == each->rank)
        last->end++;
    else
        *CW_PUSH(&line->ranks, cw_range) = (cw_range){each->rank, each->rank + 1};
    if (each->host == CW_NULL || line->first_host == CW_NULL)
        line->first_host = line->last_host = CW_NULL;
    else if (is_latest_unit && each->host != line->first_host)
        line->last_host = each->host;
}

void cw_axis_init(cw_axis *axis, const cw_array *ranks, bool by_host, int64_t most)
{
    *axis = (cw_axis){0};
    int64_t units = number_units(axis, ranks, by_host);
    /* Hosts and groups come in powers of two, and so such runs do not cut across them. */
    int32_t run = 1, latest_unit = 0;
    while (units > run * most)
        run *= 2;
    CW_EACH (const cw_hosted_rank, each, ranks) {
        int32_t *place = CW_AT(&axis->line_of, int32_t, each->rank), unit = *place;
        *place = unit / run;
        if ((size_t)*place == axis->lines.count)
            *CW_PUSH(&axis->lines, cw_line) = (cw_line){{0}, each->host, each->host};
        latest_unit = unit > latest_unit ? unit : latest_unit;
        add_rank(CW_AT(&axis->lines, cw_line, *place), each, unit == latest_unit);
    }
}

void cw_axis_free(cw_axis *axis)
{
    CW_EACH (cw_line, line, &axis->lines)
        cw_array_free(&line->ranks);
    cw_array_free(&axis->lines);
    cw_array_free(&axis->line_of);
}
