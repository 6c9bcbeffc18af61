#include "common/thread.h"

#include <stdlib.h>

#include "common/log.h"
#include "common/signals.h"

pthread_t cw_thread_start(const char *name, void *(*run)(void *), void *argument)
{
    sigset_t mask = cw_signals_block();
    pthread_t thread;
    int status = pthread_create(&thread, NULL, run, argument);
    cw_signals_restore(&mask);
    if (status) {
        cw_log_error(cw_error_errno(status, "cannot start the %s thread", name));
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}
