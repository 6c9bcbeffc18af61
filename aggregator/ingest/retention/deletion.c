#include "aggregator/ingest/retention/deletion.h"

#include <string.h>

#include "aggregator/data/incidents.h"
#include "aggregator/data/status.h"
#include "aggregator/ingest/retention/erase.h"
#include "common/clock.h"

static cw_error *add_up(cw_dataset *data, cw_deleted *deleted)
{
    cw_held held = data->holding.is;
    CW_TRY(cw_held_weigh_rest(data->reader, data->attempt, &held));
    for (int which = 0; which < CW_CLASSES; which++)
        deleted->bytes += cw_held_bytes(&held, which);
    cw_array incidents = {0};
    cw_error *error = cw_incidents_load(data->reader, data->attempt, &incidents);
    deleted->incidents += (int64_t)incidents.count;
    deleted->attempts++;
    cw_incidents_free(&incidents);
    return error;
}

static cw_error *choose(cw_reader *reader, const cw_attempt *attempt, cw_array *victims,
                        cw_deleted *deleted)
{
    cw_dataset data;
    cw_attempt_status status = {""};
    cw_error *error = cw_dataset_open_ranks(&data, reader, attempt->id, NULL);
    if (!error)
        error = cw_status_of_attempt(&data, attempt, cw_wall_ns(), &status);
    if (!error)
        error = add_up(&data, deleted);
    cw_dataset_close(&data);
    deleted->running +=
        strcmp(status.state, "running") == 0 || strcmp(status.state, "stalled") == 0;
    *CW_PUSH(victims, int64_t) = attempt->id;
    return error;
}

static cw_error *choose_all(cw_reader *reader, const cw_deletion *deletion, cw_attempts *attempts,
                            cw_array *victims, cw_deleted *deleted)
{
    CW_TRY(cw_attempts_load(reader, cw_symbols_add(&attempts->symbols, deletion->job), attempts));
    int64_t count = (int64_t)attempts->list.count;
    if (!count)
        return cw_attempts_unknown_job(reader, deletion->job);
    if (deletion->attempt < 0 || deletion->attempt > count)
        return cw_error_new(CW_NOT_FOUND, "job '%s' has no attempt %ld; its latest is %ld",
                            deletion->job, (long)deletion->attempt, (long)count);
    for (int64_t number = 1; number <= count; number++) {
        if (!deletion->attempt || deletion->attempt == number)
            CW_TRY(
                choose(reader, CW_AT(&attempts->list, cw_attempt, number - 1), victims, deleted));
    }
    deleted->attempts_left = count - deleted->attempts;
    return NULL;
}

cw_error *cw_delete_attempts(cw_roster *roster, const cw_deletion *deletion, cw_write *write,
                             cw_counters *counters, cw_array *erased, cw_deleted *deleted)
{
    *deleted = (cw_deleted){0};
    cw_attempts attempts = {0};
    cw_error *error = choose_all(roster->reader, deletion, &attempts, erased, deleted);
    int64_t freed[CW_FAMILY_COUNT] = {0};
    for (size_t i = 0; i < erased->count && !error; i++)
        error = cw_erase_attempt(roster, *CW_AT(erased, int64_t, i), write, freed);
    cw_attempts_free(&attempts);
    return error ? error : cw_erase_commit(write, true, counters);
}
