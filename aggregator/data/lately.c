#include "aggregator/data/lately.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/data/attempts.h"
#include "aggregator/data/recent.h"

static bool is_recent(int64_t heard_ns, int64_t now_ns)
{
    return heard_ns > now_ns - CW_LATELY_NS;
}

static void sweep(cw_lately *lately, int64_t now_ns)
{
    cw_array *jobs = &lately->jobs.items;
    size_t kept = 0;
    CW_EACH (const cw_heard_job, job, jobs) {
        if (is_recent(job->heard_ns, now_ns))
            *CW_AT(jobs, cw_heard_job, kept++) = *job;
    }
    jobs->count = kept;
    cw_map_reindex(&lately->jobs);
    lately->swept_ns = now_ns;
}

static void note(cw_lately *lately, cw_symbol job, int64_t now_ns)
{
    pthread_mutex_lock(&lately->mutex);
    if (!lately->jobs.item_size)
        lately->jobs = CW_MAP(cw_heard_job, 1);
    cw_heard_job *known = cw_map_insert(&lately->jobs, &job, NULL);
    known->heard_ns = cw_max(known->heard_ns, now_ns);
    if (!is_recent(lately->swept_ns, now_ns))
        sweep(lately, now_ns);
    pthread_mutex_unlock(&lately->mutex);
}

void cw_lately_note(cw_lately *lately, const char *job, int64_t now_ns)
{
    char *stored_name = cw_clean_text(job, strlen(job));
    note(lately, cw_symbol_of(stored_name), now_ns);
    free(stored_name);
}

static cw_error *read_store(cw_lately *lately, cw_reader *reader, int64_t now_ns)
{
    cw_attempts attempts = {0};
    cw_error *error = cw_attempts_load(reader, CW_NULL, &attempts);
    for (size_t i = 0; i < attempts.list.count && !error; i++) {
        const cw_attempt *attempt = CW_AT(&attempts.list, cw_attempt, i);
        if (i + 1 < attempts.list.count && attempt[1].job == attempt->job)
            continue;
        int64_t heard_ns;
        error = cw_recent_heard(reader, attempt->id, &heard_ns);
        heard_ns = cw_min(cw_or(heard_ns, attempt->started_ns), now_ns);
        if (is_recent(heard_ns, now_ns))
            note(lately, attempt->job, heard_ns);
    }
    cw_attempts_free(&attempts);
    return error;
}

cw_error *cw_lately_list(cw_lately *lately, cw_reader *reader, int64_t now_ns, cw_array *jobs)
{
    pthread_mutex_lock(&lately->mutex);
    bool has_read_store = lately->has_read_store;
    pthread_mutex_unlock(&lately->mutex);
    if (!has_read_store)
        CW_TRY(read_store(lately, reader, now_ns));

    pthread_mutex_lock(&lately->mutex);
    lately->has_read_store = true;
    CW_EACH (const cw_heard_job, job, &lately->jobs.items) {
        if (is_recent(job->heard_ns, now_ns))
            *CW_PUSH(jobs, cw_heard_job) = *job;
    }
    pthread_mutex_unlock(&lately->mutex);
    return NULL;
}

void cw_lately_free(cw_lately *lately)
{
    cw_map_free(&lately->jobs);
}
