#include "agent/importers/sorter.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/support.h"

enum {
    ROWS = 5000,
    LARGE_ROW = 40000, /* More than a run reads at once. */
};

static size_t size_of_row(uint32_t number)
{
    return number % 1000 ? sizeof number + number % 50 : LARGE_ROW;
}

static cw_sorter *filled_sorter(size_t budget_size)
{
    static char row[LARGE_ROW];
    cw_sorter *sorter = cw_sorter_new(budget_size);
    uint64_t seed = 1;
    for (uint32_t number = 0; number < ROWS; number++) {
        memset(row, (char)number, size_of_row(number));
        memcpy(row, &number, sizeof number);
        cw_sort_key key = {(int64_t)random_below(&seed, 300) - 150, number % 2};
        cw_sorter_add(sorter, key, row, size_of_row(number));
    }
    return sorter;
}

TEST(rows_come_whole_and_in_a_stable_order_whatever_the_budget)
{
    const size_t budgets[] = {1000, 100000, 1 << 24};
    for (size_t i = 0; i < CW_COUNT(budgets); i++) {
        cw_sorter *sorter = filled_sorter(budgets[i]);
        int64_t before = INT64_MIN;
        size_t count = 0;
        cw_sort_key key;
        for (cw_bytes row; cw_sorter_next(sorter, &key, &row); count++) {
            uint32_t number;
            memcpy(&number, row.data, sizeof number);
            int64_t place = (key.major * 2 + key.minor) * ROWS + number;
            assert_true(place > before);
            before = place;
            assert_int_equal(row.size, size_of_row(number));
            assert_true(row.size == sizeof number || row.data[row.size - 1] == (char)number);
        }
        assert_int_equal(count, ROWS);
        assert_ok(cw_sorter_close(sorter, NULL));
    }
}

TEST(a_missing_scratch_folder_is_an_error_and_gives_no_rows)
{
    setenv("TMPDIR", "/nonexistent", 1);
    cw_sorter *sorter = filled_sorter(1000);
    cw_sort_key key;
    cw_bytes row;
    assert_false(cw_sorter_next(sorter, &key, &row));
    assert_fails(cw_sorter_close(sorter, NULL), CW_FAILED, "/nonexistent (TMPDIR");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_whole_and_in_a_stable_order_whatever_the_budget),
        cmocka_unit_test(a_missing_scratch_folder_is_an_error_and_gives_no_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
