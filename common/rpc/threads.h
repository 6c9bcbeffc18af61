/* Threads inherit their creator's signal mask. Made like this, ours and our libraries' leave every
 * signal to the program that embeds them. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* Brackets a call that may start threads. The first returns the mask to give to the second. */
sigset_t cw_signals_block(void);
void cw_signals_restore(const sigset_t *mask);

/* Aborts if no thread can be made, as running out of memory does. */
pthread_t cw_thread_start(const char *name, void *(*run)(void *), void *argument);
