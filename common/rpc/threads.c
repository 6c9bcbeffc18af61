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
