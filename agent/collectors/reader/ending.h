/* How a process that is not our child ended. The kernel says so until it has been reaped, and from
 * Linux 6.15 on also afterwards, to those that held a pidfd of it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Zeroed, it follows no process. */
typedef struct {
    pid_t pid;
    int pidfd; /* Negative if the kernel gave none. */
} cw_ending;

/* Does nothing if it follows a process already, or if `pid` is not positive. */
void cw_ending_follow(cw_ending *ending, pid_t pid);
void cw_ending_close(cw_ending *ending);

/* The status as wait(2) gives it, if the process has been reaped and the kernel has kept it. */
bool cw_ending_status(const cw_ending *ending, int *status);

/* Whether it is of a signal that a program brings on itself, unlike those that launchers send. */
bool cw_is_crash(int status);

bool cw_is_kill(int status); /* By SIGKILL. */
