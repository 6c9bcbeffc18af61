/* One rank of a data-parallel job that costs almost nothing to run. No rank talks to another: all
 * work out the same times, record each step once it has passed, and sleep in between.
 *
 * Usage: soak-job START_NS STEPS SLOW_EVERY, with RANK and WORLD_SIZE set. Rank 1 is slow in the
 * second 60 of every SLOW_EVERY steps; never, for 0. */
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#include "agent/collectors/commwatch.h"

#define US INT64_C(1000)
#define SECOND (US * US * US)
#define WORK_NS (4000 * US)
#define JITTER_NS (80 * US)
#define CALL_NS (900 * US)

enum {
    CALLS = 20, /* In a step, which so lasts about 100 ms. */
    CULPRIT = 1,
    SLOW_STEPS = 60,
};

static int64_t work_of(int64_t rank, int64_t call, bool is_slow)
{
    uint64_t bits = ((uint64_t)call * 1000003 + (uint64_t)rank) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    int64_t work_ns = WORK_NS + (int64_t)((bits >> 32) % JITTER_NS);
    return is_slow && rank == CULPRIT ? work_ns * 3 / 2 : work_ns;
}

static void sleep_until(int64_t ns)
{
    struct timespec until = {ns / SECOND, ns % SECOND};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

typedef struct {
    commwatch_rank *handle;
    commwatch_group *group;
    int64_t rank, ranks;
} member;

/* Returns its end. */
static int64_t take_step(const member *self, int64_t step, int64_t start_ns, bool is_slow)
{
    int64_t ends_ns[CALLS + 1] = {start_ns};
    for (int i = 0; i < CALLS; i++) {
        int64_t longest_ns = 0;
        for (int64_t rank = 0; rank < self->ranks; rank++) {
            int64_t work_ns = work_of(rank, step * CALLS + i, is_slow);
            longest_ns = work_ns > longest_ns ? work_ns : longest_ns;
        }
        ends_ns[i + 1] = ends_ns[i] + longest_ns + CALL_NS;
    }
    sleep_until(ends_ns[CALLS]);
    /* This numbers the calls. A mark would have the true times, which are not theirs. */
    commwatch_step_begin(self->handle, step);
    for (int i = 0; i < CALLS; i++) {
        int64_t called_ns = ends_ns[i] + work_of(self->rank, step * CALLS + i, is_slow);
        commwatch_op op = {.size = sizeof op,
                           .group = self->group,
                           .type = COMMWATCH_ALL_REDUCE,
                           .bytes = 25000000};
        commwatch_compute(self->handle, 0, 0, ends_ns[i], called_ns);
        commwatch_op_record(&op, called_ns, ends_ns[i + 1]);
    }
    commwatch_step_cancel(self->handle);
    return ends_ns[CALLS];
}

int main(int argc, char **argv)
{
    member self = {.handle = commwatch_init(NULL)};
    if (argc != 4 || !self.handle)
        return 2;
    int64_t now_ns = strtoll(argv[1], NULL, 10), steps = strtoll(argv[2], NULL, 10);
    int64_t slow_every = strtoll(argv[3], NULL, 10);
    self.rank = commwatch_rank_number(self.handle, &self.ranks);
    commwatch_group_options options = {.size = sizeof options,
                                       .id = "dp",
                                       .role = "dp",
                                       .member_count = (int32_t)self.ranks,
                                       .local_rank = self.rank};
    self.group = commwatch_group_open(self.handle, &options);
    for (int64_t step = 0; step < steps; step++)
        now_ns = take_step(&self, step, now_ns, slow_every && step % slow_every / SLOW_STEPS == 1);
    commwatch_finish(self.handle);
    return 0;
}
