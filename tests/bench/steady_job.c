/* One rank that completes operations at a steady rate and does nothing else: steps of 100 ms, with
 * collectives of several sizes in two groups. No rank talks to another.
 *
 * Usage: steady-job EVENTS_A_SECOND SECONDS, with RANK and WORLD_SIZE set. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "agent/collectors/commwatch.h"

#define SECOND INT64_C(1000000000)

enum {
    STEPS_A_SECOND = 10,
    SIZES = 7,
    THREADS = 64, /* As in a training process. They make it dearer to look at from outside. */
};

static void *rest(void *unused)
{
    pause();
    return unused;
}

static commwatch_group *open_group(commwatch_rank *rank, const char *role)
{
    int64_t ranks, number = commwatch_rank_number(rank, &ranks);
    commwatch_group_options options = {.size = sizeof options,
                                       .id = role,
                                       .role = role,
                                       .member_count = (int32_t)ranks,
                                       .local_rank = number};
    return commwatch_group_open(rank, &options);
}

/* It ends at `end_ns`, and as much later as the kernel wakes us. */
static void run_op(commwatch_op op, int64_t end_ns)
{
    commwatch_op_begin(&op, COMMWATCH_NOW);
    struct timespec until = {end_ns / SECOND, end_ns % SECOND};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    commwatch_op_end(&op, COMMWATCH_NOW);
}

int main(int argc, char **argv)
{
    static const commwatch_name types[] = {COMMWATCH_ALL_GATHER, COMMWATCH_REDUCE_SCATTER,
                                           COMMWATCH_ALL_REDUCE};
    commwatch_rank *rank = commwatch_init(NULL);
    int64_t rate = argc == 3 ? strtoll(argv[1], NULL, 10) : 0;
    if (!rank || rate < STEPS_A_SECOND)
        return 2;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&(pthread_t){0}, NULL, rest, NULL);
    commwatch_group *tensor = open_group(rank, "tp"), *data = open_group(rank, "dp");
    commwatch_name dtype = commwatch_name_of("bfloat16");
    int64_t calls = rate / STEPS_A_SECOND, events = rate * strtoll(argv[2], NULL, 10);
    int64_t began_ns = commwatch_now();
    for (int64_t event = 0; event < events; event++) {
        int64_t call = event % calls, count = (1 + call % SIZES) << 20;
        if (!call)
            commwatch_step_begin(rank, event / calls);
        commwatch_op op = {.size = sizeof op,
                           .type = types[call % 3],
                           .dtype = dtype,
                           .count = count,
                           .bytes = 2 * count};
        op.group = op.type == COMMWATCH_ALL_REDUCE ? data : tensor;
        run_op(op, began_ns + (event + 1) * SECOND / rate);
    }
    commwatch_finish(rank);
    return 0;
}
