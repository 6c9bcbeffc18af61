#include "common/rpc/threads.h"

#include <stdlib.h>

#include "common/log.h"

sigset_t cw_signals_block(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

void cw_signals_restore(const sigset_t *mask)
{
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

pthread_t cw_thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    sigset_t mask = cw_signals_block();
    int status = pthread_create(&thread, NULL, run, argument);
    cw_signals_restore(&mask);
    if (status) {
        cw_log_error(cw_error_errno(status, "cannot start a thread"));
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}

static sigset_t stop_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    return set;
}

void cw_stop_signals_hold(void)
{
    sigset_t set = stop_signals();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
}

void cw_stop_signals_wait(void)
{
    sigset_t set = stop_signals();
    int number;
    sigwait(&set, &number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
