/* The view `storage`: what the store holds, by attempt or by class. */
#include <string.h>

#include "aggregator/views/expiry.h"
#include "aggregator/views/values.h"

static const cw_parameter job_parameter = {"job", "NAME", "only this job"};
static const cw_parameter by_parameter = {
    "by", "attempt|class", "a row per attempt, or per class of data with its limits"};

static const cw_column attempt_columns[] = {
    {"job", CW_VALUE_TEXT, "", "its name"},
    {"attempt", CW_VALUE_INT, "", "its number"},
    {"raw_mb", CW_VALUE_REAL, "MB", "raw events, their matches and the detectors' checkpoints"},
    {"rollups_mb", CW_VALUE_REAL, "MB", "summaries, and what is known of ranks and groups"},
    {"incidents_mb", CW_VALUE_REAL, "MB", "incidents, and the raw events that are kept round them"},
    {"raw_since", CW_VALUE_INT, "time", "when the oldest raw events arrived; null if none is left"},
    {"rollups_since", CW_VALUE_INT, "time", "the same for rollups"},
    {"raw_from_step", CW_VALUE_INT, "", "the first step from which it has all raw events"},
    {"rollups_from_step", CW_VALUE_INT, "", "the same for rollups"},
    {"incidents_since", CW_VALUE_INT, "time", "when the oldest incident was last seen", true},
    {"raw_from_ns", CW_VALUE_INT, "", "as raw_from_step, on its ranks' clocks", true},
    {"rollups_from_ns", CW_VALUE_INT, "", "the same for rollups", true},
    {"expired_records", CW_VALUE_INT, "", "raw records that are gone", true},
    {"expired_incidents", CW_VALUE_INT, "", "incidents that are gone", true},
};

static const cw_column class_columns[] = {
    {"class", CW_VALUE_TEXT, "", "raw, rollups or incidents; `disk` is the whole store's files"},
    {"size_mb", CW_VALUE_REAL, "MB", "what counts against the limit"},
    {"limit_mb", CW_VALUE_REAL, "MB", "null for none"},
    {"since", CW_VALUE_INT, "time", "when its oldest data arrived"},
    {"limit_s", CW_VALUE_REAL, "s", "the greatest age; null for none"},
};

/* Retention brings a holding up to date in its own time, and on a local store never. */
static cw_error *complete(cw_reader *reader, int64_t attempt, cw_held *held)
{
    if (!held->needs_review)
        return NULL;
    CW_TRY(cw_held_weigh_rest(reader, attempt, held));
    if (held->incident_bytes)
        held->since_ns[CW_CLASS_INCIDENTS] =
            cw_or(held->since_ns[CW_CLASS_INCIDENTS], held->heard_ns);
    return NULL;
}

static cw_error *load_attempts(cw_request *request)
{
    return cw_query_argument(request->query, "job")
               ? cw_request_load_job(request)
               : cw_attempts_load(request->reader, CW_NULL, &request->attempts);
}

static cw_error *write_attempt(cw_request *request, const cw_attempt *attempt, int64_t number,
                               cw_dataset *data)
{
    cw_held *held = &data->holding.is;
    cw_bounds raw, rollups;
    CW_TRY(complete(request->reader, attempt->id, held));
    CW_TRY(cw_reach_of(data, false, &raw));
    CW_TRY(cw_reach_of(data, true, &rollups));
    return CW_ROW(
        request, attempt_columns, cw_word(&request->attempts.symbols, attempt->job), cw_int(number),
        cw_mb(cw_held_bytes(held, CW_CLASS_RAW)), cw_mb(cw_held_bytes(held, CW_CLASS_ROLLUPS)),
        cw_mb(cw_held_bytes(held, CW_CLASS_INCIDENTS)), cw_int(held->since_ns[CW_CLASS_RAW]),
        cw_int(held->since_ns[CW_CLASS_ROLLUPS]), cw_int(raw.first_step),
        cw_int(rollups.first_step), cw_int(held->since_ns[CW_CLASS_INCIDENTS]),
        cw_int(raw.first_ns), cw_int(rollups.first_ns), cw_int(held->expired_records),
        cw_int(held->expired_incidents));
}

static cw_error *list_attempts(cw_request *request)
{
    const char *by = cw_query_argument(request->query, "by");
    if (by && strcmp(by, "attempt") != 0)
        return cw_error_new(CW_USAGE, "by must be attempt or class, not '%s'", by);
    CW_TRY(load_attempts(request));
    int64_t number = 0;
    CW_EACH (const cw_attempt, attempt, &request->attempts.list) {
        number = number && attempt[-1].job == attempt->job ? number + 1 : 1;
        cw_dataset data;
        cw_error *error =
            cw_dataset_open_ranks(&data, request->reader, attempt->id, request->counters);
        if (!error)
            error = write_attempt(request, attempt, number, &data);
        cw_dataset_close(&data);
        CW_TRY(error);
    }
    return NULL;
}

static cw_error *add_holding(cw_reader *reader, int64_t attempt, int64_t *bytes, int64_t *since_ns)
{
    cw_holding holding;
    cw_holding_init(&holding);
    cw_error *error = cw_holding_load(reader, attempt, &holding);
    if (!error)
        error = complete(reader, attempt, &holding.is);
    for (int which = 0; which < CW_CLASSES; which++) {
        bytes[which] += cw_held_bytes(&holding.is, which);
        since_ns[which] = cw_min(since_ns[which], holding.is.since_ns[which]);
    }
    cw_holding_free(&holding);
    return error;
}

static cw_error *list_classes(cw_request *request)
{
    CW_TRY(load_attempts(request));
    int64_t bytes[CW_CLASSES] = {0}, since_ns[CW_CLASSES] = {CW_NULL, CW_NULL, CW_NULL};
    CW_EACH (const cw_attempt, attempt, &request->attempts.list)
        CW_TRY(add_holding(request->reader, attempt->id, bytes, since_ns));
    bool has_limits = false;
    for (int which = 0; which < CW_CLASSES; which++) {
        int64_t limit = request->counters->retention[which].limit_bytes;
        int64_t age_ns = request->counters->retention[which].limit_age_ns;
        has_limits |= limit || age_ns;
        CW_TRY(CW_ROW(request, class_columns, cw_text(cw_class_name(which)), cw_mb(bytes[which]),
                      cw_mb(limit ? limit : CW_NULL), cw_int(since_ns[which]),
                      cw_real(age_ns ? (double)age_ns / 1e9 : NAN)));
    }
    if (!cw_query_argument(request->query, "job"))
        CW_TRY(CW_ROW(request, class_columns, cw_text("disk"),
                      cw_mb(cw_store_disk_size(request->store)), cw_mb(CW_NULL), cw_int(CW_NULL),
                      cw_real(NAN)));
    return has_limits ? NULL
                      : cw_request_note(request, "nothing expires from this store; 'commwatch "
                                                 "delete JOB' frees a job's space");
}

static const cw_view classes_view = {
    .summary = "what each class of data takes, against its limits",
    CW_COLUMNS(class_columns),
    .run = list_classes,
};

const cw_view cw_storage_view = {
    .name = "storage",
    .summary = "what each job takes in the store, and how far back it reaches",
    .example = "commwatch storage\ncommwatch storage llama\ncommwatch storage --by class",
    .is_glance = true,
    CW_PARAMETERS(&job_parameter, &by_parameter),
    CW_COLUMNS(attempt_columns),
    .run = list_attempts,
    CW_VARIANTS({&by_parameter, "class", &classes_view}),
};
