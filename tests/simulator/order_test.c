/* However a job's batches arrive, and whatever restarts and queries come between them, every view
 * gives the rows that one clean ingest gives.
 *
 * With two arguments it tries that many seeds from a first one: order_test FIRST COUNT. */
#include <inttypes.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/engine.h"
#include "aggregator/views/view.h"
#include "common/json_sink.h"
#include "common/memory.h"
#include "tests/simulator/replay.h"
#include "tests/support.h"

#if defined(__SANITIZE_THREAD__)
static uint64_t first_seed = 1, seed_count = 2;
#elif defined(__SANITIZE_ADDRESS__)
static uint64_t first_seed = 1, seed_count = 5;
#else
static uint64_t first_seed = 1, seed_count = 20;
#endif

typedef struct {
    char *folder;
    cw_engine *engine;
    sem_t committed;
    size_t in_flight;
    _Atomic size_t failures;
} store;

static void open_store(store *at)
{
    *at = (store){.folder = scratch_folder()};
    sem_init(&at->committed, 0, 0);
    assert_ok(cw_engine_open(at->folder, &at->engine));
}

static void on_committed(void *context, uint64_t request_id, const cw_error *error)
{
    (void)request_id;
    store *at = context;
    if (error)
        print_error("%s\n", error->message);
    at->failures += error != NULL;
    sem_post(&at->committed);
}

static void submit(store *at, cw_packer *packer)
{
    for (cw_packed request; cw_packer_take(packer, true, &request); at->in_flight++) {
        cw_engine_submit(at->engine, request.bytes.items, request.bytes.count, on_committed, at);
        cw_array_free(&request.bytes);
    }
}

static void settle(store *at)
{
    for (; at->in_flight; at->in_flight--)
        assert_int_equal(sem_wait(&at->committed), 0);
    assert_int_equal(at->failures, 0);
}

/* Without waiting for the analysis, so that some of it is left for the next start. */
static void restart(store *at)
{
    cw_engine_close(at->engine);
    assert_ok(cw_engine_open(at->folder, &at->engine));
}

static void close_store(store *at)
{
    cw_engine_close(at->engine);
    sem_destroy(&at->committed);
    free(at->folder);
}

static cw_error *append_text(void *text, const char *piece, size_t size)
{
    cw_array_append(text, piece, size);
    return NULL;
}

/* The rows as JSON, or that something asked for is not there. The caller frees it. */
static char *ask(store *at, const cw_view *view, const cw_argument *filter, size_t filter_count)
{
    cw_argument arguments[8] = {{"job", "job"}, {"baseline", "job"}};
    size_t count = view->opens_two_jobs ? 2 : view->needs_job;
    for (size_t i = 0; i < filter_count; i++)
        arguments[count++] = filter[i];
    cw_array text = {0};
    cw_json_sink json;
    cw_json_sink_init(&json, append_text, &text);
    settle(at);
    cw_error *error =
        cw_engine_query(at->engine, &(cw_query){view->name, arguments, count, true}, &json.sink);
    if (error && error->code == CW_NOT_FOUND) {
        cw_array_append(&text, "not found", strlen("not found"));
        cw_error_free(error);
    } else {
        assert_ok(error);
        assert_ok(cw_json_sink_finish(&json));
    }
    cw_json_sink_free(&json);
    cw_array_append(&text, "", 1);
    return text.items;
}

/* All but the aggregator's own counters, which do tell how the data came, and `evidence`, which
 * tells when it was written. */
static bool is_about_jobs(const cw_view *view)
{
    return strcmp(view->name, "status") != 0 && strcmp(view->name, "evidence") != 0;
}

static void ask_any(store *at, uint64_t *seed)
{
    size_t count = 1;
    while (cw_views[count])
        count++;
    const cw_view *view = cw_views[random_below(seed, count)];
    if (is_about_jobs(view))
        free(ask(at, view, NULL, 0));
}

/* With a seed, requests are small and there are queries and restarts between them. */
static void deliver(store *at, const cw_sim_replay *replay, cw_array pieces, uint64_t *seed)
{
    cw_packer packer = {0};
    CW_EACH (const cw_sim_piece, piece, &pieces) {
        cw_sim_replay_pack(replay, piece, &packer);
        if (!seed)
            continue;
        if (random_below(seed, 4) == 0)
            submit(at, &packer);
        if (random_below(seed, pieces.count) < 24)
            ask_any(at, seed);
        if (random_below(seed, pieces.count) < 3)
            restart(at);
    }
    submit(at, &packer);
    cw_packer_free(&packer);
    cw_array_free(&pieces);
}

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

static void show_difference(const char *label, const char *text, size_t at)
{
    while (at && text[at - 1] != '\n')
        at--;
    print_error("%s: %.*s\n", label, (int)strcspn(text + at, "\n"), text + at);
}

static bool agree(store *clean, store *messy, const cw_view *view, const cw_argument *filter,
                  size_t count)
{
    char *expected = ask(clean, view, filter, count), *got = ask(messy, view, filter, count);
    size_t at = 0;
    while (expected[at] && expected[at] == got[at])
        at++;
    bool same = expected[at] == got[at];
    if (!same) {
        print_error("%s differs\n", view->name);
        for (size_t i = 0; i < count; i++)
            print_error("  with --%s %s\n", filter[i].name, filter[i].value);
        show_difference("  clean", expected, at);
        show_difference("  messy", got, at);
    }
    if (!count)
        assert_string_not_equal(expected, "not found");
    free(expected);
    free(got);
    return same;
}

static bool all_views_agree(store *clean, store *messy, const cw_sim_options *job, uint64_t *seed)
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
        for (size_t i = 0; i < CW_COUNT(filters) && is_about_jobs(*view); i++) {
            size_t count = (filters[i][0].name != NULL) + (filters[i][1].name != NULL);
            if (takes(*view, filters[i], count) && !agree(clean, messy, *view, filters[i], count)) {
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
    store clean, messy;
    open_store(&clean);
    open_store(&messy);
    deliver(&clean, &replay, cw_sim_replay_in_order(&replay), NULL);
    deliver(&messy, &replay,
            cw_sim_replay_in_disorder(&replay, &seed, lateness[number % CW_COUNT(lateness)]),
            &seed);

    bool same = all_views_agree(&clean, &messy, &job, &seed);
    if (!same)
        print_error("That was seed %" PRIu64 ": %" PRId64 " ranks, steps of %" PRId64
                    " us, marks %d, step fields %d, compute %d, transfers %d, groups %d\n",
                    number, cw_sim_ranks(&job), job.step_us, job.step_marks, job.step_fields,
                    job.compute, job.transfers, job.groups);
    close_store(&clean);
    close_store(&messy);
    cw_sim_replay_free(&replay);
    return same;
}

TEST(the_order_of_arrival_changes_no_answer)
{
    uint64_t failed = 0;
    for (uint64_t number = first_seed; number < first_seed + seed_count; number++)
        failed += !holds_for(number);
    assert_int_equal(failed, 0);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = strtoull(argv[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_order_of_arrival_changes_no_answer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
