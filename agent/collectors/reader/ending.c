#include "agent/collectors/reader/ending.h"

#include <signal.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The first form of the kernel's struct pidfd_info, which older headers lack. */
typedef struct {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t exit_code;
} pidfd_info;

#define GET_INFO _IOWR(0xFF, 11, pidfd_info)

enum {
    INFO_EXIT = 8
};

void cw_ending_follow(cw_ending *ending, pid_t pid)
{
    if (!ending->pid && pid > 0)
        *ending = (cw_ending){pid, (int)syscall(SYS_pidfd_open, pid, 0)};
}

void cw_ending_close(cw_ending *ending)
{
    if (ending->pid && ending->pidfd >= 0)
        close(ending->pidfd);
    *ending = (cw_ending){0};
}

bool cw_ending_status(const cw_ending *ending, int *status)
{
    pidfd_info info = {.mask = INFO_EXIT};
    if (!ending->pid || ending->pidfd < 0 || ioctl(ending->pidfd, GET_INFO, &info) != 0 ||
        !(info.mask & INFO_EXIT))
        return false;
    *status = info.exit_code;
    return true;
}

bool cw_is_crash(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGFPE ||
           number == SIGILL;
}

bool cw_is_kill(int status)
{
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}
