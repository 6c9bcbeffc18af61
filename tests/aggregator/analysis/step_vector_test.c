#include "aggregator/analysis/step_vector.h"

#include <stdlib.h>

#include "tests/support.h"

enum {
    FIELDS = sizeof(cw_activity) / sizeof(int64_t),
    FIRST_RANK = 64,
};

static cw_activity *add_row(cw_array *rows, int64_t rank, int64_t step)
{
    cw_activity *row = CW_PUSH(rows, cw_activity);
    cw_row_clear(&cw_activity_schema, row);
    row->rank = rank;
    row->step = step;
    return row;
}

static void store(const cw_array *rows, cw_step_vectors *vectors)
{
    cw_array bytes = {0};
    cw_step_vector_encode(rows, &bytes);
    assert_null(cw_step_vectors_add(vectors, bytes.items, bytes.count));
    cw_array_free(&bytes);
}

static void any_values_come_back(void **state)
{
    (void)state;
    static const int64_t values[] = {CW_NULL, CW_NULL + 1, -1, 0, 1, 1000000007, INT64_MAX};
    unsigned seed = 1;
    cw_array rows = {0}, read = {0};
    for (int64_t i = 0; i < 600; i++) {
        int64_t *row = (int64_t *)add_row(&rows, FIRST_RANK + i / 200 * 15, i % 200 * 3 - 7);
        for (size_t f = cw_activity_schema.key_count; f < FIELDS; f++)
            row[f] = values[rand_r(&seed) % (int)(sizeof values / sizeof *values)];
    }
    cw_step_vectors vectors = {0};
    store(&rows, &vectors);
    for (int64_t rank = FIRST_RANK; rank < FIRST_RANK + 32; rank++)
        assert_null(cw_step_vectors_read(&vectors, rank, &cw_everything, &read));
    assert_int_equal(read.count, rows.count);
    assert_memory_equal(read.items, rows.items, rows.count * sizeof(cw_activity));
    cw_step_vectors_free(&vectors);
    cw_array_free(&rows);
    cw_array_free(&read);
}

static void a_step_in_several_windows_is_one_row(void **state)
{
    (void)state;
    static const int64_t windows[][3] = {{1, 2, 3}, {2, 3, 4}, {9, 0, 1}};
    cw_step_vectors vectors = {0};
    cw_array rows = {0};
    for (size_t w = 0; w < 3; w++, rows.count = 0) {
        for (size_t i = 0; i < 3; i++)
            add_row(&rows, FIRST_RANK, windows[w][i])->ops = 10 + (int64_t)w;
        store(&rows, &vectors);
    }
    cw_filter filter = cw_everything;
    filter.first_step = 0;
    filter.last_step = 4;
    assert_null(cw_step_vectors_read(&vectors, FIRST_RANK, &filter, &rows));
    cw_fold_steps(&rows);
    static const int64_t ops[] = {12, 10 + 12, 10 + 11, 10 + 11, 11};
    assert_int_equal(rows.count, 5);
    for (size_t i = 0; i < rows.count; i++) {
        assert_int_equal(CW_AT(&rows, cw_activity, i)->step, i);
        assert_int_equal(CW_AT(&rows, cw_activity, i)->ops, ops[i]);
    }
    cw_step_vectors_free(&vectors);
    cw_array_free(&rows);
}

static void a_vector_that_is_cut_short_is_refused(void **state)
{
    (void)state;
    cw_array rows = {0}, bytes = {0};
    for (int64_t i = 0; i < 6; i++)
        add_row(&rows, FIRST_RANK + i / 3, i % 3)->wait_ns = i * i * 1000;
    cw_step_vector_encode(&rows, &bytes);
    for (size_t size = 1; size < bytes.count; size++) {
        cw_step_vectors vectors = {0};
        cw_error *error = cw_step_vectors_add(&vectors, bytes.items, size);
        assert_non_null(error);
        cw_error_free(error);
        cw_step_vectors_free(&vectors);
    }
    cw_array_free(&rows);
    cw_array_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_values_come_back),
        cmocka_unit_test(a_step_in_several_windows_is_one_row),
        cmocka_unit_test(a_vector_that_is_cut_short_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
