#include "aggregator/analysis/sparseness.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_LEAPT = 2 * CW_SPAN_SLICES, /* Slices. */
    FEWEST_JUDGED = 1000,            /* Operations. */
    SPARSE_OPS = 64, /* Of a rank in a slice. With so many, its totals take a byte for each. */
};

typedef struct {
    int64_t rank;
    int64_t first_ns, last_ns;
    int64_t noted_ns;  /* The start that came last, */
    int64_t walked_ns; /* and the way from each to the next, where none counts for over a span. */
} stretch;

void cw_sparseness_init(cw_sparseness *sparseness, const cw_catalog *catalog, int64_t last_slice)
{
    *sparseness = (cw_sparseness){CW_NULL, .stretches = CW_MAP(stretch, 1)};
    if (last_slice == CW_NULL)
        return;
    sparseness->decided_to = cw_last_of_span(last_slice);
    sparseness->is_sparse = sparseness->is_wide =
        cw_ranges_contain(&catalog->wide.items, last_slice);
}

void cw_sparseness_free(cw_sparseness *sparseness)
{
    cw_map_free(&sparseness->stretches);
}

void cw_sparseness_note(cw_sparseness *sparseness, const cw_array *ops)
{
    stretch *own = NULL;
    CW_EACH (const cw_op, op, ops) {
        if (!own || own->rank != op->rank) {
            bool added;
            own = cw_map_insert(&sparseness->stretches, &op->rank, &added);
            if (added)
                own->first_ns = own->last_ns = own->noted_ns = CW_NULL;
        }
        int64_t way_ns = llabs(cw_or(cw_minus(op->start_ns, own->noted_ns), 0));
        own->walked_ns = cw_sum(own->walked_ns, cw_min(way_ns, CW_SPAN_SLICES * CW_SLICE_NS));
        own->noted_ns = op->start_ns;
        own->first_ns = cw_min(own->first_ns, op->start_ns);
        own->last_ns = cw_max(own->last_ns, op->start_ns);
    }
    sparseness->ops += (int64_t)ops->count;
}

/* One wrong time inflates the first measure, and disorder the second. */
static int64_t time_taken(const stretch *own)
{
    return cw_min(cw_minus(own->last_ns, own->first_ns), own->walked_ns);
}

/* A running job's start or a pause makes it look sparse once, so it must do so twice. */
static void judge(cw_sparseness *sparseness, bool is_live)
{
    double slices = 0, ranks = (double)sparseness->stretches.items.count;
    CW_EACH (const stretch, own, &sparseness->stretches.items)
        slices += (double)time_taken(own) / CW_SLICE_NS;
    double least_slices = ranks * CW_SPAN_SLICES / 2;
    bool is_sparse = (double)sparseness->ops < fmax(slices, least_slices) * SPARSE_OPS;
    if (is_sparse && (sparseness->ops < FEWEST_JUDGED || slices < least_slices))
        return;
    sparseness->is_wide = is_sparse && (sparseness->is_sparse || !is_live);
    sparseness->is_sparse = is_sparse;
    sparseness->ops = 0;
    cw_map_clear(&sparseness->stretches);
}

void cw_sparseness_decide(cw_sparseness *sparseness, cw_catalog *catalog, int64_t slice,
                          bool is_live)
{
    if (sparseness->ops)
        judge(sparseness, is_live);
    cw_range spans = {cw_max(sparseness->decided_to + 1, INT32_MIN), cw_last_of_span(slice) + 1};
    /* One wrong time far ahead must not bind a running job's future. */
    if (is_live)
        spans.first = cw_max(spans.first, spans.end - MOST_LEAPT);
    if (sparseness->is_wide)
        cw_catalog_widen(catalog, spans);
    sparseness->decided_to = spans.end - 1;
}
