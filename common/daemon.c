#include "common/daemon.h"

#include <argp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define RESTART_SIGNAL SIGUSR2

static bool allows_restarts;

static sigset_t stop_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    return set;
}

void cw_daemon_prepare(void)
{
    sigset_t set = stop_signals();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    argp_err_exit_status = 2;

    /* Each stream and each ring takes a descriptor, and the usual soft limit is 1,024. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

bool cw_daemon_wait_for_stop(void)
{
    sigset_t stops = stop_signals(), awaited = stops;
    if (allows_restarts)
        sigaddset(&awaited, RESTART_SIGNAL);
    int number;
    sigwait(&awaited, &number);
    if (number == RESTART_SIGNAL)
        return false;
    pthread_sigmask(SIG_UNBLOCK, &stops, NULL);
    return true;
}

void cw_daemon_allow_restarts(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, RESTART_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    allows_restarts = true;
}

bool cw_daemon_can_restart(void)
{
    return allows_restarts;
}

void cw_daemon_ask_for_restart(void)
{
    kill(getpid(), RESTART_SIGNAL);
}

const char *cw_daemon_setting(const char *variable, const char *otherwise)
{
    const char *value = getenv(variable);
    return value && *value ? value : otherwise;
}
