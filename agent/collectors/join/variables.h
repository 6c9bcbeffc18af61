/* Changes to the environment before main(). setenv() cannot be used then: bash has one of its own,
 * which would take the call. Without memory they do nothing. */
#pragma once

/* Sets `name` to the formatted text. */
void cw_variable_set(const char *name, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void cw_variable_unset(const char *name);

/* Takes `entry` out of a list with colons, and unsets a list that had no other. */
void cw_variable_remove(const char *name, const char *entry);
