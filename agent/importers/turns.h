/* Reads files on several threads, with the outcome of reading them one after another.
 *
 * Tasks are numbered, and take *turns* in that order. A task first does what needs nothing of the
 * others. The batches and warnings that it gives meanwhile are held back until its turn, and if
 * they grow too large it waits for that. In its turn it alone may touch what the tasks share. A
 * thread has one task at a time, so memory grows with the threads and not with the files. */
#pragma once

#include "agent/importers/format.h"

typedef struct {
    size_t index;
    size_t thread; /* Below cw_turn_threads(). No other task has the same at the same time. */
    /* Takes the place of the import's. Its totals and progress start at 0, and are added in turn.
     */
    cw_import_run run;
} cw_turn;

/* An error ends the import in that task's turn: nothing of the later ones is passed on. */
typedef cw_error *cw_task_fn(void *context, cw_turn *turn);

size_t cw_turn_threads(const cw_import_run *run, size_t task_count);

/* Returns when all have ended. The caller's thread is one of those that run them. */
CW_MUST_USE cw_error *cw_take_turns(cw_import_run *run, size_t task_count, cw_task_fn *task,
                                    void *context);

/* Waits for the task's turn, which lasts until it returns. An error means that the import is over,
 * and is for the task to return. */
CW_MUST_USE cw_error *cw_turn_await(cw_turn *turn);

/* Waits only until the first `count` tasks have ended, for a task that needs one of those. */
CW_MUST_USE cw_error *cw_turn_await_first(cw_turn *turn, size_t count);
