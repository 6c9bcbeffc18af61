/* What the CLI tells its user on standard error. */
#pragma once

#include "common/log.h"
#include "common/memory.h"

/* One harmless line. Unlike cw_log(), it is shown although the embedded parts' chatter is not. */
void cw_say(const char *format, ...) CW_PRINTF(1);

/* A harmless sentence that qualifies an answer. On a terminal it is wrapped. */
void cw_note(const char *text);

/* Shows and frees `error` as a warning, followed by `consequence`. Does nothing for NULL. */
void cw_warn(cw_error *error, const char *consequence);

/* cw_log_error(), except that an error from a reader who has seen enough, like head, is none. */
int cw_exit_status(cw_error *error);

/* The word as it must be typed in a shell. The caller frees it. */
CW_NEVER_NULL char *cw_shell_word(const char *word);
