/* What only a live source can show: positions, attempts, precedence and snapshots. */
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "agent/packer.h"
#include "aggregator/analysis/match.h"
#include "aggregator/engine.h"
#include "aggregator/health.h"
#include "common/clock.h"
#include "common/json_sink.h"
#include "common/memory.h"
#include "storage/store.h"
#include "tests/support.h"

#define EPOCH (1790000000 * CW_SECOND)

static char *folder;
static cw_engine *engine;

static int open_engine(void **state)
{
    (void)state;
    folder = scratch_folder();
    assert_ok(cw_engine_open(folder, &(cw_engine_options){0}, &engine));
    return 0;
}

static int close_engine(void **state)
{
    (void)state;
    cw_engine_close(engine);
    free(folder);
    return 0;
}

static void restart(void)
{
    cw_engine_close(engine);
    assert_ok(cw_engine_open(folder, &(cw_engine_options){0}, &engine));
}

typedef struct {
    sem_t done;
    cw_code code;
} outcome;

static void note_outcome(void *context, uint64_t id, const cw_array *undefined,
                         const cw_error *error)
{
    (void)id, (void)undefined;
    outcome *result = context;
    result->code = error ? error->code : 0;
    sem_post(&result->done);
}

/* Frees the request. Returns its error code, or 0. */
static cw_code submit(cw_array *request)
{
    outcome result = {0};
    sem_init(&result.done, 0, 0);
    cw_engine_submit(engine, request->items, request->count, note_outcome, &result);
    sem_wait(&result.done);
    cw_array_free(request);
    return result.code;
}

/* Frees the records. Returns the last request's error code, or 0. */
static cw_code deliver(cw_uplink_batch batch, cw_records *records)
{
    cw_packer packer = {0};
    batch.records = records;
    cw_packer_add(&packer, &batch);
    cw_code code = 0;
    for (cw_packed request; cw_packer_take(&packer, true, &request);)
        code = submit(&request.bytes);
    cw_packer_free(&packer);
    cw_records_free(records);
    return code;
}

static cw_uplink_source process(uint64_t id, const char *token, uint32_t rank, int64_t started_s)
{
    return (cw_uplink_source){
        id, "job", token, CW_ORIGIN_API, id, rank, EPOCH + started_s * CW_SECOND, 0};
}

static cw_op *add_op(cw_records *records, int64_t rank, int64_t seq, int64_t duration_ms)
{
    cw_op *op = cw_records_add(records, CW_OP);
    op->position = op->seq = seq;
    op->rank = rank;
    op->start_ns = EPOCH + seq * CW_SECOND;
    op->end_ns = op->start_ns + duration_ms * CW_MILLISECOND;
    op->group = cw_symbols_add(&records->symbols, "g");
    op->type = cw_symbols_add(&records->symbols, "all_reduce");
    return op;
}

/* All-reduces whose numbers are their positions. */
static void send_ops(cw_uplink_source source, uint64_t first, uint64_t end, int64_t duration_ms)
{
    cw_records records = {0};
    for (uint64_t seq = first; seq < end; seq++)
        add_op(&records, source.rank, (int64_t)seq, duration_ms);
    cw_uplink_range range = {first, end};
    assert_int_equal(
        deliver((cw_uplink_batch){.source = &source, .ranges = &range, .range_count = 1}, &records),
        0);
}

typedef struct {
    cw_sink sink;
    const char *column;
    size_t index;
    cw_array text;
} column_sink;

static cw_error *find_column(cw_sink *sink, const cw_column *columns, size_t count)
{
    column_sink *wanted = (column_sink *)sink;
    while (wanted->index < count && strcmp(columns[wanted->index].name, wanted->column) != 0)
        wanted->index++;
    assert_true(wanted->index < count);
    return NULL;
}

static cw_error *take_cell(cw_sink *sink, const cw_value *cells)
{
    column_sink *wanted = (column_sink *)sink;
    cw_array_append(&wanted->text, " ", wanted->text.count > 0);
    cw_json_append(&wanted->text, &cells[wanted->index]);
    return NULL;
}

static cw_error *skip_note(cw_sink *sink, const char *text)
{
    (void)sink, (void)text;
    return NULL;
}

/* `expected` is the column's cells as JSON, with spaces between. */
static void assert_column(const char *view, const char *column, const char *expected)
{
    column_sink wanted = {.sink = {find_column, take_cell, skip_note}, .column = column};
    cw_query query = {view, &(cw_argument){"job", "job"}, strcmp(view, "jobs") != 0,
                      .wait_for_analysis = true};
    assert_ok(cw_engine_query(engine, &query, &wanted.sink));
    cw_array_append(&wanted.text, "", 1);
    assert_string_equal(wanted.text.items, expected);
    cw_array_free(&wanted.text);
}

TEST(a_gap_is_a_loss_until_it_is_filled)
{
    send_ops(process(1, "t", 0, 0), 3, 5, 1);
    send_ops(process(1, "t", 0, 0), 9, 10, 1);
    assert_column("ranks", "losses", "{\"not delivered\":7}");
    restart();
    send_ops(process(1, "t", 0, 0), 0, 8, 1);
    assert_column("jobs", "dropped", "1");
    send_ops(process(1, "t", 0, 0), 8, 9, 1);
    assert_column("jobs", "dropped", "0");
    assert_column("jobs", "ops", "10");
}

TEST(positions_that_are_stored_are_trimmed_whatever_they_hold)
{
    send_ops(process(1, "t", 0, 0), 0, 4, 1);
    restart();
    send_ops(process(1, "t", 0, 0), 2, 6, 100);
    assert_column("durations", "elapsed_ms", "204");
}

TEST(attempts_go_by_token_and_are_numbered_by_start_not_arrival)
{
    send_ops(process(1, "second", 0, 100), 0, 2, 1);
    send_ops(process(2, "first", 0, 0), 0, 5, 1);
    restart();
    send_ops(process(3, "second", 1, 100), 0, 2, 1);
    send_ops(process(4, "first", 1, 0), 0, 5, 1);
    assert_column("attempts", "token", "\"first\" \"second\"");
    assert_column("attempts", "ops", "10 4");
    assert_column("jobs", "ops", "4");
}

TEST(a_rank_that_starts_again_under_one_token_begins_an_attempt)
{
    /* Three launches 10 s apart. Rank 1's clock is a minute slow, and its agent is late. */
    for (uint64_t launch = 0; launch < 3; launch++)
        send_ops(process(10 + launch, "same", 0, 10 * (int64_t)launch), 0, launch + 1, 1);
    restart();
    for (uint64_t launch = 0; launch < 3; launch++)
        send_ops(process(20 + launch, "same", 1, 10 * (int64_t)launch - 60), 0, launch + 1, 1);
    assert_column("attempts", "ops", "2 4 6");
}

TEST(without_a_token_processes_far_apart_in_time_are_not_one_launch)
{
    send_ops(process(1, "", 0, 0), 0, 1, 1);
    send_ops(process(2, "", 1, 70), 0, 1, 1);
    send_ops(process(3, "", 2, 86400), 0, 1, 1);
    assert_column("attempts", "ranks", "2 1");
}

TEST(of_two_sources_for_one_group_the_higher_wins_and_none_is_added)
{
    cw_uplink_source library = process(2, "t", 0, 0), framework = process(3, "t", 0, 0);
    library.origin = CW_ORIGIN_LIBRARY;
    framework.origin = CW_ORIGIN_FRAMEWORK;
    send_ops(process(1, "t", 0, 0), 0, 20, 1);
    assert_column("durations", "elapsed_ms", "20");
    send_ops(library, 0, 2, 7);
    send_ops(framework, 0, 20, 100);
    assert_column("durations", "elapsed_ms", "14");
}

/* One operation of a profiler's capture, with the rank's compute or the vendor's figure for it. */
static void send_form(uint32_t rank, cw_origin origin, const char *group, int64_t duration_ms)
{
    cw_uplink_source source = {.id = 100 * rank + origin, "job", "import", origin};
    cw_records records = {0};
    cw_op *op = add_op(&records, rank, 0, duration_ms);
    op->position = CW_NULL;
    op->start_ns += origin; /* Each form rounds in its own way. */
    op->end_ns += origin;
    op->group = cw_symbols_add(&records.symbols, group);
    if (origin == CW_ORIGIN_SUMMARY) {
        cw_reported *figure = cw_records_add(&records, CW_REPORTED);
        figure->rank = rank;
        figure->metric = CW_METRIC_COMPUTING;
        figure->total_ns = 4000;
    } else {
        cw_compute *compute = cw_records_add(&records, CW_COMPUTE);
        compute->rank = rank;
        compute->start_ns = EPOCH;
        compute->end_ns = EPOCH + 1000 * (int64_t)origin;
    }
    assert_int_equal(deliver((cw_uplink_batch){.source = &source}, &records), 0);
}

TEST(a_ranks_best_form_of_a_capture_counts_alone_and_forms_match_each_other)
{
    send_form(0, CW_ORIGIN_KERNEL_LIST, "586", 50);
    assert_column("overlap", "computing_us", "2");
    send_form(0, CW_ORIGIN_SUMMARY, "17586", 50);
    send_form(1, CW_ORIGIN_SUMMARY, "17586", 10);
    assert_column("durations", "elapsed_ms", "50 10");
    assert_column("overlap", "computing_us", "4 4");
    send_form(0, CW_ORIGIN_TRACE, "17586", 50);
    assert_column("durations", "elapsed_ms", "50 10");
    assert_column("overlap", "computing_us", "44 4");
    assert_column("slow-cards", "difference_ms", "40");
    send_form(1, CW_ORIGIN_TRACE, "17586", 11);
    assert_column("ops", "waited_for", "1 null");
}

TEST(a_damaged_capture_gives_way_only_to_its_own_whole_form)
{
    cw_uplink_source whole = {.id = 1, "job", "import", CW_ORIGIN_TRACE}, cut = whole;
    cut.id = 2;
    cut.origin = CW_ORIGIN_DAMAGED;
    send_ops(whole, 0, 3, 1);
    send_ops(cut, 10, 12, 100);
    assert_column("durations", "elapsed_ms", "203");
    whole.id = 3;
    send_ops(whole, 11, 14, 10);
    assert_column("durations", "elapsed_ms", "33");
}

static void send_state(cw_uplink_source source, uint64_t snapshot, cw_liveness liveness,
                       int pending)
{
    cw_records records = {0};
    cw_progress *beat = cw_records_add(&records, CW_PROGRESS);
    beat->rank = source.rank;
    beat->start_ns = EPOCH;
    beat->liveness = liveness;
    for (int seq = 0; seq < pending; seq++) {
        cw_op *op = add_op(&records, source.rank, seq, 0);
        op->end_ns = op->position = CW_NULL;
    }
    assert_int_equal(deliver((cw_uplink_batch){.source = &source, .snapshot = snapshot}, &records),
                     0);
}

TEST(the_latest_snapshot_stands_whenever_it_arrives)
{
    send_state(process(1, "t", 0, 0), 5, CW_ALIVE, 2);
    send_state(process(2, "t", 1, 0), 9, CW_DIED, 0);
    assert_column("ranks", "pending", "2 0");
    assert_column("jobs", "state", "\"running\"");
    send_state(process(1, "t", 0, 0), 7, CW_EXITED, 0);
    restart();
    send_state(process(1, "t", 0, 0), 6, CW_ALIVE, 1);
    assert_column("ranks", "state", "\"exited\" \"died\"");
    assert_column("jobs", "state", "\"failed\"");
}

TEST(a_token_that_is_used_again_does_not_fill_an_earlier_launch)
{
    /* Two ranks; then four, whose new ranks report first. */
    static const uint32_t launches[][3] = {{0, 2, 0}, {1, 2, 0}, {3, 4, 9},
                                           {2, 4, 9}, {0, 4, 9}, {1, 4, 9}};
    for (uint64_t i = 0; i < CW_COUNT(launches); i++) {
        cw_uplink_source source = process(i + 1, "none", launches[i][0], launches[i][2]);
        source.world_size = launches[i][1];
        send_ops(source, 0, 1, 1);
    }
    assert_column("attempts", "ranks", "2 4");
}

TEST(a_latecomer_joins_only_a_launch_that_still_goes_on)
{
    cw_uplink_source first = process(1, "t", 0, 0), late = process(2, "t", 1, 3600);
    send_ops(first, 0, 1, 1);
    send_ops(late, 0, 1, 1);
    assert_column("attempts", "ranks", "2");
    send_state(first, 0, CW_EXITED, 0);
    send_state(late, 0, CW_DIED, 0);
    send_ops(process(3, "t", 2, 7200), 0, 1, 1);
    assert_column("attempts", "ranks", "2 1");
}

TEST(files_never_join_a_live_attempt)
{
    send_ops(process(1, "", 0, 0), 0, 1, 1);
    send_ops((cw_uplink_source){.id = 2, .job = "job", .origin = CW_ORIGIN_FILE, .rank = 1}, 0, 1,
             1);
    assert_column("attempts", "ranks", "1 1");
}

/* Our own packer would never put this much in one request. Serialised requests add up when joined.
 */
TEST(one_request_may_hold_more_than_one_round_can)
{
    enum {
        BATCHES = 9,
        ROWS = 30000
    };
    cw_uplink_source source = process(1, "t", 0, 0);
    cw_array request = {0};
    for (uint64_t first = 0; first < BATCHES * ROWS; first += ROWS) {
        cw_records records = {0};
        for (int64_t seq = (int64_t)first; seq < (int64_t)first + ROWS; seq++) {
            cw_op *op = add_op(&records, 0, seq, 0);
            op->start_ns = op->end_ns = EPOCH + seq;
            op->seq *= CW_PAGE_MATCHES; /* A page for each is more memory than a round may take. */
        }
        cw_packer packer = {0};
        cw_packer_add(&packer, &(cw_uplink_batch){&source, &(cw_uplink_range){first, first + ROWS},
                                                  1, &records, 0});
        for (cw_packed part; cw_packer_take(&packer, true, &part); cw_array_free(&part.bytes))
            cw_array_append(&request, part.bytes.items, part.bytes.count);
        cw_packer_free(&packer);
        cw_records_free(&records);
    }
    assert_int_equal(submit(&request), 0);
    restart();
    assert_column("jobs", "ops", "270000");
}

static cw_error *count_entry(void *count, const cw_key *key, const void *value, size_t size)
{
    (void)key, (void)value, (void)size;
    ++*(int *)count;
    return NULL;
}

TEST(a_quiet_window_is_one_chunk_however_many_rounds_filled_it)
{
    for (uint64_t seq = 0; seq < 3; seq++) {
        send_ops(process(1, "t", 0, 0), seq, seq + 1, 10);
        assert_column("jobs", "ops", (char[]){(char)('1' + seq), '\0'});
    }
    assert_column("ops", "seq", "0 1 2");
    int chunks = 0;
    cw_reader *reader = cw_reader_live(cw_engine_store(engine));
    assert_ok(cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_CHUNK, 0), 0), count_entry, &chunks));
    cw_reader_free(reader);
    assert_int_equal(chunks, 1);
}

TEST(unusable_records_are_counted_and_a_batch_without_a_job_is_refused)
{
    cw_uplink_source source = process(1, "t", 0, 0);
    cw_uplink_batch batch = {
        .source = &source, .ranges = &(cw_uplink_range){0, 3}, .range_count = 1};
    cw_records records = {0};
    add_op(&records, 0, 0, 1);
    add_op(&records, 0, 1, -1);
    add_op(&records, CW_MAX_RANKS, 2, 1);
    assert_int_equal(deliver(batch, &records), 0);
    assert_column("ranks", "losses", "{\"unusable\":2}");
    source.job = "";
    add_op(&records, 0, 0, 1);
    assert_int_equal(deliver(batch, &records), CW_CORRUPT);
    assert_column("jobs", "ops", "1");
}

static cw_code send_every_other(const cw_uplink_source *source, uint64_t first, size_t count)
{
    cw_uplink_range *ranges = cw_alloc(count * sizeof *ranges);
    for (uint64_t i = 0; i < count; i++)
        ranges[i] = (cw_uplink_range){first + 2 * i, first + 2 * i + 1};
    cw_records none = {0};
    cw_code code =
        deliver((cw_uplink_batch){.source = source, .ranges = ranges, .range_count = count}, &none);
    free(ranges);
    return code;
}

TEST(a_source_has_a_bounded_number_of_gaps_and_may_always_fill_them)
{
    cw_uplink_source source = process(1, "t", 0, 0);
    assert_int_equal(send_every_other(&source, 1, 65536), 0);
    assert_int_equal(send_every_other(&source, 200000, 1), CW_CORRUPT);
    assert_int_equal(send_every_other(&source, 131072, 1), 0);
    assert_int_equal(send_every_other(&source, 2, 1), 0);
    assert_int_equal(send_every_other(&source, 200000, 1), 0);
}

static _Atomic int64_t skipped_ns;

/* The linker puts it in the place of cw_wall_ns(). */
int64_t skipping_clock(void) __asm__("__wrap_cw_wall_ns");
int64_t skipping_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * CW_SECOND + now.tv_nsec + skipped_ns;
}

static cw_error *take_passes(cw_sink *sink, const cw_value *cells)
{
    if (strcmp(cells[0].text, "retention_passes") == 0)
        ((column_sink *)sink)->index = (size_t)cells[1].integer;
    return NULL;
}

static size_t retention_passes(void)
{
    column_sink wanted = {.sink = {find_column, take_passes, skip_note}, .column = "name"};
    assert_ok(cw_engine_query(engine, &(cw_query){.view = "status"}, &wanted.sink));
    return wanted.index;
}

static void wait_for_passes(size_t count)
{
    while (retention_passes() < count)
        cw_sleep_ns(10 * CW_MILLISECOND);
}

TEST(hours_in_which_the_store_takes_nothing_do_not_end_a_running_job)
{
    cw_engine_close(engine);
    cw_engine_options options = {.retention.of[CW_CLASS_RAW].age_ns = 600 * CW_SECOND};
    assert_ok(cw_engine_open(folder, &options, &engine));
    cw_uplink_source source = process(1, "t", 0, 0);
    send_ops(source, 0, 2, 1);
    assert_column("incidents", "kind", "");
    wait_for_passes(1);

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, usual.rlim_max});
    cw_code at_first = deliver((cw_uplink_batch){.source = &source}, &(cw_records){0});
    skipped_ns += 7200 * CW_SECOND;
    cw_code later = deliver((cw_uplink_batch){.source = &source}, &(cw_records){0});
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_true(at_first && later);
    while (cw_engine_health(engine).state != CW_STATE_OK)
        cw_sleep_ns(10 * CW_MILLISECOND);
    wait_for_passes(retention_passes() + 1);

    send_ops(source, 2, 4, 1); /* From the spool, for the window that it had got to. */
    assert_column("jobs", "dropped", "0");
    assert_column("jobs", "ops", "4");
}

#define ENGINE_TEST(name) cmocka_unit_test_setup_teardown(name, open_engine, close_engine)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_gap_is_a_loss_until_it_is_filled),
        ENGINE_TEST(positions_that_are_stored_are_trimmed_whatever_they_hold),
        ENGINE_TEST(attempts_go_by_token_and_are_numbered_by_start_not_arrival),
        ENGINE_TEST(a_rank_that_starts_again_under_one_token_begins_an_attempt),
        ENGINE_TEST(without_a_token_processes_far_apart_in_time_are_not_one_launch),
        ENGINE_TEST(of_two_sources_for_one_group_the_higher_wins_and_none_is_added),
        ENGINE_TEST(a_ranks_best_form_of_a_capture_counts_alone_and_forms_match_each_other),
        ENGINE_TEST(a_damaged_capture_gives_way_only_to_its_own_whole_form),
        ENGINE_TEST(the_latest_snapshot_stands_whenever_it_arrives),
        ENGINE_TEST(a_token_that_is_used_again_does_not_fill_an_earlier_launch),
        ENGINE_TEST(a_latecomer_joins_only_a_launch_that_still_goes_on),
        ENGINE_TEST(files_never_join_a_live_attempt),
        ENGINE_TEST(one_request_may_hold_more_than_one_round_can),
        ENGINE_TEST(a_quiet_window_is_one_chunk_however_many_rounds_filled_it),
        ENGINE_TEST(unusable_records_are_counted_and_a_batch_without_a_job_is_refused),
        ENGINE_TEST(a_source_has_a_bounded_number_of_gaps_and_may_always_fill_them),
        ENGINE_TEST(hours_in_which_the_store_takes_nothing_do_not_end_a_running_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
