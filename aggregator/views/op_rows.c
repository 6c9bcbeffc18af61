#include "aggregator/views/op_rows.h"

#include "aggregator/analysis/grid.h"
#include "aggregator/data/select.h"
#include "aggregator/views/filters.h"

static cw_error *list_ranks(cw_request *request, const cw_op_lister *lister, int64_t band,
                            uint32_t ranks)
{
    /* One rank's rows are in order window by window, however many it has. */
    bool one_rank = (ranks & (ranks - 1)) == 0;
    cw_op_visitor visitor = {.op = lister->hold,
                             .window_done = one_rank ? lister->write_held : NULL,
                             .context = lister->context,
                             .least_ns = lister->least_ns};
    CW_TRY(cw_select_band_ops(&request->data, band, ranks, &request->filter, &visitor));
    return lister->write_held(lister->context);
}

static cw_error *list_band(cw_request *request, cw_summary *summary, void *context)
{
    const cw_op_lister *lister = context;
    int64_t counts[CW_BAND_RANKS] = {0}, band = 0, held = 0;
    uint32_t wanted = 0;
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        if (cw_or(total->longest_ns, 0) >= lister->least_ns)
            wanted |= UINT32_C(1) << total->rank % CW_BAND_RANKS;
        counts[total->rank % CW_BAND_RANKS] += cw_sum(total->count, total->pending);
        band = cw_band_of(total->rank);
    }
    uint32_t ranks = 0;
    for (int i = 0; i < CW_BAND_RANKS; i++) {
        if (!counts[i] || !(wanted >> i & 1))
            continue;
        if (ranks && held + counts[i] > lister->most_held) {
            CW_TRY(list_ranks(request, lister, band, ranks));
            ranks = 0;
            held = 0;
        }
        ranks |= UINT32_C(1) << i;
        held += counts[i];
    }
    return ranks ? list_ranks(request, lister, band, ranks) : NULL;
}

cw_error *cw_list_ops(cw_request *request, const cw_op_lister *lister)
{
    CW_TRY(cw_note_no_ops(request));
    return cw_request_each_band(request, &request->filter, CW_WANT_OPS, list_band, (void *)lister);
}

int cw_compare_listed_ops(const void *left, const void *right)
{
    const cw_op *a = left, *b = right;
    if (a->rank != b->rank)
        return cw_compare(a->rank, b->rank);
    int order = cw_compare(cw_or(a->end_ns, a->start_ns), cw_or(b->end_ns, b->start_ns));
    return order ? order
                 : cw_row_compare(cw_kind_schema(CW_OP), a, b,
                                  offsetof(cw_op, start_ns) / sizeof(int64_t));
}
