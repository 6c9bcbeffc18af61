#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/memory.h"
#include "storage/store.h"
#include "tests/support.h"

static cw_error *collect_slice(void *slices, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    *CW_PUSH(slices, int64_t) = key->part[2];
    return NULL;
}

static void assert_slices(cw_array *slices, const int64_t *expected, size_t count)
{
    assert_int_equal(slices->count, count);
    assert_memory_equal(slices->items, expected, count * sizeof *expected);
    cw_array_free(slices);
}

TEST(keys_sort_as_numbers_and_snapshots_stand_still)
{
    char *folder = scratch_folder();
    cw_store *store;
    assert_ok(cw_store_open(folder, &store));
    cw_write *write = cw_write_new(store);
    const int64_t sorted[] = {INT64_MIN, -300, -1, 0, 255, 256, INT64_MAX};
    for (size_t i = CW_COUNT(sorted); i > 0; i--) {
        for (int64_t band = 0; band < 3; band++)
            cw_write_put(write, CW_KEY(CW_KEY_CARRY, 1, band, sorted[i - 1]), NULL);
    }
    assert_ok(cw_write_commit(write, true));
    cw_reader *snapshot = cw_reader_snapshot(store), *live = cw_reader_live(store);
    cw_write_delete(write, CW_KEY(CW_KEY_CARRY, 1, 1, 255));
    assert_ok(cw_write_commit(write, false));

    cw_key band = CW_KEY(CW_KEY_CARRY, 1, 1);
    cw_array seen = {0};
    assert_ok(cw_scan(snapshot, cw_keys_under(band, 2), collect_slice, &seen));
    assert_slices(&seen, sorted, CW_COUNT(sorted));
    assert_ok(cw_scan(live, cw_keys_between(band, 2, -1, 256), collect_slice, &seen));
    assert_slices(&seen, (int64_t[]){-1, 0, 256}, 3);
    assert_ok(cw_read_first(live, cw_keys_between(band, 2, -299, 300), collect_slice, &seen));
    assert_ok(cw_read_last(live, cw_keys_between(band, 2, -299, 255), collect_slice, &seen));
    assert_ok(cw_read_last(live, cw_keys_between(band, 2, 1, 255), collect_slice, &seen));
    assert_ok(cw_read_last(live, cw_keys_under(band, 2), collect_slice, &seen));
    assert_slices(&seen, (int64_t[]){-1, 0, INT64_MAX}, 3);

    cw_reader_free(snapshot);
    cw_reader_free(live);
    cw_write_free(write);
    cw_store_close(store);
    free(folder);
}

static cw_error *put_slice(cw_write *write, int64_t slice)
{
    cw_write_put(write, CW_KEY(CW_KEY_CARRY, 1, 1, slice), NULL);
    return cw_write_commit(write, true);
}

TEST(after_a_failed_write_it_is_read_until_it_is_opened_again)
{
    char *folder = scratch_folder();
    cw_store *store;
    assert_ok(cw_store_open(folder, &store));
    cw_write *write = cw_write_new(store);
    cw_reader *live = cw_reader_live(store);
    assert_ok(put_slice(write, 1));

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, usual.rlim_max});
    cw_error *failed = put_slice(write, 2), *failed_again = cw_store_reopen(store, true);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(failed, CW_FAILED, "File too large");
    assert_fails(failed_again, CW_FAILED, "File too large");
    assert_fails(cw_store_failure(store), CW_FAILED, "File too large");
    cw_key_range all = cw_keys_under(CW_KEY(CW_KEY_CARRY, 1), 1);
    cw_array seen = {0};
    assert_ok(cw_scan(live, all, collect_slice, &seen));
    assert_slices(&seen, (int64_t[]){1}, 1);

    assert_ok(cw_store_reopen(store, true));
    assert_fails(put_slice(write, 3), CW_UNAVAILABLE, "opened again");
    assert_ok(put_slice(write, 4));
    assert_ok(cw_scan(live, all, collect_slice, &seen));
    assert_slices(&seen, (int64_t[]){1, 4}, 2);
    cw_reader_free(live);
    cw_write_free(write);
    cw_store_close(store);
    free(folder);
}

TEST(a_store_has_one_owner_at_a_time)
{
    char *folder = scratch_folder();
    cw_store *first, *second;
    assert_ok(cw_store_open(folder, &first));
    assert_fails(cw_store_open(folder, &second), CW_UNAVAILABLE, folder);
    cw_store_close(first);
    assert_ok(cw_store_open(folder, &second));
    cw_store_close(second);
    free(folder);
}

TEST(a_newer_format_is_refused_untouched)
{
    char *folder = scratch_folder();
    char *format = cw_format("%s/FORMAT", folder), *database = cw_format("%s/db", folder);
    FILE *file = fopen(format, "w");
    fputs("commwatch store 2\n", file);
    fclose(file);
    cw_store *store;
    assert_fails(cw_store_open(folder, &store), CW_FAILED, "has format 2");
    assert_int_equal(access(database, F_OK), -1);
    free(folder);
    free(format);
    free(database);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_sort_as_numbers_and_snapshots_stand_still),
        cmocka_unit_test(after_a_failed_write_it_is_read_until_it_is_opened_again),
        cmocka_unit_test(a_store_has_one_owner_at_a_time),
        cmocka_unit_test(a_newer_format_is_refused_untouched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
