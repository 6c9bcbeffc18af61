/* One of four ranks that report as a plugin beside a framework does: the host queues each step
 * ahead of the device, numbers go by function, and peers are known only by their places, which run
 * against the global ranks. No rank talks to another; all work out the same device times.
 *
 * Usage: queued-job FAULT START_NS, with RANK and WORLD_SIZE set. Rank 2 has the fault. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "agent/collectors/commwatch.h"

#define US INT64_C(1000)
#define WORK_NS (4000 * US)
#define CALL_NS (1000 * US) /* Also the work between a step's two calls. */
#define DELAY_NS (3000 * US)

enum {
    RANKS = 4,
    CULPRIT = 2,
    STEPS = 120,
    ONSET = 40,
    SAMPLE_EVERY = 20,
    BYTES = 8000000,
};

static const char *fault;
static int64_t origin_ns, place;
static bool is_culprit;
static commwatch_rank *framework;
static commwatch_group *group;
static commwatch_op reduces[STEPS + 1], gathers[STEPS + 1];

static bool has(const char *name)
{
    return strcmp(fault, name) == 0;
}

static int64_t delay_of(const char *name, int64_t step)
{
    return has(name) && step >= ONSET ? DELAY_NS : 0;
}

static int64_t start_of(int64_t step)
{
    int64_t delay_ns = delay_of("slow-rank", step) + delay_of("slow-link", step);
    return origin_ns + step * (WORK_NS + 3 * CALL_NS) + (step - ONSET) * delay_ns;
}

static void sleep_until(int64_t ns)
{
    struct timespec until = {ns / (US * US * US), ns % (US * US * US)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static void enqueue(commwatch_op *op, commwatch_name type, int64_t seq)
{
    *op = (commwatch_op){.size = sizeof *op,
                         .flags = COMMWATCH_HAS_SEQ | COMMWATCH_SEQ_BY_TYPE,
                         .group = group,
                         .type = type,
                         .bytes = BYTES,
                         .seq = seq};
    commwatch_op_enqueue(op, COMMWATCH_NOW);
}

static void enqueue_step(int64_t step)
{
    commwatch_step_begin(framework, step);
    enqueue(&reduces[step], COMMWATCH_ALL_REDUCE, step);
    enqueue(&gathers[step], COMMWATCH_ALL_GATHER, step);
}

static void report_step(int64_t step)
{
    int64_t from_ns = start_of(step), until_ns = start_of(step + 1);
    int64_t start_ns = from_ns + WORK_NS + (is_culprit ? delay_of("slow-rank", step) : 0);
    commwatch_op_begin(&reduces[step], start_ns + 50 * US);
    commwatch_op_record(&reduces[step], start_ns, until_ns - 2 * CALL_NS);
    commwatch_traffic traffic = {
        .size = sizeof traffic,
        .link = commwatch_name_of("rdma"),
        .peer = (place + 1) % RANKS,
        .bytes = BYTES,
        .pieces = 16,
        .transit_ns = 800 * US + (is_culprit ? delay_of("slow-link", step) : 0),
        .wait_ns = 100 * US,
    };
    commwatch_op_traffic(&reduces[step], &traffic);
    commwatch_op_record(&gathers[step], until_ns - CALL_NS, until_ns);
    if (has("samples") && step % SAMPLE_EVERY == 1) {
        commwatch_compute_window(framework, step, from_ns, until_ns);
        commwatch_compute(framework, 0, 0, from_ns, start_ns + CALL_NS / 2);
    }
}

static bool stops(void)
{
    return strstr(fault, "never-") || has("all-inside") || has("mismatch");
}

static void enqueue_last_step(void)
{
    bool swaps = is_culprit && has("mismatch");
    if (!stops() || (is_culprit && has("never-called")))
        return;
    enqueue(&reduces[STEPS], swaps ? COMMWATCH_ALL_GATHER : COMMWATCH_ALL_REDUCE, STEPS);
    enqueue(&gathers[STEPS], swaps ? COMMWATCH_ALL_REDUCE : COMMWATCH_ALL_GATHER, STEPS);
}

static void get_stuck(void)
{
    if (is_culprit && has("never-called"))
        commwatch_stack(framework, "read (loader.py:12)\nstep (train.py:34)\n");
    else if (!is_culprit || !has("never-started"))
        commwatch_op_begin(&reduces[STEPS], COMMWATCH_NOW);
    if (!is_culprit && has("never-ended")) {
        commwatch_op_end(&reduces[STEPS], COMMWATCH_NOW);
        commwatch_op_begin(&gathers[STEPS], COMMWATCH_NOW);
    }
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    const char *number = getenv("RANK");
    if (argc != 3 || !number)
        return 2;
    fault = argv[1];
    origin_ns = strtoll(argv[2], NULL, 10);
    place = RANKS - 1 - strtol(number, NULL, 10);
    is_culprit = place == RANKS - 1 - CULPRIT;

    commwatch_rank *plugin = commwatch_init(&(commwatch_options){
        .size = sizeof(commwatch_options),
        .flags = COMMWATCH_IN_LIBRARY | COMMWATCH_TRANSIENT | COMMWATCH_RANK_IS_GUESS,
        .rank = (int32_t)place,
        .world_size = RANKS,
        .collector = "plugin"});
    commwatch_group_options options = {.size = sizeof options,
                                       .member_count = RANKS,
                                       .local_rank = place,
                                       .id = "c0",
                                       .name = "a"};
    group = commwatch_group_open(plugin, &options);
    framework = commwatch_init(&(commwatch_options){
        .size = sizeof(commwatch_options), .flags = COMMWATCH_IN_FRAMEWORK, .collector = "hooks"});
    if (!has("samples"))
        commwatch_note(framework, commwatch_name_of("compute"), commwatch_name_of("not asked for"));

    for (int64_t step = -2; step < STEPS; step++) {
        sleep_until(start_of(step + 1));
        if (step >= 0)
            report_step(step);
        if (step + 2 < STEPS)
            enqueue_step(step + 2);
        else if (step + 2 == STEPS)
            enqueue_last_step();
    }
    commwatch_group_describe(group, "dp", "replicas", NULL);
    if (stops())
        get_stuck();
    commwatch_finish(framework);
}
