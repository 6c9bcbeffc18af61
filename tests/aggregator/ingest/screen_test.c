/* The limits on one attempt's catalog. */
#include "aggregator/ingest/screen.h"

#include "proto/block.h"
#include "proto/limits.h"
#include "tests/support.h"

static size_t kept_of(cw_catalog *catalog, const char *group, int64_t rank)
{
    cw_records sent = {0}, kept = {0};
    cw_member *member = cw_records_add(&sent, CW_MEMBER);
    member->rank = rank;
    member->group = cw_symbols_add(&sent.symbols, group);
    cw_array block = {0};
    cw_records_encode(&sent, &block);
    cw_screen_batch(catalog,
                    &(cw_logged_batch){
                        .source = 1, .job = "job", .block = block.items, .block_size = block.count},
                    CW_ALL_KINDS, &kept);
    CW_EACH (const cw_member, each, &kept.of[CW_MEMBER])
        cw_catalog_define_member(catalog, each, &kept.symbols);
    size_t count = cw_records_count(&kept);
    cw_array_free(&block);
    cw_records_free(&sent);
    cw_records_free(&kept);
    return count;
}

static void assert_lost_one(cw_catalog *catalog, const char *reason)
{
    assert_int_equal(cw_catalog_dropped(catalog, CW_NULL), 1);
    assert_int_equal(cw_catalog_lost(catalog, 0, 1, reason)->count, 1);
    cw_catalog_free(catalog);
}

TEST(a_group_past_the_limit_is_a_loss_and_the_others_go_on)
{
    cw_catalog catalog;
    cw_catalog_init(&catalog);
    for (cw_symbol id = 1; id < CW_MAX_GROUPS; id++)
        cw_map_insert(&catalog.groups, &id, NULL);
    assert_int_equal(kept_of(&catalog, "last", 0), 1);
    assert_int_equal(kept_of(&catalog, "one more", 0), 0);
    assert_int_equal(kept_of(&catalog, "last", 1), 1);
    assert_lost_one(&catalog, "past the limit of 1048576 groups");
}

TEST(a_membership_past_the_limit_is_a_loss_and_the_others_go_on)
{
    cw_catalog catalog;
    cw_catalog_init(&catalog);
    for (int64_t i = 1; i < CW_MAX_DEFINITIONS; i++)
        cw_map_insert(&catalog.memberships, (int64_t[]){i / CW_MAX_RANKS, i % CW_MAX_RANKS}, NULL);
    assert_int_equal(kept_of(&catalog, "g", 0), 1);
    assert_int_equal(kept_of(&catalog, "g", 1), 0);
    assert_int_equal(kept_of(&catalog, "g", 0), 1);
    assert_lost_one(&catalog, "past the limit of 4194304 memberships");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_past_the_limit_is_a_loss_and_the_others_go_on),
        cmocka_unit_test(a_membership_past_the_limit_is_a_loss_and_the_others_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
