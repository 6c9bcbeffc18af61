/* However the batches of a job with faults arrive, and whatever restarts and queries come between
 * them, its final incidents are those of one clean ingest: ids, times, figures and words.
 *
 * With two arguments it tries that many seeds from a first one: incident_order_test FIRST COUNT. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/simulator/collected.h"
#include "tests/simulator/seeds.h"
#include "tests/simulator/store.h"
#include "tests/support.h"

static const struct {
    const char *faults[2];
    const char *kind;
    const char *culprits;
} cases[] = {
    {{"slow-rank,rank=5,from=12,to=28"}, "slow_rank", "\"ranks\":[5]"},
    {{"hang,rank=6,from=50"}, "hang", "\"ranks\":[6]"},
    {{"slow-link,rank=1,group=dp,percent=300,from=15"}, "slow_link", "\"links\":[[1,5]]"},
    {{"slow-rank,rank=2,from=20", "death,rank=9,from=52"}, "dead_rank", "\"ranks\":[9]"},
    {{"slow-host,host=2,from=14", "outage,host=0,from=30,to=33"}, "slow_host", "[8,9,10,11]"},
    {{"wrong-type,rank=3,group=dp,from=45"}, "mismatch", "\"ranks\":[3]"},
    {{"heavy-stage,stage=1"}, "stage_imbalance", "\"stage\":1"},
};

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
static cw_sim_seeds seeds = {.first = 0, .count = 2};
#else
static cw_sim_seeds seeds = {.first = 0, .count = 2 * CW_COUNT(cases)};
#endif

/* The count of cases is odd, so each comes in turn with step marks and without. */
static cw_sim_options job_of(uint64_t number, uint64_t *seed)
{
    cw_sim_options job = cw_sim_defaults();
    job.seed = (int64_t)number;
    job.dp = number % 5 == 4 ? 9 : 4; /* Now and then more ranks than one band of the store. */
    job.ranks_per_host = 4;
    job.steps = 56;
    job.layers = 1;
    job.step_us = random_below(seed, 2) ? 150000 : 900000;
    job.stall_s = 150;
    job.sends = random_below(seed, 2) ? "paired" : "buffered";
    job.skew_ms = 60000;
    job.drift_ppm = 50;
    job.step_marks = number % 2;
    job.groups = random_below(seed, 3);
    job.compute = false;
    const char *const *faults = cases[number % CW_COUNT(cases)].faults;
    for (size_t i = 0; i < CW_COUNT(cases->faults) && faults[i]; i++)
        cw_sim_add_fault(&job, faults[i]);
    job.transfers = job.faults[0].kind == CW_SIM_SLOW_LINK;
    return job;
}

static bool names_the_fault(cw_sim_store *store, const cw_view *incidents, uint64_t number)
{
    cw_argument kind = {"kind", cases[number % CW_COUNT(cases)].kind};
    const char *culprits = cases[number % CW_COUNT(cases)].culprits;
    char *rows = cw_sim_store_ask(store, incidents, &kind, 1);
    bool named = strstr(rows, culprits);
    if (!named)
        print_error("No %s has %s: %s\n", kind.value, culprits, rows);
    free(rows);
    return named;
}

static bool holds_for(uint64_t number)
{
    const cw_view *incidents = cw_view_find("incidents");
    static const double lateness[] = {0.05, 0.5, 20};
    uint64_t seed = number + 1;
    cw_sim_options job = job_of(number, &seed);
    cw_sim_replay replay = cw_sim_replay_capture(&job, false);
    cw_sim_store clean, messy;
    cw_sim_store_fill(&clean, &messy, &replay, lateness[number % CW_COUNT(lateness)], incidents,
                      &seed);
    bool holds = names_the_fault(&clean, incidents, number) &&
                 cw_sim_stores_agree(&clean, &messy, incidents, NULL, 0);
    if (!holds)
        print_error("That was seed %" PRIu64 ", %s step marks\n", number,
                    job.step_marks ? "with" : "without");
    cw_sim_store_close(&clean);
    cw_sim_store_close(&messy);
    cw_sim_replay_free(&replay);
    return holds;
}

TEST(the_order_of_arrival_changes_no_incident)
{
    assert_int_equal(cw_sim_seeds_failing(seeds, holds_for), 0);
}

int main(int argc, char **argv)
{
    cw_sim_seeds_read(&seeds, argc, argv);
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_order_of_arrival_changes_no_incident)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
