/* However a job's batches arrive, and whatever restarts and queries come between them, every view
 * gives the rows that one clean ingest gives.
 *
 * With two arguments it tries that many seeds from a first one: order_test FIRST COUNT. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/simulator/seeds.h"
#include "tests/simulator/store.h"
#include "tests/support.h"

#if defined(__SANITIZE_THREAD__)
static cw_sim_seeds seeds = {.first = 1, .count = 2};
#elif defined(__SANITIZE_ADDRESS__)
static cw_sim_seeds seeds = {.first = 3, .count = 3};
#else
static cw_sim_seeds seeds = {.first = 1, .count = 8};
#endif

static bool takes(const cw_view *view, const cw_argument *filter, size_t count)
{
    size_t taken = 0;
    for (const cw_parameter *const *parameter = view->parameters; *parameter; parameter++) {
        for (size_t i = 0; i < count; i++)
            taken += strcmp((*parameter)->name, filter[i].name) == 0 &&
                     (strcmp(filter[i].name, "by") != 0 ||
                      strstr((*parameter)->argument, filter[i].value));
    }
    return taken == count;
}

static bool all_views_agree(cw_sim_store *clean, cw_sim_store *messy, const cw_sim_options *job,
                            uint64_t *seed)
{
    uint64_t steps = (uint64_t)job->steps, low = random_below(seed, steps);
    char *step = cw_format("%" PRIu64, random_below(seed, steps));
    char *range = cw_format("%" PRIu64 ":%" PRIu64, low, low + random_below(seed, steps));
    char *rank = cw_format("%" PRIu64, random_below(seed, (uint64_t)cw_sim_ranks(job)));
    const cw_argument filters[][2] = {
        {{0}},
        {{"step", step}},
        {{"step", range}},
        {{"group", "world"}},
        {{"rank", rank}},
        {{"op", "send"}},
        {{"by", "step"}},
        {{"by", "host"}},
        {{"group", "dp-0"}, {"op", "all_reduce"}},
        {{"rank", rank}, {"step", range}},
    };
    bool same = true;
    for (const cw_view *const *view = cw_views; *view; view++) {
        for (size_t i = 0; i < CW_COUNT(filters) && cw_sim_is_about_jobs(*view); i++) {
            size_t count = (filters[i][0].name != NULL) + (filters[i][1].name != NULL);
            if (takes(*view, filters[i], count) &&
                !cw_sim_stores_agree(clean, messy, *view, filters[i], count)) {
                same = false;
                break;
            }
        }
    }
    free(step);
    free(range);
    free(rank);
    return same;
}

/* Any four seeds in a row hold every length of step, and any five every layout. */
static cw_sim_options job_of(uint64_t number, uint64_t *seed)
{
    static const int64_t step_us[] = {2000, 700000, 5000000, 60000000};
    static const int64_t layouts[][3] = {{1, 1, 3}, {2, 2, 2}, {2, 3, 6}, {1, 4, 2}, {3, 1, 23}};
    cw_sim_options job = cw_sim_defaults();
    const int64_t *layout = layouts[number % CW_COUNT(layouts)];
    job.seed = (int64_t)number;
    job.tp = layout[0];
    job.pp = layout[1];
    job.dp = layout[2];
    job.step_us = step_us[number % CW_COUNT(step_us)];
    job.steps = cw_sim_ranks(&job) > 32 ? 5 : 20;
    job.schedule = random_below(seed, 2) ? "1f1b" : "gpipe";
    job.faults[job.fault_count++] = cw_sim_fault_of(CW_SIM_SLOW_RANK);
    job.faults[0].rank = (int64_t)random_below(seed, (uint64_t)cw_sim_ranks(&job));
    job.noise_percent = random_below(seed, 4) ? 10 : 0; /* Without noise there are ties. */
    job.skew_ms = random_below(seed, 4) ? 60000 : 0;
    job.drift_ppm = random_below(seed, 2) ? 50 : 0;
    job.step_marks = random_below(seed, 3);
    job.step_fields = !random_below(seed, 3);
    job.compute = random_below(seed, 3);
    job.transfers = random_below(seed, 2);
    job.groups = random_below(seed, 3);
    return job;
}

static bool holds_for(uint64_t number)
{
    static const double lateness[] = {0.05, 0.5, 20};
    uint64_t seed = number;
    cw_sim_options job = job_of(number, &seed);
    cw_sim_replay replay = cw_sim_replay_capture(&job, number % 7 >= 5);
    cw_sim_store clean, messy;
    cw_sim_store_fill(&clean, &messy, &replay, lateness[number % CW_COUNT(lateness)], NULL, &seed);

    bool same = all_views_agree(&clean, &messy, &job, &seed);
    if (!same)
        print_error("That was seed %" PRIu64 ": %" PRId64 " ranks, steps of %" PRId64
                    " us, marks %d, step fields %d, compute %d, transfers %d, groups %d\n",
                    number, cw_sim_ranks(&job), job.step_us, job.step_marks, job.step_fields,
                    job.compute, job.transfers, job.groups);
    cw_sim_store_close(&clean);
    cw_sim_store_close(&messy);
    cw_sim_replay_free(&replay);
    return same;
}

TEST(the_order_of_arrival_changes_no_answer)
{
    assert_int_equal(cw_sim_seeds_failing(seeds, holds_for), 0);
}

int main(int argc, char **argv)
{
    cw_sim_seeds_read(&seeds, argc, argv);
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_order_of_arrival_changes_no_answer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
