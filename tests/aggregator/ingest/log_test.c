#include "aggregator/ingest/log.h"

#include <stdlib.h>

#include "tests/support.h"

enum {
    ENTRIES = 3
};

typedef struct {
    cw_write *write;
    int reads_left;
} worker;

static cw_error *file_all_when_due(void *context)
{
    worker *w = context;
    if (w->reads_left-- == 0)
        cw_log_retire(&(cw_log_cursor){0}, &(cw_log_cursor){.entry = ENTRIES}, w->write);
    return cw_write_commit(w->write, false);
}

/* A writer that went on from an earlier end would put entries where the worker never looks. */
TEST(the_end_is_found_whenever_the_worker_files_the_entries)
{
    char *folder = scratch_folder();
    cw_store *store;
    assert_ok(cw_store_open(folder, &store));
    cw_reader *live = cw_reader_live(store);
    worker w = {cw_write_new(store), -1};
    cw_reader_set_check(live, file_all_when_due, &w);
    for (int reads = 0; w.reads_left < 0; reads++) {
        cw_write_delete(w.write, CW_KEY(CW_KEY_CURSOR, 0));
        for (int64_t entry = 0; entry < ENTRIES; entry++)
            cw_write_put(w.write, CW_KEY(CW_KEY_LOG, entry), NULL);
        assert_ok(cw_write_commit(w.write, false));
        w.reads_left = reads;
        int64_t end;
        assert_ok(cw_log_extent(live, &(cw_log_cursor){0}, &end));
        assert_int_equal(end, ENTRIES);
    }
    cw_write_free(w.write);
    cw_reader_free(live);
    cw_store_close(store);
    free(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_end_is_found_whenever_the_worker_files_the_entries)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
