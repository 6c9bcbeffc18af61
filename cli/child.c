#include "cli/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/paths.h"
#include "common/log.h"
#include "common/memory.h"

static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                SIGUSR2, SIGALRM, SIGURG,  SIGXCPU, SIGWINCH};

/* Shared with the handler. */
static atomic_int child; /* 0 once it has ended. */
static atomic_int child_status;
static const char *_Atomic parting_words;

/* A terminal signals its whole foreground group, and so does a job that calls kill(0). A second
 * SIGINT would make mpirun abort without cleaning up. A hangup reaches a session's leader alone. */
static bool has_it_already(pid_t pid, const siginfo_t *info)
{
    if (info->si_code != SI_KERNEL)
        return info->si_pid == pid;
    if (info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid()))
        return false;
    return getpgid(pid) == getpgrp();
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    pid_t pid = child;
    const char *words = parting_words;
    if (pid && !has_it_already(pid, info))
        kill(pid, number);
    if (!pid && number == SIGINT && words) {
        ssize_t written = write(STDERR_FILENO, words, strlen(words));
        (void)written;
        _exit(child_status);
    }
    errno = saved_errno;
}

/* Like fork(). Signals wait until the handler knows the child, so that none is lost. */
static pid_t fork_and_stand_in(void)
{
    sigset_t all, mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    /* If SIGCHLD were ignored, the child's status would be thrown away. */
    struct sigaction inherited;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
    pid_t pid = fork();
    int fork_errno = errno;
    if (pid == 0)
        sigaction(SIGCHLD, &inherited, NULL);
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
#ifdef __SANITIZE_THREAD__
    action.sa_flags = SA_SIGINFO; /* It holds a handler back until waitid() has returned. */
#endif
    for (size_t i = 0; pid > 0 && i < CW_COUNT(passed_on); i++) {
        child = pid;
        sigaction(passed_on[i], &action, NULL);
        sigdelset(&mask, passed_on[i]);
    }
    sigprocmask(SIG_SETMASK, &mask, NULL);
    errno = fork_errno;
    return pid;
}

static _Noreturn void execute(char *const *words, char *const *environment, int report)
{
    for (; *environment; environment++)
        putenv(*environment);
    execvp(words[0], words);
    int cause = errno;
    _exit(write(report, &cause, sizeof cause) < 0 ? EXIT_FAILURE : CW_STATUS_NOT_FOUND);
}

/* The child stays a zombie until the handler has forgotten it, so its id cannot be reused. */
static siginfo_t reap(void)
{
    pid_t pid = child;
    siginfo_t info = {0};
    while (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR)
        continue;
    child_status = info.si_status + (info.si_code == CLD_EXITED ? 0 : CW_STATUS_SIGNAL);
    child = 0;
    waitpid(pid, NULL, 0);
    return info;
}

cw_error *cw_child_execute(char *const *words, char *const *environment)
{
    int report[2]; /* Closed by a successful exec; otherwise it carries errno. */
    if (pipe2(report, O_CLOEXEC) != 0)
        return cw_error_errno(errno, "cannot run '%s'", words[0]);
    pid_t pid = fork_and_stand_in();
    if (pid == 0)
        execute(words, environment, report[1]);
    int cause = pid < 0 ? errno : 0;
    close(report[1]);
    if (pid > 0 && read(report[0], &cause, sizeof cause) > 0)
        reap();
    close(report[0]);
    if (cause == ENOENT)
        return cw_error_new(CW_NOT_FOUND, "cannot run '%s': command not found", words[0]);
    return cause ? cw_error_errno(cause, "cannot run '%s'", words[0]) : NULL;
}

int cw_child_wait(void)
{
    reap();
    return child_status;
}

void cw_child_allow_interrupt(const char *last_words)
{
    parting_words = last_words;
}

int cw_work_then_remove(int (*work)(void *context), void *context, const char *path)
{
    pid_t pid = fork_and_stand_in();
    if (pid == 0)
        exit(work(context));
    cw_error *error = pid < 0 ? cw_error_errno(errno, "cannot start a process") : NULL;
    siginfo_t end = error ? (siginfo_t){0} : reap();
    cw_remove_tree(path);
    if (error)
        return cw_log_error(error);
    if (end.si_code == CLD_KILLED) { /* So that a shell's loop stops on Ctrl-C. */
        signal(end.si_status, SIG_DFL);
        raise(end.si_status);
    }
    return child_status;
}
