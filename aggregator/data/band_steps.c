#include "aggregator/data/band_steps.h"

#include "aggregator/analysis/overlap.h"
#include "common/thread.h"

enum {
    WORTH_A_THREAD = 64 << 10 /* Bytes of vectors, which take twice as long as starting one. */
};

/* `*next_raw` only moves forward, as the ranks of one thread do. */
static cw_error *read_rank(const cw_band_steps *b, int64_t rank, size_t *next_raw, cw_array *rows)
{
    rows->count = 0;
    if (cw_passes(b->filter->rank, rank))
        CW_TRY(cw_step_vectors_read(&b->vectors, rank, b->filter, rows));
    const cw_activity *raw = b->from_raw.items;
    for (; *next_raw < b->from_raw.count && raw[*next_raw].rank <= rank; ++*next_raw) {
        if (raw[*next_raw].rank == rank)
            *CW_PUSH(rows, cw_activity) = raw[*next_raw];
    }
    cw_fold_steps(rows);
    return NULL;
}

/* Takes over `error`. Sums of reals depend on their order, so each rank waits for the one before.
 */
static void visit_in_turn(cw_band_steps *b, int64_t place, cw_array *rows, cw_error *error)
{
    pthread_mutex_lock(&b->mutex);
    while (b->visited != place)
        pthread_cond_wait(&b->has_visited, &b->mutex);
    if (b->error)
        cw_error_free(error);
    else
        b->error = error || !rows->count ? error : b->visit(b->context, rows);
    b->visited++;
    pthread_cond_signal(&b->has_visited);
    pthread_mutex_unlock(&b->mutex);
}

/* Takes ranks until none is left. Two threads may do so at once. */
static void *visit_ranks(void *argument)
{
    cw_band_steps *b = argument;
    cw_array rows = {0};
    size_t next_raw = 0;
    for (int64_t place; (place = b->taken++) < CW_BAND_RANKS;)
        visit_in_turn(b, place, &rows,
                      read_rank(b, b->band * CW_BAND_RANKS + place, &next_raw, &rows));
    cw_array_free(&rows);
    return NULL;
}

void cw_band_steps_visit(cw_band_steps *band, bool may_go_aside)
{
    cw_sort_activities(&band->from_raw);
    band->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    band->has_visited = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    band->has_thread = may_go_aside && band->vectors.bytes.count >= WORTH_A_THREAD;
    if (band->has_thread)
        band->thread = cw_thread_start("steps", visit_ranks, band);
    else
        visit_ranks(band);
}

cw_error *cw_band_steps_finish(cw_band_steps *band, cw_error *error)
{
    if (band->has_thread) {
        visit_ranks(band);
        pthread_join(band->thread, NULL);
    }
    if (error)
        cw_error_free(band->error);
    else
        error = band->error;
    cw_step_vectors_free(&band->vectors);
    cw_array_free(&band->from_raw);
    *band = (cw_band_steps){0};
    return error;
}
