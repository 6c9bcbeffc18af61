#include "cli/live/poller.h"

#include <signal.h>
#include <sys/stat.h>

#include "aggregator/server/client.h"
#include "common/clock.h"

/* Time alone changes an answer too, as when a job falls silent. */
#define REREAD_AFTER_NS (15 * CW_SECOND)
/* How long a store may take to pass from one owner to the next. */
#define HANDOVER_NS (5 * CW_SECOND)
#define PAUSE_NS (50 * CW_MILLISECOND)

cw_poller cw_poller_new(cw_connection *connection, cw_attendant attendant)
{
    return (cw_poller){connection, attendant, cw_answer_new(), CW_NULL, {0}};
}

static cw_error *ask(cw_poller *poller, const cw_query *query)
{
    cw_answer fresh = cw_answer_new();
    cw_error *error = cw_client_query_attended(poller->connection->address, query, &fresh.sink,
                                               &poller->attendant);
    if (error) {
        cw_answer_free(&fresh);
        return error;
    }
    cw_poller_clear(poller);
    poller->answer = fresh;
    return NULL;
}

static cw_error *ask_aggregator(cw_poller *poller, const cw_query *query)
{
    cw_error *error = ask(poller, query);
    if (error && error->code == CW_UNAVAILABLE)
        cw_connection_choose(poller->connection);
    return error;
}

/* Every owner makes its socket in the folder. */
static struct timespec folder_changed(const cw_poller *poller)
{
    struct stat status;
    return stat(poller->connection->data, &status) == 0 ? status.st_mtim : (struct timespec){0};
}

static bool is_current(const cw_poller *poller)
{
    struct timespec changed = folder_changed(poller);
    return poller->released_ns != CW_NULL &&
           cw_monotonic_ns() < poller->released_ns + REREAD_AFTER_NS &&
           changed.tv_sec == poller->folder_changed.tv_sec &&
           changed.tv_nsec == poller->folder_changed.tv_nsec;
}

/* Through our own socket, so that the wait is attended as any other. No worker will be left to
 * finish the analysis, so the query waits for it. */
static cw_error *open_and_ask(cw_poller *poller, const cw_query *query)
{
    cw_connection *connection = poller->connection;
    CW_TRY(cw_connection_claim(connection));
    if (!connection->server)
        return cw_error_new(CW_UNAVAILABLE,
                            "another process has the store %s open and does not answer",
                            connection->data);
    cw_query patient = *query;
    patient.wait_for_analysis = true;
    cw_error *error = ask(poller, &patient);
    cw_connection_release(connection);
    poller->released_ns = error ? CW_NULL : cw_monotonic_ns();
    poller->folder_changed = folder_changed(poller);
    return error;
}

static cw_error *ask_local_store(cw_poller *poller, const cw_query *query)
{
    cw_error *error = ask(poller, query);
    if (!error || error->code != CW_UNAVAILABLE)
        return error;
    cw_error_free(error);
    sigset_t suspend, before;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspend, &before);
    error = open_and_ask(poller, query);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

cw_error *cw_poll(cw_poller *poller, const cw_query *query)
{
    if (!poller->connection->data)
        return ask_aggregator(poller, query);
    CW_TRY(cw_connection_require_store(poller->connection));
    if (is_current(poller))
        return NULL;
    for (int64_t deadline_ns = cw_monotonic_ns() + HANDOVER_NS;; cw_sleep_ns(PAUSE_NS)) {
        cw_error *error = ask_local_store(poller, query);
        if (!error || error->code != CW_UNAVAILABLE || cw_monotonic_ns() > deadline_ns)
            return error;
        cw_error_free(error);
        CW_TRY(poller->attendant.attend(poller->attendant.context));
    }
}

void cw_poller_clear(cw_poller *poller)
{
    cw_answer_free(&poller->answer);
    poller->released_ns = CW_NULL;
}
