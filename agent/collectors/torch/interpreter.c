#include "agent/collectors/torch/interpreter.h"

#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "agent/collectors/process.h"
#include "agent/collectors/text.h"

enum {
    /* Looks are counted, not timed, so that a process that was stopped is not taken for stuck. */
    LOOK_NS = 250 * 1000 * 1000,
    LOOKS_UNTIL_STUCK = 20,
    DUMP_SIZE = 1 << 20,
    STACK_SIZE = 4000,
};

typedef enum {
    LOOKING,
    DUMPING,
    STOPPED,
} sentry_state;

typedef struct {
    uint64_t thread; /* Whose stack is wanted. */
    int file;        /* Where `dump` writes. */
    int signal;
    void (*dump)(int);
} sentry;

static _Atomic(commwatch_rank *) watched_rank;
static atomic_uint beats;
static _Atomic sentry_state state;

static void say_goodbye(int status, void *unused)
{
    (void)unused;
    if (status == 0)
        commwatch_finish(watched_rank);
}

/* From `  File "train.py", line 34 in step` to `step (train.py:34)`. */
static void add_frame(char *stack, char *line)
{
    static const char head[] = "  File \"", middle[] = "\", line ", last[] = " in ";
    char *number = cw_text_starts(line, head) ? strstr(line, middle) : NULL;
    char *function = number ? strstr(number, last) : NULL;
    if (!function)
        return;
    *number = *function = '\0';
    cw_text_append(stack, STACK_SIZE, "%s (%s:%s)\n", function + strlen(last), line + strlen(head),
                   number + strlen(middle));
}

static void publish_thread(char *dump, uint64_t thread)
{
    char title[32], stack[STACK_SIZE] = "";
    snprintf(title, sizeof title, "hread 0x%016" PRIx64, thread);
    char *rest = strstr(dump, title);
    for (char *line; (line = strsep(&rest, "\n")) && *line;)
        add_frame(stack, line);
    commwatch_stack(watched_rank, stack);
}

/* The dump reads frames without the interpreter's lock. They stand still, since no Python code has
 * run for seconds. */
static void publish_stack(const sentry *guard)
{
    struct sigaction action;
    if (sigaction(guard->signal, NULL, &action) != 0 || action.sa_handler != guard->dump)
        return;
    char *dump = calloc(1, DUMP_SIZE);
    if (!dump)
        return;
    off_t from = lseek(guard->file, 0, SEEK_CUR);
    guard->dump(guard->signal);
    if (pread(guard->file, dump, DUMP_SIZE - 1, from) > 0)
        publish_thread(dump, guard->thread);
    free(dump);
}

void commwatch_python_hold(commwatch_rank *rank)
{
    if (!atomic_exchange(&watched_rank, rank))
        on_exit(say_goodbye, NULL);
}

void commwatch_python_give_up(void)
{
    commwatch_rank *rank = watched_rank;
    if (rank)
        atomic_store(&rank->held->shared->aborted_ns, commwatch_now());
}

void commwatch_python_stand_guard(uint64_t thread, int file, int signal)
{
    struct sigaction action;
    if (sigaction(signal, NULL, &action) != 0 || action.sa_handler == SIG_DFL ||
        action.sa_handler == SIG_IGN)
        return;
    sentry guard = {thread, file, signal, action.sa_handler};
    for (uint64_t seen = 0, still = 0; state != STOPPED;) {
        nanosleep(&(struct timespec){.tv_nsec = LOOK_NS}, NULL);
        uint64_t now = beats + commwatch_moves(watched_rank);
        /* A thread that is held up in its chores proves nothing: Python may be running. */
        still = now == seen && beats % 2 == 0 ? still + 1 : 0;
        seen = now;
        sentry_state expected = LOOKING;
        if (still == LOOKS_UNTIL_STUCK &&
            atomic_compare_exchange_strong(&state, &expected, DUMPING)) {
            publish_stack(&guard);
            state = LOOKING;
        }
    }
}

void commwatch_python_beat(void)
{
    beats++;
}

void commwatch_python_stand_down(void)
{
    for (sentry_state found = LOOKING;
         !atomic_compare_exchange_strong(&state, &found, STOPPED) && found != STOPPED;
         found = LOOKING)
        sched_yield();
}
