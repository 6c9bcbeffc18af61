/* Waiting for time, a descriptor or a signal, in a command that goes on until it is stopped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From now on the signal is only noted. One that was ignored, as under nohup, stays so. */
void cw_note_signal(int number);

/* Whether it has come since the last call. */
bool cw_take_signal(int number);

/* Notes the signals that ask a program to end. */
void cw_note_end_signals(void);
bool cw_is_told_to_end(void);

/* Returns poll()'s events for `fd`, which may be -1. That is 0 if the monotonic clock reached
 * `until_ns` first, or if a noted signal has not been taken. */
int cw_await(int fd, short events, int64_t until_ns);
