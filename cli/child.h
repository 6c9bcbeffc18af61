/* One child process, for which we stand in: signals meant for us go to it, and its end is ours.
 * It must be started before any thread, and gets the signal mask and dispositions that we had. */
#pragma once

#include "common/error.h"

enum {
    CW_STATUS_CANNOT_EXECUTE = 126,
    CW_STATUS_NOT_FOUND = 127,
    CW_STATUS_SIGNAL = 128, /* Plus the signal's number. */
};

/* Starts a program, looked up in PATH. `environment` holds NAME=VALUE changes for it alone and,
 * like `words`, ends with NULL. The error is CW_NOT_FOUND if there is no such program. */
CW_MUST_USE cw_error *cw_child_execute(char *const *words, char *const *environment);

/* Returns the child's status as a shell would give it. From then on the signals that were passed
 * on are ignored, so that cleaning up is not cut short. */
int cw_child_wait(void);

/* After the wait: lets SIGINT print `last_words`, which are borrowed, and exit with the child's
 * status. NULL takes that back. */
void cw_child_allow_interrupt(const char *last_words);

/* Does `work` in a child and removes `path` afterwards, however the work ended. Returns the
 * work's exit status, or dies by the signal that killed it. */
int cw_work_then_remove(int (*work)(void *context), void *context, const char *path);
