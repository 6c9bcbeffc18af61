#include "cli/live/events.h"

#include <poll.h>
#include <stdatomic.h>
#include <stddef.h>

#include "common/clock.h"
#include "common/number.h"
#include "common/signals.h"

#define BIT(number) (1U << (number))
#define END_SIGNALS (BIT(SIGHUP) | BIT(SIGINT) | BIT(SIGQUIT) | BIT(SIGTERM))

static atomic_uint noted;

static void note(int number)
{
    noted |= BIT(number);
}

/* A signal to end also breaks off a write to a reader who has stopped reading. */
void cw_note_signal(int number)
{
    struct sigaction inherited;
    int flags = END_SIGNALS & BIT(number) ? 0 : SA_RESTART;
    if (sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        sigaction(number, &(struct sigaction){.sa_handler = note, .sa_flags = flags}, NULL);
}

bool cw_take_signal(int number)
{
    return atomic_fetch_and(&noted, ~BIT(number)) & BIT(number);
}

void cw_note_end_signals(void)
{
    for (int number = SIGHUP; number <= SIGTERM; number++) {
        if (END_SIGNALS & BIT(number))
            cw_note_signal(number);
    }
}

bool cw_is_told_to_end(void)
{
    return noted & END_SIGNALS;
}

int cw_await(int fd, short events, int64_t until_ns)
{
    struct pollfd watched = {.fd = fd, .events = events};
    int64_t left_ns = cw_max(0, until_ns - cw_monotonic_ns());
    sigset_t mask = cw_signals_block(); /* Or one could slip in between the test and the wait. */
    if (!noted)
        ppoll(&watched, 1, &(struct timespec){left_ns / CW_SECOND, left_ns % CW_SECOND}, &mask);
    cw_signals_restore(&mask);
    return watched.revents;
}
