/* The views `jobs` and `attempts`. */
#include "aggregator/data/select.h"
#include "aggregator/data/status.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

typedef struct {
    cw_attempt_status status;
    int64_t ranks, ops, dropped;
    cw_bounds bounds;
} outline;

static cw_error *outline_attempt(cw_request *request, const cw_attempt *attempt, outline *result)
{
    cw_dataset data;
    *result = (outline){0};
    cw_error *error = cw_dataset_open(&data, request->reader, attempt->id, request->counters);
    if (!error)
        error = cw_select_extent(&data, &result->bounds, &result->ops);
    if (!error)
        error = cw_status_of_attempt(&data, attempt, request->now_ns, &result->status);
    result->ops = cw_sum(result->ops, data.holding.is.expired_ops);
    result->ranks = (int64_t)data.catalog.ranks.items.count;
    result->dropped = cw_catalog_dropped(&data.catalog, CW_NULL);
    cw_dataset_close(&data);
    return error;
}

/* clang-format off */
#define OUTLINE_COLUMNS                                                                            \
    {"state", CW_VALUE_TEXT, "", "running, stalled, finished, failed, silent or imported"},        \
    {"ranks", CW_VALUE_INT, "", "ranks that have reported"},                                       \
    {"ops", CW_VALUE_INT, "", "completed operations, counted on each rank"},                       \
    {"dropped", CW_VALUE_INT, "", "records that were lost on the way"},                            \
    {"last_step", CW_VALUE_INT, "", "the highest step seen"},                                      \
    {"started_at", CW_VALUE_INT, "time", "when its first process started, or when it was imported"},\
    {"stalled_s", CW_VALUE_REAL, "s", "how long ranks have waited with nothing moving"}
/* clang-format on */
#define OUTLINE_CELLS(o, attempt)                                                                  \
    cw_text((o).status.state), cw_int((o).ranks), cw_int((o).ops), cw_int((o).dropped),            \
        cw_int((o).bounds.last_step), cw_int((attempt)->started_ns),                               \
        cw_real(cw_double((o).status.stalled_ns) / 1e9)

static const cw_column job_columns[] = {
    {"job", CW_VALUE_TEXT, "", "its name, with its namespace"},
    OUTLINE_COLUMNS,
    {"attempts", CW_VALUE_INT, "", "how often it was started; the other columns are the latest's"},
};

static cw_error *list_jobs(cw_request *request)
{
    cw_attempts *attempts = &request->attempts;
    CW_TRY(cw_attempts_load(request->reader, CW_NULL, attempts));
    int64_t count = 0;
    for (size_t i = 0; i < attempts->list.count; i++) {
        const cw_attempt *attempt = CW_AT(&attempts->list, cw_attempt, i);
        count++;
        if (i + 1 < attempts->list.count && attempt[1].job == attempt->job)
            continue;
        outline latest;
        CW_TRY(outline_attempt(request, attempt, &latest));
        CW_TRY(CW_ROW(request, job_columns,
                      cw_text(cw_symbols_text(&attempts->symbols, attempt->job)),
                      OUTLINE_CELLS(latest, attempt), cw_int(count)));
        count = 0;
    }
    return NULL;
}

const cw_view cw_jobs_view = {
    .name = "jobs",
    .summary = "every job, with its state and what was lost",
    .example = "commwatch jobs",
    CW_PARAMETERS(NULL),
    CW_COLUMNS(job_columns),
    .run = list_jobs,
};

static const cw_column attempt_columns[] = {
    {"attempt", CW_VALUE_INT, "", "its number, for --attempt"},
    OUTLINE_COLUMNS,
    {"token", CW_VALUE_TEXT, "", "what its launcher gave all its processes", true},
};

static cw_error *list_attempts(cw_request *request)
{
    const cw_attempts *attempts = &request->attempts;
    bool only_one = cw_query_argument(request->query, "attempt");
    int64_t number = 0;
    CW_EACH (const cw_attempt, attempt, &attempts->list) {
        number++;
        if (only_one && attempt != request->attempt)
            continue;
        outline each;
        CW_TRY(outline_attempt(request, attempt, &each));
        const char *token = cw_symbols_text(&attempts->symbols, attempt->token);
        CW_TRY(CW_ROW(request, attempt_columns, cw_int(number), OUTLINE_CELLS(each, attempt),
                      cw_text(*token ? token : NULL)));
    }
    return NULL;
}

const cw_view cw_attempts_view = {
    .name = "attempts",
    .summary = "each time that a job was started",
    .example = "commwatch attempts llama",
    .needs_job = true,
    CW_PARAMETERS(&cw_attempt_parameter),
    CW_COLUMNS(attempt_columns),
    .run = list_attempts,
};
