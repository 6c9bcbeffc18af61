#include "common/rpc/threads.h"

#include <stdlib.h>

#include "common/log.h"
#include "common/memory.h"

sigset_t cw_signals_block(void)
{
    sigset_t all, before;
    sigfillset(&all);
    /* A fault that is blocked skips its handler, and the ring reader relies on one for SIGBUS. */
    const int faults[] = {SIGBUS, SIGSEGV, SIGFPE, SIGILL};
    for (size_t i = 0; i < CW_COUNT(faults); i++)
        sigdelset(&all, faults[i]);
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
