/* The ways in which reading passes over parts of the store. None may pass over too much. */
#include <stdlib.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/data/chunks.h"
#include "aggregator/data/rollups.h"
#include "tests/support.h"

typedef struct {
    char *folder;
    cw_store *store;
    cw_write *write;
    cw_reader *reader;
    cw_dataset data;
} place;

static int open_place(void **state)
{
    static place p;
    p.folder = scratch_folder();
    assert_ok(cw_store_open(p.folder, &p.store));
    p.write = cw_write_new(p.store);
    p.reader = cw_reader_live(p.store);
    assert_ok(cw_dataset_open(&p.data, p.reader, 1, NULL));
    *state = &p;
    return 0;
}

static int close_place(void **state)
{
    place *p = *state;
    cw_dataset_close(&p->data);
    cw_write_free(p->write);
    cw_reader_free(p->reader);
    cw_store_close(p->store);
    free(p->folder);
    return 0;
}

TEST(a_band_finds_its_own_slices_among_those_of_others)
{
    enum {
        BANDS = 4,
        SLICES = 24,
    };
    place *p = *state;
    bool has[BANDS][SLICES];
    uint64_t seed = 1;
    for (int64_t band = 0; band < BANDS; band++) {
        for (int64_t slice = 0; slice < SLICES; slice++) {
            has[band][slice] = band != 2 && random_below(&seed, 3) == 0;
            if (has[band][slice])
                cw_chunk_put(&p->data, band, slice, 7, &(cw_records){0}, &(cw_symbols){0},
                             p->write);
        }
    }
    assert_ok(cw_write_commit(p->write, false));
    for (int64_t band = 0; band < BANDS; band++) {
        int64_t next = CW_NULL, last = CW_NULL, found;
        for (int64_t slice = 0; slice < SLICES; slice++) {
            last = has[band][slice] ? slice : last;
            assert_ok(cw_chunks_last_slice(&p->data, band, CW_NULL, slice, &found));
            assert_int_equal(found, last);
        }
        for (int64_t slice = SLICES - 1; slice >= 0; slice--) {
            next = has[band][slice] ? slice : next;
            assert_ok(cw_chunks_next_slice(&p->data, band, slice, &found));
            assert_int_equal(found, next);
        }
    }
}

static cw_error *count_entry(void *count, const cw_key *key, const void *value, size_t size)
{
    (void)key, (void)value, (void)size;
    ++*(int64_t *)count;
    return NULL;
}

/* Each rank's operations must come numbered from 0, without a gap. */
static cw_error *count_in_order(void *counts, cw_window_part part, cw_records *records)
{
    (void)part;
    CW_EACH (const cw_op, op, &records->of[CW_OP])
        assert_int_equal(op->seq, ((int64_t *)counts)[op->rank]++);
    return NULL;
}

TEST(the_small_chunks_of_the_fullest_wide_window_become_one)
{
    enum {
        ROUNDS = 64, /* About two a second, */
        CALLS = 8,   /* so that a rank makes 15 calls a second. */
        SLICE = CW_SPAN_SLICES - 1,
    };
    place *p = *state;
    for (int64_t round = 0; round < ROUNDS; round++) {
        cw_records records = {0};
        for (int64_t i = 0; i < (int64_t)CW_BAND_RANKS * CALLS; i++) {
            cw_op *op = cw_records_add(&records, CW_OP);
            op->rank = i / CALLS;
            op->seq = round * CALLS + i % CALLS;
        }
        cw_chunk_put(&p->data, 0, SLICE, round, &records, &records.symbols, p->write);
        cw_records_free(&records);
    }
    assert_ok(cw_write_commit(p->write, false));
    assert_ok(cw_chunks_merge_small(&p->data, 0, SLICE, p->write));
    assert_ok(cw_write_commit(p->write, false));

    int64_t chunks = 0, bytes, counts[CW_BAND_RANKS] = {0};
    assert_ok(cw_scan(p->reader, cw_keys_under(CW_KEY(CW_KEY_CHUNK, 1), 1), count_entry, &chunks));
    assert_int_equal(chunks, 1);
    assert_ok(cw_chunks_read(&p->data, 0, SLICE, CW_ALL_RANKS, count_in_order, counts));
    for (size_t rank = 0; rank < CW_BAND_RANKS; rank++)
        assert_int_equal(counts[rank], ROUNDS * CALLS);
    assert_ok(cw_chunks_weigh(&p->data, (cw_range){0, SLICE + 1}, NULL, &bytes));
    assert_int_equal(p->data.holding.is.chunk_bytes, bytes);
}

/* Returns how many members the collective then has. */
static int64_t report(place *p, int64_t rank, int64_t seq)
{
    cw_op op;
    cw_row_clear(cw_kind_schema(CW_OP), &op);
    op.origin = CW_ORIGIN_API;
    op.rank = rank;
    op.group = cw_symbol_of("dp");
    op.type = cw_symbol_of("all_reduce");
    op.seq = seq;
    op.start_ns = 0;
    op.end_ns = 10;
    cw_match_key key;
    cw_match_page *page;
    assert_true(cw_match_key_of(&op, &key));
    assert_ok(cw_match_cache_find(&p->data.matches, &key, true, &page));
    cw_match_add(page, &op, 0, 2);
    return page->matches[cw_match_index(&op)].seen;
}

TEST(a_late_member_finds_its_page_after_an_eviction_and_after_a_restart)
{
    place *p = *state;
    int64_t pages = 0;
    for (; p->data.matches.evictions < 2; pages++) {
        assert_int_equal(report(p, 0, pages * CW_PAGE_MATCHES), 1);
        cw_match_cache_put_changes(&p->data.matches, p->write);
        assert_ok(cw_write_commit(p->write, false));
    }
    assert_int_equal(report(p, 1, 0), 2);
    cw_match_cache_free(&p->data.matches);
    cw_match_cache_init(&p->data.matches, p->reader, 1);
    assert_int_equal(report(p, 1, (pages - 1) * CW_PAGE_MATCHES), 2);
    assert_int_equal(report(p, 1, pages * CW_PAGE_MATCHES), 1);
}

typedef struct {
    cw_dataset *data;
    cw_array steps;
    int64_t windows; /* A bit for each that was reached. */
} descent;

static cw_error *descend(void *context, const cw_rollup *rollup)
{
    descent *d = context;
    if (rollup->level)
        return cw_rollups_open_steps(d->data, rollup, &cw_everything, &d->steps, descend, d);
    d->windows |= INT64_C(1) << rollup->index;
    return NULL;
}

TEST(only_the_windows_with_the_sampled_steps_are_opened)
{
    enum {
        WINDOWS = 17 /* The last is an only child, so its parent stays empty. */
    };
    place *p = *state;
    for (int64_t slice = 0; slice < WINDOWS; slice++) {
        cw_summary summary;
        cw_summary_init(&summary, CW_WANT_ROLLUP);
        cw_bounds_add(&summary.bounds, 10 * slice, slice);
        cw_bounds_add(&summary.bounds, 10 * slice + 10, slice);
        assert_ok(
            cw_rollups_put_window(&p->data, 0, slice, &summary, &(cw_array){0}, true, p->write));
        cw_summary_free(&summary);
    }
    for (int64_t level = 1; level <= CW_TOP_LEVEL; level++) {
        for (int64_t index = 0; index << level * CW_LEVEL_BITS < WINDOWS; index++) {
            assert_ok(cw_rollups_put_empty(&p->data, 0, level, index, p->write));
            assert_ok(cw_write_commit(p->write, false));
            assert_ok(cw_rollups_put_merged(&p->data, 0, level, index, p->write));
            assert_ok(cw_write_commit(p->write, false));
        }
    }
    cw_range steps[] = {{25, 26}, {80, 81}, {165, 999}};
    descent d = {&p->data, {steps, 3, 3}, 0};
    assert_ok(cw_rollups_walk(&p->data, 0, &cw_everything, CW_WALK_HIGHEST, descend, &d));
    assert_int_equal(d.windows, 1 << 2 | 1 << 7 | 1 << 8 | 1 << 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_band_finds_its_own_slices_among_those_of_others,
                                        open_place, close_place),
        cmocka_unit_test_setup_teardown(the_small_chunks_of_the_fullest_wide_window_become_one,
                                        open_place, close_place),
        cmocka_unit_test_setup_teardown(
            a_late_member_finds_its_page_after_an_eviction_and_after_a_restart, open_place,
            close_place),
        cmocka_unit_test_setup_teardown(only_the_windows_with_the_sampled_steps_are_opened,
                                        open_place, close_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
