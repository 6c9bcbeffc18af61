/* CPU time for each event through the C API. */
#include <stdio.h>

#include "agent/collectors/commwatch.h"
#include "tests/agent/collectors/bench.h"

#define TARGET_NS 100

static commwatch_rank *rank;
static commwatch_group *group;
static commwatch_counter *counter;

static void read_clock(void)
{
    for (int i = 0; i < BENCH_BATCH; i++)
        commwatch_now();
}

/* Copied for each call, as the MPI collector does. */
static commwatch_op blank = {.size = sizeof blank};

static void begin_and_end(commwatch_name type)
{
    for (int i = 0; i < BENCH_BATCH; i++) {
        commwatch_op op = blank;
        op.type = type;
        op.peer = 1;
        op.bytes = i;
        commwatch_op_begin(&op, COMMWATCH_NOW);
        commwatch_op_end(&op, COMMWATCH_NOW);
    }
}

static void collectives(void)
{
    begin_and_end(COMMWATCH_ALL_REDUCE);
}

static void sends(void)
{
    begin_and_end(COMMWATCH_SEND);
}

/* GCC zeroes a struct of this size with a string instruction, which is slow to start. */
static void initialised_collectives(void)
{
    for (int i = 0; i < BENCH_BATCH; i++) {
        commwatch_op op = {.size = sizeof op, .group = group, .type = COMMWATCH_ALL_REDUCE};
        commwatch_op_begin(&op, COMMWATCH_NOW);
        commwatch_op_end(&op, COMMWATCH_NOW);
    }
}

/* Without the stopwatch, as for a long operation or where the clock's source is another. */
static void long_collectives(void)
{
    for (int i = 0; i < BENCH_BATCH; i++) {
        commwatch_op op = blank;
        op.type = COMMWATCH_ALL_REDUCE;
        commwatch_op_begin(&op, commwatch_now());
        commwatch_op_end(&op, COMMWATCH_NOW);
    }
}

static void finished_ops(void)
{
    for (int i = 0; i < BENCH_BATCH; i++) {
        commwatch_op op = {.size = sizeof op, .group = group, .type = COMMWATCH_ALL_REDUCE};
        commwatch_op_record(&op, i + 1, i + 2);
    }
}

static void queued_ops(void)
{
    for (int i = 0; i < BENCH_BATCH; i++) {
        commwatch_op op = {.size = sizeof op, .group = group, .type = COMMWATCH_ALL_REDUCE};
        commwatch_op_enqueue(&op, i + 1);
        commwatch_op_begin(&op, i + 2);
        commwatch_op_end(&op, i + 3);
    }
}

static void computes(void)
{
    for (int i = 0; i < BENCH_BATCH; i++)
        commwatch_compute(rank, 0, 0, i + 1, i + 2);
}

static void samples(void)
{
    for (int i = 0; i < BENCH_BATCH; i++)
        commwatch_counter_add(counter, i);
}

int main(void)
{
    bench_start();
    rank = commwatch_init(0);
    commwatch_group_options options = {.size = sizeof options, .id = "world", .member_count = 8};
    blank.group = group = commwatch_group_open(rank, &options);
    commwatch_step_begin(rank, 0);
    bench_measure("one clock read", read_clock);
    double collective = bench_measure("collective, begin and end", collectives);
    double send = bench_measure("send, begin and end", sends);
    printf("  both within the target of %d ns: %s\n", TARGET_NS,
           collective <= TARGET_NS && send <= TARGET_NS ? "yes" : "NO");
    bench_measure("collective, whose caller zeroes a new commwatch_op", initialised_collectives);
    bench_measure("collective, with a read of the clock at both ends", long_collectives);
    bench_measure("finished operation with the caller's times", finished_ops);
    bench_measure("enqueue, begin and end, with the caller's times", queued_ops);
    bench_measure("compute with the caller's times", computes);
    commwatch_counter_options named = {.size = sizeof named, .name = "spilled"};
    counter = commwatch_counter_open(rank, &named);
    bench_measure("one sample of a counter", samples);
    return bench_finish();
}
