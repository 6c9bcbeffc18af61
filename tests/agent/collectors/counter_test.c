/* Counters, from the C API to the reader's records. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "common/memory.h"
#include "tests/agent/collectors/rings.h"

enum {
    THREADS = 4,
    SAMPLES = 20000,
    LOOKS = 300,
};

static commwatch_counter *open_counter(const char *name, const char *unit, uint32_t style)
{
    commwatch_counter_options options = {sizeof options, style, name, unit};
    return commwatch_counter_open(init_rank(), &options);
}

static const cw_counter *named(const cw_records *records, const char *name)
{
    CW_EACH (const cw_counter, counter, &records->of[CW_COUNTER]) {
        if (counter->name == cw_symbol_of(name))
            return counter;
    }
    fail_msg("no counter %s", name);
    abort();
}

static void assert_totals(const cw_counter *counter, int64_t count, double sum, double max)
{
    assert_int_equal(counter->count, count);
    assert_true(cw_real_from_bits(counter->sum_bits) == sum);
    assert_true(isnan(max) ? counter->max_bits == CW_NULL
                           : cw_real_from_bits(counter->max_bits) == max);
}

static void write_each_kind(void)
{
    commwatch_counter *spill = open_counter("spill", "bytes", COMMWATCH_TOTAL);
    CHECK(spill && spill == open_counter("spill", NULL, 0));
    CHECK(!open_counter("", NULL, 0) && !open_counter(NULL, NULL, 0));
    commwatch_counter_add(NULL, 1);
    commwatch_counter_set(NULL, 1, 1, 1, COMMWATCH_NOW);
    const double samples[] = {100, NAN, 300, INFINITY, 200};
    for (size_t i = 0; i < CW_COUNT(samples); i++)
        commwatch_counter_add(spill, samples[i]);
    commwatch_counter_add(open_counter("drift", NULL, COMMWATCH_GAUGE), -2);
    commwatch_counter_set(open_counter("plain", NULL, 0), COMMWATCH_UNKNOWN, 7.5, NAN, 0);
    open_counter("unused", NULL, 0);
    commwatch_counter *scope = open_counter("join", NULL, COMMWATCH_MEMORY);
    commwatch_counter_peaks(scope, 512, 768);
    commwatch_counter_set(scope, 2, 1024, 256, COMMWATCH_NOW);
}

TEST(each_kind_arrives_with_its_totals)
{
    cw_records got = records_of(write_each_kind);
    assert_int_equal(COUNT(&got, CW_COUNTER), 4);
    const cw_counter *spill = named(&got, "spill"), *scope = named(&got, "join");
    assert_totals(spill, 3, 600, 300);
    assert_int_equal(spill->rank, 5);
    assert_string_equal(text_of(&got, spill->unit), "bytes");
    assert_true(spill->since_ns != CW_NULL && spill->since_ns <= spill->start_ns);
    assert_totals(named(&got, "drift"), 1, -2, -2);
    assert_int_equal(named(&got, "drift")->style, CW_STYLE_GAUGE);
    assert_totals(named(&got, "plain"), CW_NULL, 7.5, NAN);
    assert_int_equal(named(&got, "plain")->style, CW_NULL);
    assert_totals(scope, 2, 1024, 256);
    assert_true(scope->peak_bytes == 512 && scope->global_peak_bytes == 768);
    cw_records_free(&got);
}

static void reset_behind_a_full_ring(void)
{
    setenv("COMMWATCH_RING_SIZE", "1K", 1);
    commwatch_group *group = open_group(init_rank(), "g");
    for (int i = 0; i < 100; i++)
        run_op(group, COMMWATCH_ALL_REDUCE, 0, 8);
    commwatch_counter *counted = open_counter("counted", NULL, 0);
    commwatch_counter *plain = open_counter("plain", NULL, 0);
    const double totals[][3] = {{4, 40, 30}, {4, 40, 30}, {10, 90, 30}, {2, 5, 4}, {3, 4, 4}};
    for (size_t i = 0; i < CW_COUNT(totals); i++) {
        commwatch_counter_set(counted, (int64_t)totals[i][0], totals[i][1], totals[i][2], 0);
        commwatch_counter_set(plain, COMMWATCH_UNKNOWN, totals[i][1], NAN, 0);
    }
}

TEST(no_total_is_lost_to_a_full_ring_or_a_reset)
{
    cw_records got = records_of(reset_behind_a_full_ring);
    assert_int_equal(lost(&got, "ring full"), 100 - 8);
    assert_totals(named(&got, "counted"), 10 + 3, 90 + 4, 30); /* Its last sample was -1. */
    assert_totals(named(&got, "plain"), CW_NULL, 90 + 5 + 4, NAN);
    cw_records_free(&got);
}

static void *add_samples(void *counter)
{
    for (int i = 1; i <= SAMPLES; i++)
        commwatch_counter_add(counter, i);
    return NULL;
}

static void add_from_threads_and_a_child(void)
{
    commwatch_counter *counter = open_counter("n", NULL, 0);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, add_samples, counter) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pid_t child = fork();
    if (!child) {
        add_samples(counter);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

TEST(threads_add_up_and_a_forked_child_adds_nothing)
{
    cw_records got = records_of(add_from_threads_and_a_child);
    assert_totals(named(&got, "n"), THREADS * SAMPLES, THREADS * (SAMPLES + 1.0) * SAMPLES / 2,
                  SAMPLES);
    cw_records_free(&got);
}

static void set_for_ever(void)
{
    commwatch_counter *counter = open_counter("n", NULL, 0);
    commwatch_counter_set(counter, 1, 3, 1, COMMWATCH_NOW);
    pause_writer();
    for (int64_t i = 1;; i++)
        commwatch_counter_set(counter, i, 3.0 * (double)i, (double)i, COMMWATCH_NOW);
}

static void assert_whole(cw_records *got)
{
    CW_EACH (const cw_counter, counter, &got->of[CW_COUNTER])
        assert_totals(counter, counter->count, 3.0 * (double)counter->count,
                      (double)counter->count);
    cw_records_free(got);
}

TEST(totals_are_of_one_moment_even_if_the_writer_is_killed)
{
    pid_t writer = start_writer(set_for_ever);
    cw_ring_reader *reader = open_ring(0);
    release_writer();
    cw_records got = {0};
    for (int i = 0; i < LOOKS; i++) {
        cw_ring_reader_snapshot(reader, &got);
        assert_whole(&got);
    }
    kill_writer(writer);
    cw_ring_reader_final(reader, &got);
    assert_int_equal(COUNT(&got, CW_COUNTER), 1);
    assert_whole(&got);
    cw_ring_reader_close(reader);
}

static void open_too_many(void)
{
    commwatch_rank *rank = init_rank();
    for (int i = 0; i <= CW_RING_COUNTERS; i++) {
        char name[256];
        snprintf(name, sizeof name, "%0200d", i);
        commwatch_counter_options options = {.size = sizeof options, .name = name};
        commwatch_counter *counter = commwatch_counter_open(rank, &options);
        CHECK(!counter == (i == CW_RING_COUNTERS));
        commwatch_counter_add(counter, 1);
    }
}

TEST(long_names_stay_apart_and_the_limit_is_noted)
{
    cw_records got = records_of(open_too_many);
    assert_int_equal(COUNT(&got, CW_COUNTER), CW_RING_COUNTERS);
    const cw_process *process = got.of[CW_PROCESS].items;
    assert_non_null(strstr(text_of(&got, process->notes), "counters=only"));
    cw_records_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(each_kind_arrives_with_its_totals),
        RING_TEST(no_total_is_lost_to_a_full_ring_or_a_reset),
        RING_TEST(threads_add_up_and_a_forked_child_adds_nothing),
        RING_TEST(totals_are_of_one_moment_even_if_the_writer_is_killed),
        RING_TEST(long_names_stay_apart_and_the_limit_is_noted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
