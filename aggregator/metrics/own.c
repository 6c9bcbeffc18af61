/* The aggregator itself. None of this reads the store. */
#include "aggregator/metrics/scrape.h"
#include "common/clock.h"

static const cw_metric_family
    accepting = {"commwatch_ingest_accepting", "0 while a full or failing disk stops ingest."},
    queued = {"commwatch_ingest_queued_bytes", "Received, and not yet acknowledged."},
    held_back = {"commwatch_ingest_jobs_held_back", "Jobs that send faster than they are filed."},
    batches = {"commwatch_batches_total", "Batches that were stored, repeated or refused."},
    records = {"commwatch_records_total", "Records that were filed for analysis."},
    lag = {"commwatch_analysis_lag_seconds", "The age of the oldest batch that is not filed."},
    queries = {"commwatch_queries_total", "Views and exports that were asked for."},
    stored = {"commwatch_store_bytes", "What the store holds, roughly."},
    retained = {"commwatch_retention_bytes", "What retention counts for a class of data."},
    allowed = {"commwatch_retention_limit_bytes", "The most that it keeps of that class."},
    disk = {"commwatch_disk_size_bytes", "The size of the store's file system."},
    disk_free = {"commwatch_disk_free_bytes", "What is free on the store's file system."};

static void expose_ingest(const cw_vitals *vitals, const cw_counters *counters,
                          cw_exposition *exposition)
{
    cw_expose(exposition, &accepting, cw_int(vitals->state == CW_STATE_OK));
    cw_expose(exposition, &queued, cw_int(vitals->bytes_queued));
    cw_expose(exposition, &held_back, cw_int(vitals->jobs_held_back));
    cw_expose(exposition, &lag, cw_real((double)vitals->analysis_lag_ns / CW_SECOND));
    cw_expose(exposition, &records, cw_int(counters->records_filed));
    const char *const outcomes[] = {"stored", "repeated", "refused"};
    const int64_t counts[] = {counters->batches_stored, counters->batches_repeated,
                              counters->batches_refused};
    for (size_t i = 0; i < CW_COUNT(counts); i++)
        CW_EXPOSE(exposition, &batches, cw_int(counts[i]),
                  cw_keyed("outcome", cw_text(outcomes[i])));
}

static void expose_disk(const cw_request *request, cw_exposition *exposition)
{
    static const char *const families[CW_FAMILY_COUNT] = {
        [CW_FAMILY_METADATA] = "metadata",
        [CW_FAMILY_LOG] = "log",
        [CW_FAMILY_RAW] = "raw",
        [CW_FAMILY_MATCHES] = "matches",
        [CW_FAMILY_ROLLUPS] = "rollups",
        [CW_FAMILY_INCIDENTS] = "incidents",
        [CW_FAMILY_CHECKPOINTS] = "checkpoints",
    };
    for (cw_family family = 0; family < CW_FAMILY_COUNT; family++)
        CW_EXPOSE(exposition, &stored, cw_int((int64_t)cw_store_size(request->store, family)),
                  cw_keyed("family", cw_text(families[family])));
    cw_expose(exposition, &disk, cw_int(request->vitals->disk_bytes));
    cw_expose(exposition, &disk_free, cw_int(request->vitals->free_bytes));
}

static void expose_retention(const cw_counters *counters, cw_exposition *exposition)
{
    for (cw_class class = 0; class < CW_CLASSES; class ++) {
        cw_value label = cw_keyed("class", cw_text(cw_class_name(class)));
        int64_t limit = counters->retention[class].limit_bytes;
        CW_EXPOSE(exposition, &retained, cw_int(counters->retention[class].bytes), label);
        CW_EXPOSE(exposition, &allowed, cw_int(limit ? limit : CW_NULL), label);
    }
}

void cw_expose_aggregator(const cw_request *request, cw_exposition *exposition)
{
    cw_expose_process(exposition, "commwatch-aggregator");
    cw_expose(exposition, &queries, cw_int(request->counters->queries));
    expose_ingest(request->vitals, request->counters, exposition);
    expose_disk(request, exposition);
    expose_retention(request->counters, exposition);
}
