#include "aggregator/data/band_steps.h"

#include "aggregator/analysis/grid.h"
#include "tests/support.h"

enum {
    BAND = 2,
    FIRST = BAND * CW_BAND_RANKS,
    STEPS = 1000, /* Enough to be worth a thread. */
    ABSENT = FIRST + 7,
};

/* It asserts nothing, as it is used by another thread. */
typedef struct {
    int64_t failing_rank;
    size_t wrong_rows;
    cw_array ranks; /* int64_t */
} witness;

static void add_row(cw_array *rows, int64_t rank, int64_t step, int64_t bytes)
{
    cw_activity *row = CW_PUSH(rows, cw_activity);
    cw_row_clear(&cw_activity_schema, row);
    row->rank = rank;
    row->step = step;
    row->bytes = bytes;
}

static int64_t bytes_of(int64_t rank, int64_t step)
{
    return rank * step * step;
}

static cw_error *look(void *context, cw_array *rows)
{
    witness *w = context;
    const cw_activity *all = rows->items;
    *CW_PUSH(&w->ranks, int64_t) = all->rank;
    w->wrong_rows += rows->count != STEPS;
    for (int64_t step = 0; step < (int64_t)rows->count; step++)
        w->wrong_rows += all[step].step != step ||
                         all[step].bytes != bytes_of(all->rank, step) + (step == STEPS - 1);
    return all->rank == w->failing_rank ? cw_error_new(CW_FAILED, "enough") : NULL;
}

/* Each rank's last step has one byte more in raw events. */
static cw_error *visit_band(witness *w)
{
    cw_band_steps band = {.band = BAND, .filter = &cw_everything, .visit = look, .context = w};
    cw_array rows = {0}, vector = {0};
    for (int64_t rank = FIRST + CW_BAND_RANKS - 1; rank >= FIRST; rank--) {
        if (rank == ABSENT)
            continue;
        for (int64_t step = 0; step < STEPS; step++)
            add_row(&rows, rank, step, bytes_of(rank, step));
        add_row(&band.from_raw, rank, STEPS - 1, 1);
    }
    cw_step_vector_encode(&rows, &vector);
    assert_ok(cw_step_vectors_add(&band.vectors, vector.items, vector.count));
    cw_array_free(&rows);
    cw_array_free(&vector);
    cw_band_steps_visit(&band, true);
    assert_true(band.has_thread);
    return cw_band_steps_finish(&band, NULL);
}

static void assert_ranks_up_to(witness *w, int64_t last)
{
    assert_int_equal(w->wrong_rows, 0);
    assert_int_equal(w->ranks.count, last - FIRST);
    for (int64_t i = 0; i < last - FIRST; i++)
        assert_int_equal(*CW_AT(&w->ranks, int64_t, i), FIRST + i + (FIRST + i >= ABSENT));
    cw_array_free(&w->ranks);
}

TEST(two_threads_give_each_rank_once_whole_and_in_order)
{
    witness w = {.failing_rank = CW_NULL};
    assert_ok(visit_band(&w));
    assert_ranks_up_to(&w, FIRST + CW_BAND_RANKS - 1);
}

TEST(no_rank_is_visited_after_one_has_failed)
{
    witness w = {.failing_rank = FIRST + 20};
    assert_fails(visit_band(&w), CW_FAILED, "enough");
    assert_ranks_up_to(&w, w.failing_rank);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_threads_give_each_rank_once_whole_and_in_order),
        cmocka_unit_test(no_rank_is_visited_after_one_has_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
