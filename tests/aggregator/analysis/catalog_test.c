/* Definitions may contradict each other, repeat and come in any order, and the catalog may be
 * stored and loaded between any two. What it says in the end is the same. */
#include "aggregator/analysis/catalog.h"

#include "common/memory.h"
#include "tests/support.h"

enum {
    RANKS = 3,
    DEFINITIONS = 12,
};

static const char *const words[] = {"a", "b", NULL};

static int64_t small_or_unknown(uint64_t *seed)
{
    return random_below(seed, 4) ? (int64_t)random_below(seed, RANKS) : CW_NULL;
}

static void add_definition(cw_records *records, cw_kind kind, uint64_t *seed)
{
    const cw_schema *schema = cw_kind_schema(kind);
    int64_t *fields = cw_records_add(records, kind);
    do {
        for (size_t f = 0; f < schema->field_count; f++)
            fields[f] = schema->fields[f].type == CW_FIELD_SYMBOL
                            ? cw_symbols_add(&records->symbols, words[random_below(seed, 3)])
                            : small_or_unknown(seed);
    } while (cw_record_fault(kind, fields) || ((cw_record *)fields)->origin == CW_NULL);
}

static void keep_page(void *pages, int64_t table, int64_t page, const cw_array *block)
{
    assert_int_equal(page, 0);
    cw_array *kept = (cw_array *)pages + table;
    kept->count = 0;
    cw_array_append(kept, block->items, block->count);
}

static void reload(cw_catalog *catalog, cw_array *pages)
{
    cw_catalog_encode_changes(catalog, keep_page, pages);
    cw_catalog_free(catalog);
    cw_catalog_init(catalog);
    for (const cw_array *page = pages; page <= pages + CW_ROUTE_TABLE; page++) {
        if (page->count)
            assert_ok(cw_catalog_decode_page(catalog, page->items, page->count));
    }
    cw_catalog_index(catalog);
}

/* Without a seed, each comes once and in order. With one, any come first, and then all backwards.
 */
static cw_catalog catalog_of(const cw_records *records, uint64_t *seed)
{
    cw_catalog catalog;
    cw_array pages[CW_ROUTE_TABLE + 1] = {0};
    cw_catalog_init(&catalog);
    for (size_t turn = seed ? 2 * DEFINITIONS : DEFINITIONS; turn--;) {
        size_t i = !seed                ? DEFINITIONS - 1 - turn
                   : turn < DEFINITIONS ? turn
                                        : random_below(seed, DEFINITIONS);
        cw_catalog_define_process(&catalog, CW_AT(&records->of[CW_PROCESS], cw_process, i),
                                  &records->symbols);
        cw_catalog_define_member(&catalog, CW_AT(&records->of[CW_MEMBER], cw_member, i),
                                 &records->symbols);
        if (seed && !random_below(seed, 8))
            reload(&catalog, pages);
    }
    for (size_t i = 0; i < CW_COUNT(pages); i++)
        cw_array_free(&pages[i]);
    return catalog;
}

static void assert_same(const cw_catalog *a, const cw_catalog *b)
{
    for (int64_t rank = 0; rank < RANKS; rank++) {
        cw_process one = cw_catalog_process(a, rank), other = cw_catalog_process(b, rank);
        assert_memory_equal(&one, &other, sizeof one);
    }
    assert_int_equal(a->memberships.items.count, b->memberships.items.count);
    CW_EACH (const cw_membership, one, &a->memberships.items)
        assert_memory_equal(one, cw_catalog_find_membership(b, one->group, one->rank), sizeof *one);
    CW_EACH (const cw_group, one, &a->groups.items) {
        const cw_group *other = cw_map_find(&b->groups, &one->group);
        assert_true(one->size == other->size && one->states_size == other->states_size);
        assert_true(one->role == other->role && one->name == other->name);
    }
}

TEST(order_repetition_and_reloading_change_nothing)
{
    for (uint64_t round = 1; round <= 500; round++) {
        uint64_t seed = round;
        cw_records records = {0};
        for (size_t i = 0; i < DEFINITIONS; i++) {
            add_definition(&records, CW_PROCESS, &seed);
            add_definition(&records, CW_MEMBER, &seed);
        }
        cw_catalog plain = catalog_of(&records, NULL), messy = catalog_of(&records, &seed);
        assert_same(&plain, &messy);
        cw_catalog_free(&plain);
        cw_catalog_free(&messy);
        cw_records_free(&records);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_repetition_and_reloading_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
