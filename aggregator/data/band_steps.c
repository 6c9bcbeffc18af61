#include "aggregator/data/band_steps.h"

#include "aggregator/analysis/overlap.h"
#include "common/thread.h"

enum {
    WORTH_A_THREAD = 256 << 10 /* Bytes of vectors, which take half a millisecond. */
};

static void *visit_ranks(void *argument)
{
    cw_band_steps *b = argument;
    cw_array rows = {0};
    cw_sort_activities(&b->from_raw);
    const cw_activity *raw = b->from_raw.items;
    size_t next = 0;
    for (int64_t place = 0; place < CW_BAND_RANKS && !b->error; place++) {
        int64_t rank = b->band * CW_BAND_RANKS + place;
        rows.count = 0;
        if (cw_passes(b->filter->rank, rank))
            b->error = cw_step_vectors_read(&b->vectors, rank, b->filter, &rows);
        for (; next < b->from_raw.count && raw[next].rank == rank; next++)
            *CW_PUSH(&rows, cw_activity) = raw[next];
        cw_fold_steps(&rows);
        if (!b->error && rows.count)
            b->error = b->visit(b->context, &rows);
    }
    cw_array_free(&rows);
    return NULL;
}

void cw_band_steps_visit(cw_band_steps *band, bool may_go_aside)
{
    band->has_thread = may_go_aside && band->vectors.bytes.count >= WORTH_A_THREAD;
    if (band->has_thread)
        band->thread = cw_thread_start("steps", visit_ranks, band);
    else
        visit_ranks(band);
}

cw_error *cw_band_steps_finish(cw_band_steps *band, cw_error *error)
{
    if (band->has_thread)
        pthread_join(band->thread, NULL);
    if (error)
        cw_error_free(band->error);
    else
        error = band->error;
    cw_step_vectors_free(&band->vectors);
    cw_array_free(&band->from_raw);
    *band = (cw_band_steps){0};
    return error;
}
