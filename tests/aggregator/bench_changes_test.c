#include <stdlib.h>

#include "aggregator/analysis/phrase.h"
#include "aggregator/data/bench_changes.h"
#include "tests/support.h"

static cw_error *import_into(cw_store *store, int system)
{
    Commwatch__V1__BenchRun run = COMMWATCH__V1__BENCH_RUN__INIT, *runs = &run;
    Commwatch__V1__BenchLog log = COMMWATCH__V1__BENCH_LOG__INIT;
    log.file = "run.log";
    log.runs = &runs;
    log.n_runs = 1;
    cw_phrase name = cw_phrase_of("%d", system);
    Commwatch__V1__BenchImportRequest request = COMMWATCH__V1__BENCH_IMPORT_REQUEST__INIT;
    request.system = name.text;
    request.log = &log;
    Commwatch__V1__BenchChange change = COMMWATCH__V1__BENCH_CHANGE__INIT;
    change.kind_case = COMMWATCH__V1__BENCH_CHANGE__KIND_IMPORT_REQUEST;
    change.import_request = &request;
    cw_bench_outcome outcome = {0};
    cw_error *error = cw_bench_change(store, &change, &outcome);
    cw_bench_outcome_free(&outcome);
    return error;
}

TEST(a_full_store_takes_logs_but_no_further_system)
{
    char *folder = scratch_folder();
    cw_store *store;
    assert_ok(cw_store_open(folder, &store));
    for (int system = 0; system < 256; system++)
        assert_ok(import_into(store, system));
    assert_fails(import_into(store, 256), CW_FAILED, "256 systems");
    assert_ok(import_into(store, 0));
    cw_store_close(store);
    free(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_store_takes_logs_but_no_further_system),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
