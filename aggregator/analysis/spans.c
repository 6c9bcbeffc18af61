#include "aggregator/analysis/spans.h"

#include "common/number.h"

void cw_spans_add(cw_array *spans, int64_t start_ns, int64_t end_ns)
{
    if (end_ns <= start_ns)
        return;
    cw_range *last = spans->count ? CW_AT(spans, cw_range, spans->count - 1) : NULL;
    if (last && start_ns >= last->first && start_ns <= last->end)
        last->end = cw_max(last->end, end_ns);
    else
        *CW_PUSH(spans, cw_range) = (cw_range){start_ns, end_ns};
}

static int by_start(const void *a, const void *b)
{
    return cw_compare(((const cw_range *)a)->first, ((const cw_range *)b)->first);
}

void cw_spans_merge(cw_array *spans)
{
    cw_array_sort(spans, sizeof(cw_range), by_start);
    cw_array merged = {0};
    CW_EACH (const cw_range, span, spans)
        cw_spans_add(&merged, span->first, span->end);
    cw_array_free(spans);
    *spans = merged;
}

cw_array cw_spans_without(const cw_array *spans, const cw_array *holes)
{
    cw_array left = {0};
    size_t next = 0;
    CW_EACH (const cw_range, span, spans) {
        int64_t from_ns = span->first;
        for (; next < holes->count; next++) {
            const cw_range *hole = CW_AT(holes, cw_range, next);
            cw_spans_add(&left, from_ns, cw_min(hole->first, span->end));
            from_ns = cw_max(from_ns, hole->end);
            if (hole->end > span->end)
                break; /* It may reach into the next span too. */
        }
        cw_spans_add(&left, from_ns, span->end);
    }
    return left;
}
