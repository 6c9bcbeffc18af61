/* A job with faults is trimmed as hard as retention will while its batches arrive out of order,
 * with restarts between. Its incidents and totals must be those of a store that kept everything,
 * its holding must match its keys, and in the end no key may be left.
 *
 * With two arguments it tries that many seeds from a first one: retention_test FIRST COUNT. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/data/holding.h"
#include "common/clock.h"
#include "common/memory.h"
#include "tests/simulator/collected.h"
#include "tests/simulator/seeds.h"
#include "tests/simulator/store.h"
#include "tests/support.h"

enum {
    ATTEMPT = 1,
    STOPS = 8,
    PARTS = 200,
};

static const char *const cases[][2] = {
    {"slow-rank,rank=5,from=30,to=50", "slow-rank,rank=5,from=200,to=230"},
    {"slow-rank,rank=2,from=20", "death,rank=7,from=290"},
    {"slow-host,host=1,from=150,to=180", "outage,host=0,from=40,to=48"},
    {"hang,rank=6,from=290"},
    {"slow-link,rank=1,group=dp,percent=300,from=100"},
};

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
static cw_sim_seeds seeds = {.first = 0, .count = 1};
#else
static cw_sim_seeds seeds = {.first = 0, .count = CW_COUNT(cases)};
#endif

static const cw_policy keep_all, keep_no_raw = {{{.age_ns = 1}}},
                                 keep_nothing = {{{.age_ns = 1}, {.age_ns = 1}, {.age_ns = 1}}};

static cw_sim_options job_of(uint64_t number)
{
    cw_sim_options job = cw_sim_defaults();
    job.seed = (int64_t)number;
    job.dp = number % 7 == 6 ? 9 : 2; /* Now and then more ranks than one band of the store. */
    job.ranks_per_host = 4;
    job.steps = 300;
    job.layers = 1;
    job.step_us = 1500000;
    job.stall_s = 150;
    job.skew_ms = 60000;
    job.step_marks = number % 2 == 0;
    job.compute = false;
    const char *const *faults = cases[number % CW_COUNT(cases)];
    for (size_t i = 0; i < CW_COUNT(*cases) && faults[i]; i++)
        cw_sim_add_fault(&job, faults[i]);
    job.transfers = job.faults[0].kind == CW_SIM_SLOW_LINK;
    return job;
}

static int64_t figure(cw_sim_store *at, const char *view, const char *before)
{
    char *rows = cw_sim_store_ask(at, cw_view_find(view), NULL, 0);
    const char *found = strstr(rows, before);
    int64_t value = found ? strtoll(found + strlen(before), NULL, 10) : CW_NULL;
    free(rows);
    return value;
}

static int64_t passes(cw_sim_store *at)
{
    return figure(at, "status", "\"retention_passes\",\"value\":");
}

static void trim(cw_sim_store *at, const cw_policy *policy)
{
    free(cw_sim_store_ask(at, cw_view_find("incidents"), NULL, 0));
    at->options.retention = *policy;
    cw_sim_store_restart(at);
    while (!passes(at))
        cw_sleep_ns(5 * CW_MILLISECOND);
}

static int by_turn(const void *left, const void *right)
{
    const cw_sim_piece *a = left, *b = right;
    return (a->when > b->when) - (a->when < b->when);
}

/* Late by less than the windows that a running job always keeps. */
static cw_array cut_finely(const cw_sim_replay *replay, uint64_t *seed)
{
    cw_array whole = cw_sim_replay_in_order(replay), pieces = {0};
    CW_EACH (const cw_sim_piece, piece, &whole) {
        uint64_t end = piece->ranges[0].end;
        if (!end)
            *CW_PUSH(&pieces, cw_sim_piece) =
                (cw_sim_piece){2 * piece->when, piece->source, .extra = piece->extra};
        for (uint64_t part = 0; part < PARTS && end; part++) {
            double when = (double)(10 * part + 1 + random_below(seed, 25)) / (10 * PARTS);
            *CW_PUSH(&pieces, cw_sim_piece) = (cw_sim_piece){
                when, piece->source, .ranges = {{end * part / PARTS, end * (part + 1) / PARTS}}};
        }
    }
    cw_array_free(&whole);
    cw_array_sort(&pieces, sizeof(cw_sim_piece), by_turn);
    return pieces;
}

/* The last part comes with retention off: with so short an age, a rank's goodbye would close the
 * job before its late batches. */
static void deliver_trimming(cw_sim_store *at, const cw_sim_replay *replay, uint64_t *seed)
{
    cw_array pieces = cut_finely(replay, seed);
    for (size_t stop = 0; stop < STOPS; stop++) {
        size_t first = pieces.count * stop / STOPS, end = pieces.count * (stop + 1) / STOPS;
        if (stop)
            trim(at, &keep_no_raw);
        if (stop + 1 == STOPS) {
            at->options.retention = keep_all;
            cw_sim_store_restart(at);
        }
        cw_sim_store_deliver(at, replay, CW_AT(&pieces, cw_sim_piece, first), end - first);
    }
    cw_array_free(&pieces);
}

static bool agree(cw_sim_store *whole, cw_sim_store *trimmed)
{
    static const char *const views[] = {"incidents", "op-stats", "durations", "matrix", "steps"};
    bool same = true;
    for (size_t i = 0; i < CW_COUNT(views); i++)
        same &= cw_sim_stores_agree(whole, trimmed, cw_view_find(views[i]), NULL, 0);
    return same && figure(trimmed, "incidents", "\"onset_step\":") != CW_NULL;
}

static int64_t bytes_of(cw_reader *reader, cw_key_table table)
{
    int64_t bytes = 0;
    assert_ok(cw_weigh(reader, cw_keys_under(CW_KEY(table, 0), 0), NULL, &bytes));
    return bytes;
}

static void check_holding(cw_reader *reader)
{
    cw_holding holding;
    cw_holding_init(&holding);
    assert_ok(cw_holding_load(reader, ATTEMPT, &holding));
    assert_int_equal(holding.is.chunk_bytes, bytes_of(reader, CW_KEY_CHUNK));
    assert_int_equal(holding.is.match_bytes, bytes_of(reader, CW_KEY_MATCH));
    assert_int_equal(holding.is.summary_bytes, bytes_of(reader, CW_KEY_ROLLUP) +
                                                   bytes_of(reader, CW_KEY_STEPS) +
                                                   bytes_of(reader, CW_KEY_CARRY));
    cw_holding_free(&holding);
}

/* All that is left of an attempt whose rollups have expired is for its incidents. */
static void check_only_kept(cw_reader *reader)
{
    check_holding(reader);
    cw_holding holding;
    cw_holding_init(&holding);
    assert_ok(cw_holding_load(reader, ATTEMPT, &holding));
    assert_int_equal(holding.is.chunk_bytes, holding.is.kept_chunk_bytes);
    assert_int_equal(holding.is.match_bytes, holding.is.kept_match_bytes);
    assert_int_equal(bytes_of(reader, CW_KEY_CHECKPOINT) + bytes_of(reader, CW_KEY_ARRIVAL), 0);
    cw_holding_free(&holding);
}

/* The writer drops the journal's marks, and the keys that ask it to, with its next batch. */
static void check_empty(cw_reader *reader)
{
    for (cw_key_table table = CW_KEY_MARKS; table <= CW_KEY_INCIDENT_NOTE; table++) {
        if (table != CW_KEY_MARKS_JOURNAL && table != CW_KEY_FORGOTTEN && bytes_of(reader, table))
            fail_msg("table %d still has keys", table);
    }
}

static void inspect(cw_sim_store *at, void (*check)(cw_reader *reader))
{
    cw_engine_close(at->engine);
    at->engine = NULL;
    cw_store *store;
    assert_ok(cw_store_open(at->folder, &store));
    cw_reader *reader = cw_reader_live(store);
    check(reader);
    cw_reader_free(reader);
    cw_store_close(store);
    cw_sim_store_restart(at);
}

static void expire_all(cw_sim_store *at, bool has_ended)
{
    trim(at, &(cw_policy){{{.age_ns = 1}, {.age_ns = 1}}});
    inspect(at, has_ended ? check_only_kept : check_holding);
    trim(at, &keep_nothing);
    /* One that has not ended keeps its last windows for an hour. */
    assert_int_equal(figure(at, "jobs", "\"ops\":") == CW_NULL, has_ended);
    inspect(at, has_ended ? check_empty : check_holding);
}

static bool holds_for(uint64_t number)
{
    uint64_t seed = number + 1;
    cw_sim_options job = job_of(number);
    cw_sim_replay replay = cw_sim_replay_capture_every(&job, false, 2000);
    cw_sim_store whole, trimmed;
    cw_sim_store_open(&whole);
    cw_sim_store_open(&trimmed);
    cw_array in_order = cw_sim_replay_in_order(&replay);
    cw_sim_store_deliver(&whole, &replay, in_order.items, in_order.count);
    cw_array_free(&in_order);
    deliver_trimming(&trimmed, &replay, &seed);

    int64_t ops = figure(&whole, "jobs", "\"ops\":");
    assert_true(figure(&trimmed, "storage", "\"expired_records\":") > ops / 4);
    bool holds = agree(&whole, &trimmed);
    trim(&trimmed, &keep_no_raw);
    holds &= agree(&whole, &trimmed);
    inspect(&trimmed, check_holding);
    char *row = cw_sim_store_ask(&whole, cw_view_find("jobs"), NULL, 0);
    expire_all(&trimmed, strstr(row, "\"finished\""));
    free(row);
    if (!holds)
        print_error("That was seed %" PRIu64 "\n", number);
    cw_sim_store_close(&whole);
    cw_sim_store_close(&trimmed);
    cw_sim_replay_free(&replay);
    return holds;
}

TEST(expiry_changes_no_incident_and_no_total_and_leaves_nothing)
{
    assert_int_equal(cw_sim_seeds_failing(seeds, holds_for), 0);
}

int main(int argc, char **argv)
{
    cw_sim_seeds_read(&seeds, argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expiry_changes_no_incident_and_no_total_and_leaves_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
