#include "aggregator/views/pacing.h"

#include <time.h>

#include "common/clock.h"

#define CHECK_NS (10 * CW_MILLISECOND)
#define WAITING_CHECK_NS (50 * CW_MILLISECOND)
#define LONG_CPU_NS (250 * CW_MILLISECOND)

/* Such an answer outgrows the sockets' buffers, so a slow reader can hold up its thread. */
enum {
    LONG_ROWS = 10000
};

void cw_long_queries_init(cw_long_queries *queries)
{
    sem_init(&queries->places, 0, CW_LONG_QUERIES_RUNNING);
    queries->running = queries->waiting = 0;
}

void cw_long_queries_free(cw_long_queries *queries)
{
    sem_destroy(&queries->places);
}

static int64_t thread_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * CW_SECOND + used.tv_nsec;
}

static cw_error *reason_to_stop(const cw_query *query)
{
    if (query->deadline_ns && cw_monotonic_ns() >= query->deadline_ns)
        return cw_error_new(CW_TIMED_OUT,
                            "the query has run out of time: narrow it, or raise its timeout");
    if (query->has_asker_left && query->has_asker_left(query->asker))
        return cw_error_new(CW_UNAVAILABLE, "the query was cancelled");
    return NULL;
}

static cw_error *wait_for_place(const cw_pace *pace)
{
    cw_long_queries *queries = pace->long_queries;
    if (sem_trywait(&queries->places) == 0)
        return NULL;
    cw_error *error = NULL;
    if (++queries->waiting > CW_LONG_QUERIES_WAITING)
        error = cw_error_new(CW_UNAVAILABLE, "too many long queries are waiting (the limit is %d)",
                             CW_LONG_QUERIES_WAITING);
    while (!error) {
        int64_t until_ns = cw_wall_ns() + WAITING_CHECK_NS;
        struct timespec until = {until_ns / CW_SECOND, until_ns % CW_SECOND};
        if (sem_timedwait(&queries->places, &until) == 0)
            break;
        error = reason_to_stop(pace->query);
    }
    queries->waiting--;
    return error;
}

cw_error *cw_pace_check(void *context)
{
    cw_pace *pace = context;
    int64_t now_ns = cw_monotonic_ns();
    if (now_ns < pace->check_at_ns)
        return NULL;
    CW_TRY(reason_to_stop(pace->query));
    if (!pace->is_long &&
        (pace->rows >= LONG_ROWS || thread_cpu_ns() - pace->first_cpu_ns >= LONG_CPU_NS)) {
        CW_TRY(wait_for_place(pace));
        pace->is_long = true;
        pace->long_queries->running++;
    }
    pace->check_at_ns = now_ns + CHECK_NS;
    return NULL;
}

static cw_error *give_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    const cw_pace *pace = (cw_pace *)sink;
    return pace->out->columns(pace->out, columns, count);
}

static cw_error *give_row(cw_sink *sink, const cw_value *cells)
{
    cw_pace *pace = (cw_pace *)sink;
    if (++pace->rows == LONG_ROWS)
        pace->check_at_ns = 0;
    CW_TRY(cw_pace_check(pace));
    return pace->out->row(pace->out, cells);
}

static cw_error *give_note(cw_sink *sink, const char *text)
{
    const cw_pace *pace = (cw_pace *)sink;
    return pace->out->note(pace->out, text);
}

cw_pace cw_pace_begin(cw_long_queries *queries, const cw_query *query, cw_sink *out)
{
    return (cw_pace){.sink = {give_columns, give_row, give_note},
                     .out = out,
                     .query = query,
                     .long_queries = queries,
                     .first_cpu_ns = thread_cpu_ns()};
}

void cw_pace_end(cw_pace *pace)
{
    if (!pace->is_long)
        return;
    pace->long_queries->running--;
    sem_post(&pace->long_queries->places);
}
