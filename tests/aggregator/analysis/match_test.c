/* A page of matches as it is stored: in leaves, of which only the changed are written again. */
#include "aggregator/analysis/match.h"
#include "tests/support.h"

enum {
    LEAVES = 3,
    RANKS = 2 * CW_LEAF_MEMBERS + 7,
};

typedef struct {
    cw_array leaves[LEAVES];
    size_t writes;
} shelf;

static void keep_leaf(void *context, size_t leaf, const cw_array *bytes)
{
    shelf *stored = context;
    assert_true(leaf < LEAVES);
    stored->leaves[leaf].count = 0;
    cw_array_append(&stored->leaves[leaf], bytes->items, bytes->count);
    stored->writes++;
}

/* Higher ranks wait less, and every hundred share a slice. */
static void report(cw_match_page *page, int64_t rank, int64_t seq)
{
    cw_op op;
    cw_row_clear(cw_kind_schema(CW_OP), &op);
    op.origin = CW_ORIGIN_FILE;
    op.rank = rank;
    op.seq = seq;
    op.type = cw_symbol_of("all_reduce");
    op.start_ns = rank;
    op.end_ns = 1000;
    cw_match_add(page, &op, rank / 100, RANKS);
}

static void reload(cw_match_page *page, const shelf *stored)
{
    cw_match_page_free(page);
    cw_match_page_init(page);
    size_t count = 1;
    for (size_t leaf = 0; leaf < count; leaf++) {
        const cw_array *bytes = &stored->leaves[leaf];
        assert_null(cw_match_page_decode(bytes->items, bytes->count, leaf, page, &count));
    }
    assert_int_equal(count, LEAVES);
}

TEST(a_large_group_is_written_in_part_and_read_whole)
{
    shelf stored = {0};
    cw_match_page page;
    cw_match_page_init(&page);
    for (int64_t rank = 0; rank < RANKS; rank++)
        report(&page, rank, 0);
    cw_match_page_encode_changes(&page, keep_leaf, &stored);
    assert_int_equal(stored.writes, LEAVES);
    report(&page, RANKS - 1, 5);
    cw_match_page_encode_changes(&page, keep_leaf, &stored);
    assert_int_equal(stored.writes, LEAVES + 2);

    reload(&page, &stored);
    assert_int_equal(page.members.items.count, RANKS);
    CW_EACH (const cw_match_member, member, &page.members.items) {
        assert_int_equal(member->slices[0], member->rank / 100);
        assert_int_equal(member->slices[5],
                         member->rank == RANKS - 1 ? member->rank / 100 : CW_NO_SLICE);
    }
    for (int64_t rank = 0; rank < RANKS; rank++)
        report(&page, rank, 0); /* A repeat, which must be known as one. */
    assert_int_equal(cw_match_transit(&page.matches[0], &(cw_group){.size = RANKS}),
                     1000 - (RANKS - 1));
    cw_match_page_free(&page);
    for (size_t leaf = 0; leaf < LEAVES; leaf++)
        cw_array_free(&stored.leaves[leaf]);
}

/* Of a few kinds, with gaps, conflicts and durations of any size. */
static void report_randomly(cw_match_page *page, uint64_t *seed, bool are_messages, int64_t unit_ns)
{
    static const char *const types[] = {"all_reduce", "broadcast", "send", "recv"};
    cw_op op;
    cw_row_clear(cw_kind_schema(CW_OP), &op);
    op.origin = CW_ORIGIN_FILE;
    op.rank = (int64_t)random_below(seed, 5) * 200000;
    op.seq = (int64_t)random_below(seed, 512);
    op.type = cw_symbol_of(types[(are_messages ? 2 : 0) + !random_below(seed, 4)]);
    op.bytes = op.seq % 3 ? op.seq % 3 << 40 : CW_NULL;
    op.start_ns = 0;
    op.end_ns = (CW_MAX_TIME_NS - 1) >> random_below(seed, 63);
    op.end_ns -= op.end_ns % unit_ns;
    cw_match_add(page, &op, (int64_t)random_below(seed, 3) - 1, 5);
}

TEST(any_page_comes_back_as_it_was)
{
    for (uint64_t seed = 1, round = 0; round < 300; round++) {
        shelf stored = {0};
        cw_match_page page, back;
        cw_match_page_init(&page);
        cw_match_page_init(&back);
        for (uint64_t i = 0; i <= round; i++)
            report_randomly(&page, &seed, round % 3 == 0, round % 2 ? 1000 : 1);
        cw_match_page_encode_changes(&page, keep_leaf, &stored);
        size_t count;
        assert_ok(
            cw_match_page_decode(stored.leaves->items, stored.leaves->count, 0, &back, &count));
        assert_memory_equal(back.matches, page.matches, sizeof page.matches);
        assert_true(back.first_slice == page.first_slice && back.last_slice == page.last_slice);
        assert_int_equal(back.members.items.count, page.members.items.count);
        CW_EACH (const cw_match_member, member, &page.members.items)
            assert_memory_equal(cw_map_find(&back.members, member), member, sizeof *member);
        cw_match_page_free(&page);
        cw_match_page_free(&back);
        cw_array_free(stored.leaves);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_group_is_written_in_part_and_read_whole),
        cmocka_unit_test(any_page_comes_back_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
