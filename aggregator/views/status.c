#include "aggregator/views/request.h"
#include "common/clock.h"

static const cw_column columns[] = {
    {"name", CW_VALUE_TEXT, "", "what is counted"},
    {"value", CW_VALUE_INT, "",
     "since the aggregator started, or at present for states, sizes and queues"},
};

static cw_error *list_status(cw_request *request)
{
    cw_counters *counters = request->counters;
    cw_store *store = request->store;
    const cw_vitals *vitals = request->vitals;
    const struct {
        const char *name;
        int64_t value;
    } rows[] = {
        {"disk_full", vitals->state == CW_STATE_DISK_FULL},
        {"failed", vitals->state == CW_STATE_FAILED},
        {"disk_free_bytes", vitals->free_bytes},
        {"requests_queued", vitals->requests_queued},
        {"jobs_held_back", vitals->jobs_held_back},
        {"analysis_lag_ms", vitals->analysis_lag_ns / CW_MILLISECOND},
        {"long_queries_running", vitals->long_queries_running},
        {"long_queries_waiting", vitals->long_queries_waiting},
        {"commits", counters->commits},
        {"batches_stored", counters->batches_stored},
        {"batches_repeated", counters->batches_repeated},
        {"batches_refused", counters->batches_refused},
        {"records_filed", counters->records_filed},
        {"log_entries_waiting", counters->log_entries_waiting},
        {"windows_analysed", counters->windows_analysed},
        {"queries", counters->queries},
        {"rollups_read_by_queries", counters->rollups_read_by_queries},
        {"raw_chunks_read_by_queries", counters->raw_chunks_read_by_queries},
        {"retention_passes", counters->retention_passes},
        {"attempts_expired", counters->attempts_expired},
        {"metadata_bytes", (int64_t)cw_store_size(store, CW_FAMILY_METADATA)},
        {"log_bytes", (int64_t)cw_store_size(store, CW_FAMILY_LOG)},
        {"raw_bytes", (int64_t)cw_store_size(store, CW_FAMILY_RAW)},
        {"match_bytes", (int64_t)cw_store_size(store, CW_FAMILY_MATCHES)},
        {"rollup_bytes", (int64_t)cw_store_size(store, CW_FAMILY_ROLLUPS)},
        {"incident_bytes", (int64_t)cw_store_size(store, CW_FAMILY_INCIDENTS)},
        {"checkpoint_bytes", (int64_t)cw_store_size(store, CW_FAMILY_CHECKPOINTS)},
        {"store_memory_bytes", (int64_t)cw_store_memory(store)},
    };
    for (size_t i = 0; i < CW_COUNT(rows); i++)
        CW_TRY(CW_ROW(request, columns, cw_text(rows[i].name), cw_int(rows[i].value)));
    return NULL;
}

const cw_view cw_status_view = {
    .name = "status",
    .summary = "the aggregator's own counters and the store's size",
    .example = "commwatch status --server 127.0.0.1:7460",
    .is_immediate = true,
    CW_PARAMETERS(NULL),
    CW_COLUMNS(columns),
    .run = list_status,
};
