#include <stdlib.h>

#include "aggregator/analysis/bench/pairs.h"
#include "tests/support.h"

enum {
    MOST_HOSTS = 40
};

typedef struct {
    int hosts, rounds;
    int loss_percent[MOST_HOSTS]; /* 0 for a healthy host. */
    bool breaks;                  /* A bad host's runs, instead of being slow. */
} cluster;

/* A pair goes at the pace of its slower host, and 4% is left to chance. */
static void add_run(cw_bench_system *system, const cluster *planted, int a, int b, uint64_t *seed)
{
    int64_t loss = cw_max(planted->loss_percent[a], planted->loss_percent[b]);
    cw_bench_run run = cw_bench_run_new();
    run.collective = "all_reduce";
    run.status = loss && planted->breaks ? CW_BENCH_INCOMPLETE : CW_BENCH_OK;
    for (int i = 0; i < 2; i++)
        *CW_PUSH(&run.host_names, const char *) =
            cw_bench_text(&system->texts, cw_phrase_of("n%d", i ? a : b).text);
    cw_bench_row row = {.dtype = "float", .size_bytes = CW_GIB};
    row.in_place.latency_s = (double)((100 + loss) * (1000 + random_below(seed, 41))) / 1e7;
    *CW_PUSH(&run.rows, cw_bench_row) = row;
    *CW_PUSH(&system->runs, cw_bench_run) = run;
}

/* Checks that no healthy host fails, and returns how many bad ones do. */
static int count_named(const cluster *planted, uint64_t *seed)
{
    cw_bench_system system = {0};
    int turning = planted->hosts - 1 + planted->hosts % 2, named = 0;
    for (int round = 0; round < planted->rounds && round < turning; round++) {
        for (int i = 0; i <= turning / 2; i++) {
            int partner = i ? (round + i) % turning : turning;
            if (partner < planted->hosts)
                add_run(&system, planted, (round + turning - i) % turning, partner, seed);
        }
    }
    cw_bench_pairing pairing = cw_bench_judge_pairs(&system, NULL, CW_NULL, 10);
    CW_EACH (const cw_bench_host, host, &pairing.hosts) {
        if (host->verdict == CW_BENCH_FAIL) {
            assert_true(planted->loss_percent[strtol(host->name + 1, NULL, 10)]);
            named++;
        }
    }
    cw_bench_pairing_free(&pairing);
    cw_bench_system_free(&system);
    return named;
}

TEST(three_rounds_find_one_bad_host_wherever_it_is)
{
    uint64_t seed = 1;
    for (int hosts = 3; hosts <= MOST_HOSTS; hosts++) {
        assert_int_equal(count_named(&(cluster){.hosts = hosts, .rounds = 3}, &seed), 0);
        for (int bad = 0; bad < 2 * hosts; bad++) {
            cluster planted = {.hosts = hosts, .rounds = 3, .breaks = bad % 2};
            planted.loss_percent[bad / 2] = 15;
            assert_int_equal(count_named(&planted, &seed), 1);
        }
    }
}

TEST(all_rounds_find_half_of_the_hosts_bad)
{
    uint64_t seed = 2;
    for (int hosts = 4; hosts <= MOST_HOSTS; hosts++) {
        cluster planted = {.hosts = hosts, .rounds = hosts};
        for (int bad = 0; bad < hosts / 2; bad++)
            planted.loss_percent[2 * bad + 1] = 15 + 10 * bad;
        assert_int_equal(count_named(&planted, &seed), hosts / 2);
    }
}

TEST(no_healthy_host_is_named_however_few_the_rounds)
{
    uint64_t seed = 3;
    int named = 0;
    for (int trial = 0; trial < 2000; trial++) {
        cluster planted = {.hosts = 2 + (int)random_below(&seed, MOST_HOSTS - 1),
                           .rounds = 1 + trial % 4,
                           .breaks = trial % 3 == 0};
        for (uint64_t left = random_below(&seed, planted.hosts); left > 0; left--)
            planted.loss_percent[random_below(&seed, planted.hosts)] =
                1 + (int)random_below(&seed, 40);
        named += count_named(&planted, &seed);
    }
    assert_true(named > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_rounds_find_one_bad_host_wherever_it_is),
        cmocka_unit_test(all_rounds_find_half_of_the_hosts_bad),
        cmocka_unit_test(no_healthy_host_is_named_however_few_the_rounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
