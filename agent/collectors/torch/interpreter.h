/* What the Python package cannot do in Python: learn the exit status, and show the stack of an
 * interpreter whose lock some call keeps. commwatch/_native.py is the only caller. */
#pragma once

#include "agent/collectors/commwatch.h"

/* The rank says goodbye if the process exits with status 0. It replaces any earlier rank. */
void commwatch_python_hold(commwatch_rank *rank);

/* The program has failed by itself, as of now. The launcher may kill the other ranks before this
 * process has ended, so its death would not show that it was the first. */
void commwatch_python_give_up(void);

/* Takes up the calling thread, without the interpreter's lock, until it is told to stop. Python's
 * faulthandler must be set to dump all threads into `file` on `signal`. We only call its handler:
 * a real signal would interrupt the job. */
void commwatch_python_stand_guard(uint64_t thread, int file, int signal);

/* Python code still gets to run. Call it before and after each round of chores. */
void commwatch_python_beat(void);

/* Must come before the interpreter is taken apart. */
void commwatch_python_stand_down(void);
