#include "aggregator/analysis/grid.h"

#include "common/map.h"
#include "proto/model.h"

enum {
    FEWEST_JUDGED = 1000, /* Operations. */
    SPARSE_OPS = 64,      /* Of a rank in a slice. With so many, its totals take a byte for each. */
};

typedef struct {
    int64_t rank;
    int64_t first_ns, last_ns;
} span;

int64_t cw_slice_bits_for(const cw_array *ops)
{
    if (ops->count < FEWEST_JUDGED)
        return CW_SLICE_BITS;
    cw_map spans = CW_MAP(span, 1);
    CW_EACH (const cw_op, op, ops) {
        bool added;
        span *own = cw_map_insert(&spans, &op->rank, &added);
        own->first_ns = added ? op->start_ns : cw_min(own->first_ns, op->start_ns);
        own->last_ns = added ? op->start_ns : cw_max(own->last_ns, op->start_ns);
    }
    int64_t slices = 0, ranks = (int64_t)spans.items.count;
    CW_EACH (const span, own, &spans.items)
        slices += cw_minus(own->last_ns, own->first_ns) >> CW_SLICE_BITS;
    cw_map_free(&spans);
    bool is_long = slices >= ranks << (CW_WIDE_SLICE_BITS - CW_SLICE_BITS);
    return is_long && (int64_t)ops->count < slices * SPARSE_OPS ? CW_WIDE_SLICE_BITS
                                                                : CW_SLICE_BITS;
}
