#include "common/thread.h"

#include <signal.h>
#include <stdlib.h>

#include "common/log.h"

pthread_t cw_thread_start(const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    int status = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (status) {
        cw_log_error(cw_error_errno(status, "cannot start the %s thread", name));
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}
