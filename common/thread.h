#pragma once

#include <pthread.h>

/* Starts a named thread that receives no signals. Aborts if it cannot, as allocation does. */
pthread_t cw_thread_start(const char *name, void *(*run)(void *), void *argument);
