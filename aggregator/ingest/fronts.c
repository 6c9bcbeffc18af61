#include "aggregator/ingest/fronts.h"

#include "common/number.h"

/* Ranks' slices are not cut at the same moments, and a call is recorded only when it ends. */
enum {
    MARGIN_SLICES = 2
};

typedef struct {
    int64_t source;
    int64_t slice, heard_ns;
} front;

void cw_fronts_init(cw_fronts *fronts)
{
    *fronts = (cw_fronts){CW_MAP(front, 1), CW_NULL};
}

void cw_fronts_free(cw_fronts *fronts)
{
    cw_map_free(&fronts->of_source);
}

void cw_fronts_note(cw_fronts *fronts, int64_t source, int64_t slice, int64_t now_ns)
{
    *(front *)cw_map_insert(&fronts->of_source, &source, NULL) = (front){source, slice, now_ns};
}

void cw_fronts_update(cw_fronts *fronts, int64_t since_ns)
{
    int64_t hindmost = CW_NULL;
    CW_EACH (const front, each, &fronts->of_source.items) {
        if (each->heard_ns >= since_ns)
            hindmost = cw_min(hindmost, each->slice);
    }
    fronts->passed = cw_minus(hindmost, MARGIN_SLICES);
}
