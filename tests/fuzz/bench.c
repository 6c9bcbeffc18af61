/* A benchmark's log, or a change to a system as a client sends it, through the store to the views.
 */
#include <string.h>

#include "aggregator/data/bench_changes.h"
#include "aggregator/data/bench_messages.h"
#include "aggregator/server/messages.h"
#include "cli/bench/logs/reader.h"
#include "tests/fuzz/store.h"
#include "tests/fuzz/tools.h"

#define SYSTEM "system"

enum {
    TURNS = 8
};

static const char sample[] = "# Collective test starting: all_gather_perf\n"
                             "# nThread 1 nGpus 1 warmup iters: 50 iters: 20 validation: 1\n"
                             "#  Rank 0 Group 0 Pid 1 on a device 0 [0x04] GPU\n"
                             "#  Rank 1 Group 0 Pid 2 on b device 0 [0x04] GPU\n"
                             "#  in-place\n"
                             "#  size count type redop root time algbw busbw #wrong\n"
                             "33554432 8388608 half none -1 400.0 83.89 41.94 0\n"
                             "# Out of bounds values : 0 OK\n";

static void apply(const Commwatch__V1__BenchChange *change)
{
    cw_bench_outcome outcome = {0};
    cw_error *error = cw_bench_change(cw_engine_store(cw_fuzz_engine()), change, &outcome);
    REQUIRE(!error || error->code == CW_USAGE || error->code == CW_NOT_FOUND);
    cw_error_free(error);
    cw_bench_outcome_free(&outcome);
}

/* Leaves the store as it was, so that a finding can be repeated alone. */
static void show_and_delete(char *system, unsigned style)
{
    const cw_argument arguments[] = {{"system", system}, {"nodes", "64"}};
    /* A report takes long, so each input gets only some of the views. */
    for (size_t i = 0; cw_views[i]; i++) {
        bool is_asked = strstr(cw_views[i]->name, "bench-") && (i + style) % TURNS == 0;
        for (size_t count = 1; is_asked && count <= 2; count++)
            cw_fuzz_ask(&(cw_query){cw_views[i]->name, arguments, count}, style / TURNS);
    }
    Commwatch__V1__BenchDeleteRequest request = COMMWATCH__V1__BENCH_DELETE_REQUEST__INIT;
    request.system = system;
    Commwatch__V1__BenchChange change = COMMWATCH__V1__BENCH_CHANGE__INIT;
    change.kind_case = COMMWATCH__V1__BENCH_CHANGE__KIND_DELETE_REQUEST;
    change.delete_request = &request;
    apply(&change);
}

/* Appends the BenchChange that imports the text. */
static void read_log(const void *data, size_t size, cw_array *bytes)
{
    cw_input *input = cw_input_over((cw_bytes){data, size});
    cw_symbols texts = {0};
    cw_array warnings = {0}, encoded = {0};
    cw_bench_log log = {"file", .stated = CW_BENCH_NOTHING_STATED};
    cw_error_free(cw_bench_read(input, &texts, &log, &warnings));
    CW_EACH (const cw_bench_run, run, &log.runs) {
        REQUIRE(run->suite && cw_bench_run_is_sound(run) == !run->failure);
        CW_EACH (const cw_bench_row, row, &run->rows)
            REQUIRE(row->size_bytes >= 0 && !(row->in_place.latency_s < 0));
    }
    cw_bench_log_encode(&log, &encoded);
    Commwatch__V1__BenchImportRequest request = COMMWATCH__V1__BENCH_IMPORT_REQUEST__INIT;
    request.system = SYSTEM;
    request.log = commwatch__v1__bench_log__unpack(NULL, encoded.count, encoded.items);
    REQUIRE(request.log && request.log->n_runs == log.runs.count);
    Commwatch__V1__BenchChange change = COMMWATCH__V1__BENCH_CHANGE__INIT;
    change.kind_case = COMMWATCH__V1__BENCH_CHANGE__KIND_IMPORT_REQUEST;
    change.import_request = &request;
    cw_message_append(bytes, &change.base);
    commwatch__v1__bench_log__free_unpacked(request.log, NULL);
    cw_bench_runs_free(&log.runs);
    cw_array_free(&encoded);
    cw_array_free(&warnings);
    cw_symbols_free(&texts);
    cw_input_close(input);
}

void cw_fuzz_bench_change(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    (void)target;
    Commwatch__V1__BenchChange *change = commwatch__v1__bench_change__unpack(NULL, size, data);
    if (!change)
        return;
    /* Only the marks of deletions pile up, so the store need seldom be reset. */
    if (size % TURNS == 0)
        cw_fuzz_store_turn();
    apply(change);
    if (change->kind_case == COMMWATCH__V1__BENCH_CHANGE__KIND_IMPORT_REQUEST)
        show_and_delete(change->import_request->system, (unsigned)size);
    commwatch__v1__bench_change__free_unpacked(change, NULL);
}

void cw_fuzz_bench_log(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    cw_array change = {0};
    read_log(data, size, &change);
    cw_fuzz_bench_change(target, change.items, change.count);
    cw_array_free(&change);
}

bool cw_fuzz_bench_change_seed(size_t index, cw_array *bytes)
{
    if (!index)
        read_log(sample, strlen(sample), bytes);
    return !index;
}
