/* Brackets a call into a library that may start threads. They inherit the blocked mask, and so
 * leave every signal to the program that embeds us. */
#pragma once

#include <signal.h>

/* Returns the mask to restore. */
static inline sigset_t cw_signals_block(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static inline void cw_signals_restore(const sigset_t *mask)
{
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}
