#include "aggregator/ingest/following.h"

#include "common/clock.h"
#include "tests/support.h"

#define MS CW_MILLISECOND

static const cw_topic summaries = {7, 0}, incidents = {7, 1}, all_jobs = {CW_NULL, 0};

static void an_answer_is_never_older_than_its_limit(void **state)
{
    (void)state;
    cw_following f;
    cw_following_init(&f);
    assert_false(cw_following_ask(&f, summaries, 1000 * MS));
    cw_following_note(&f, incidents, 1000 * MS, MS);
    assert_true(cw_following_ask(&f, summaries, 1700 * MS));
    assert_false(cw_following_ask(&f, all_jobs, 1700 * MS));
    assert_false(cw_following_ask(&f, (cw_topic){8, 0}, 1700 * MS));
    assert_false(cw_following_ask(&f, incidents, 1701 * MS));

    cw_following_note(&f, all_jobs, 4900 * MS, MS);
    assert_true(cw_following_ask(&f, incidents, 5000 * MS));
    assert_false(cw_following_ask(&f, incidents, 5001 * MS));
    assert_true(cw_following_ask(&f, summaries, 5001 * MS));
    cw_following_forget(&f, summaries);
    assert_false(cw_following_ask(&f, summaries, 5001 * MS));
    cw_following_free(&f);
}

static void a_topic_is_renewed_while_it_is_asked_about_and_quick(void **state)
{
    (void)state;
    cw_following f;
    cw_following_init(&f);
    cw_topic next = {0};
    int64_t due_ns = INT64_MAX;
    cw_following_note(&f, summaries, 1000 * MS, 350 * MS);
    assert_false(cw_following_next(&f, 1100 * MS, &next, &due_ns));
    assert_int_equal(due_ns, 1350 * MS);
    assert_true(cw_following_next(&f, 1350 * MS, &next, &due_ns));
    assert_memory_equal(&next, &summaries, sizeof next);
    assert_false(cw_following_next(&f, 1400 * MS, &next, &due_ns));

    cw_following_note(&f, summaries, 1350 * MS, 351 * MS);
    assert_false(cw_following_next(&f, 3000 * MS, &next, &due_ns));
    cw_following_note(&f, summaries, 3000 * MS, MS);
    assert_true(cw_following_next(&f, 11000 * MS, &next, &due_ns));
    cw_following_note(&f, summaries, 11000 * MS, MS);
    assert_false(cw_following_next(&f, 11400 * MS, &next, &due_ns));
    cw_following_free(&f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_is_never_older_than_its_limit),
        cmocka_unit_test(a_topic_is_renewed_while_it_is_asked_about_and_quick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
