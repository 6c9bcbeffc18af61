/* A run of the detectors that follows a job, round by round, finds what one pass over it finds. */
#include <stdlib.h>
#include <string.h>

#include "aggregator/data/incidents.h"
#include "aggregator/ingest/filing.h"
#include "common/clock.h"
#include "common/memory.h"
#include "tests/simulator/collected.h"
#include "tests/support.h"

#define ROUND_NS (170 * CW_MILLISECOND)

typedef struct {
    char *folder;
    cw_store *store;
    cw_reader *reader;
    cw_round round;
    cw_filing filing;
    cw_counters counters;
} site;

static void open_site(site *s)
{
    *s = (site){.folder = scratch_folder()};
    assert_ok(cw_store_open(s->folder, &s->store));
    s->reader = cw_reader_live(s->store);
    s->round.write = cw_write_new(s->store);
    assert_ok(cw_filing_open(&s->filing, s->reader, 1));
    s->filing.data.counters = &s->counters;
}

static void file(site *s, const cw_records *records)
{
    cw_array block = {0};
    cw_records_encode(records, &block);
    cw_logged_batch batch = {
        1, "job", "launch", CW_ORIGIN_FILE, .block = block.items, .block_size = block.count};
    s->round.now_ns = cw_monotonic_ns();
    assert_ok(cw_filing_add(&s->filing, &batch, false, &s->round));
    assert_ok(cw_filing_put(&s->filing));
    assert_ok(cw_write_commit(s->round.write, false));
    cw_array_free(&block);
}

static void diagnose(site *s, int64_t filed_by_ns)
{
    bool finished = true;
    s->filing.diagnosis.resting_ns = 0;
    assert_ok(cw_diagnose(&s->filing.diagnosis, &s->filing.data,
                          &(cw_diagnosis_goal){1, filed_by_ns, INT64_MAX}, s->round.write,
                          &finished));
}

/* Asks for the incidents, which must be some, and gives them encoded. */
static cw_array close_site(site *s)
{
    cw_array incidents = {0}, bytes = {0};
    diagnose(s, cw_monotonic_ns());
    assert_ok(cw_incidents_load(s->reader, 1, &incidents));
    assert_true(incidents.count > 0);
    CW_EACH (const cw_incident, incident, &incidents)
        cw_incident_encode(incident, &bytes);
    cw_incidents_free(&incidents);
    cw_filing_close(&s->filing);
    cw_write_free(s->round.write);
    cw_reader_free(s->reader);
    cw_store_close(s->store);
    free(s->folder);
    return bytes;
}

/* A record is sent when it ends. With `mishaps`, one in so many is late or comes twice. */
static cw_array cut_into_rounds(const cw_records *all, uint64_t mishaps)
{
    cw_array rounds = {0};
    uint64_t seed = 1;
    int64_t origin_ns = cw_records_at(all, CW_OP, 0)->start_ns;
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        bool ends = kind == CW_OP || kind == CW_STEP || kind == CW_TASK || kind == CW_COMPUTE;
        for (size_t i = 0; i < all->of[kind].count; i++) {
            const cw_step *record = (const cw_step *)cw_records_at(all, kind, i);
            size_t due = ends ? (size_t)cw_max(0, (record->end_ns - origin_ns) / ROUND_NS) : 0;
            bool is_odd = mishaps && !random_below(&seed, mishaps);
            size_t late = due + (is_odd ? 1 + random_below(&seed, 6) : 0);
            while (rounds.count <= late)
                *CW_PUSH(&rounds, cw_records) = (cw_records){0};
            cw_records_copy(CW_AT(&rounds, cw_records, late), kind, record, &all->symbols);
            if (is_odd && random_below(&seed, 2))
                cw_records_copy(CW_AT(&rounds, cw_records, due), kind, record, &all->symbols);
        }
    }
    return rounds;
}

/* Frees them. Returns the share of the rounds in which chunks were read. */
static double follow_records(cw_records all, uint64_t mishaps)
{
    cw_array rounds = cut_into_rounds(&all, mishaps);
    site *s = cw_alloc(sizeof *s);
    open_site(s);
    file(s, &all);
    cw_array expected = close_site(s);
    open_site(s);
    double reading = 0;
    CW_EACH (cw_records, round, &rounds) {
        s->counters.raw_chunks_read_by_queries = 0;
        file(s, round);
        diagnose(s, CW_NULL);
        reading += (s->counters.raw_chunks_read_by_queries > 0) / (double)rounds.count;
        cw_records_free(round);
    }
    cw_array found = close_site(s);
    assert_int_equal(found.count, expected.count);
    assert_memory_equal(found.items, expected.items, found.count);
    free(s);
    cw_array_free(&found);
    cw_array_free(&expected);
    cw_array_free(&rounds);
    cw_records_free(&all);
    return reading;
}

static double follow(const cw_sim_options *job, uint64_t mishaps)
{
    return follow_records(cw_sim_collect(job), mishaps);
}

static cw_sim_options slow_job(void)
{
    cw_sim_options job = cw_sim_defaults();
    job.dp = 3;
    job.steps = 80;
    cw_sim_add_fault(&job, "slow-rank,rank=5,from=6");
    return job;
}

TEST(a_job_that_reports_on_time_is_not_read_back)
{
    cw_sim_options job = slow_job();
    job.sends = "paired"; /* Calls that start together. */
    assert_true(follow(&job, 0) < 0.25);
}

TEST(nor_mostly_is_one_without_step_marks)
{
    cw_sim_options job = slow_job();
    job.step_marks = false;
    assert_true(follow(&job, 0) < 0.5);
}

TEST(nor_is_one_whose_compute_is_sampled)
{
    cw_sim_options job = slow_job();
    cw_records all = cw_sim_collect(&job);
    CW_EACH (cw_compute, compute, &all.of[CW_COMPUTE])
        compute->form = CW_COMPUTE_SAMPLE;
    assert_true(all.of[CW_COMPUTE].count > 0);
    assert_true(follow_records(all, 0) < 0.25);
}

TEST(late_and_repeated_records_change_nothing)
{
    for (uint64_t mishaps = 20; mishaps <= 2000; mishaps *= 10) {
        cw_sim_options job = slow_job();
        job.sends = "paired";
        job.transfers = mishaps == 2000;
        job.step_marks = mishaps != 200;
        follow(&job, mishaps);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_reports_on_time_is_not_read_back),
        cmocka_unit_test(nor_mostly_is_one_without_step_marks),
        cmocka_unit_test(nor_is_one_whose_compute_is_sampled),
        cmocka_unit_test(late_and_repeated_records_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
