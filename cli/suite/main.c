/* The program behind `commwatch bench run`, built once for each MPI. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/suite/log.h"
#include "cli/suite/options.h"
#include "cli/suite/room.h"
#include "common/log.h"
#include "common/memory.h"

#define MIB (1024.0 * 1024.0)
#define USABLE_SHARE 0.9 /* Of the room; the rest is for MPI's own buffers and the system. */

typedef struct {
    cw_suite_options options;
    cw_world world;
    cw_suite_log log; /* Written by rank 0, like the next two. */
    int64_t wrong;
    int64_t rows;
} suite;

/* Why this rank cannot run it, or NULL. The caller frees it. */
static char *find_obstacle(const suite *s, const cw_exchange *exchange, int64_t size)
{
    int64_t needed = cw_world_sum_on_host(exchange->needed_bytes), room = cw_memory_room("");
    room =
        cw_min(room == CW_NULL ? room : (int64_t)((double)room * USABLE_SHARE), s->options.memory);
    if (size > cw_or(s->options.max_size, INT64_MAX))
        return cw_strdup("is above --max-size");
    if (!exchange->bytes)
        return cw_format("is too small to share among %d ranks", exchange->ranks);
    if (needed > cw_or(room, INT64_MAX))
        return cw_format("does not fit in memory: the %d ranks on %s need %.1f MiB and may take "
                         "%.1f MiB",
                         s->world.self.local_ranks, s->world.self.host, (double)needed / MIB,
                         (double)room / MIB);
    return NULL;
}

/* Whether all ranks skip the size, because one has an obstacle. It frees that. */
static bool skips(const suite *s, int64_t size, char *obstacle)
{
    char *first;
    bool is_skipped = cw_world_complains(&s->world, obstacle, &first);
    if (first) {
        char *word = cw_size_word(size), *reason = cw_format("%s %s", word, first);
        cw_suite_log_skip(&s->log, size, reason);
        free(reason);
        free(word);
    }
    free(first);
    free(obstacle);
    return is_skipped;
}

/* All groups start together, so they compete as in a job. Sums in place grow with each call, so a
 * further call on fresh values is the one that is validated. */
static cw_outcome measure(const cw_task *task, const cw_exchange *exchange)
{
    cw_exchange_fill(exchange);
    for (int64_t i = 0; i < task->warmups; i++)
        cw_exchange_call(exchange);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int64_t i = 0; i < task->iterations; i++)
        cw_exchange_call(exchange);
    double seconds = (MPI_Wtime() - start) / (double)task->iterations;
    MPI_Barrier(MPI_COMM_WORLD);
    cw_exchange_fill(exchange);
    cw_exchange_call(exchange);
    return (cw_outcome){seconds, cw_exchange_count_wrong(exchange)};
}

static void report(suite *s, const cw_exchange *exchange, cw_outcome outcome)
{
    cw_outcome *all = s->world.rank == 0 ? cw_alloc(s->world.ranks * sizeof *all) : NULL;
    MPI_Gather(&outcome, sizeof outcome, MPI_BYTE, all, sizeof outcome, MPI_BYTE, 0,
               MPI_COMM_WORLD);
    if (all)
        cw_suite_log_row(&s->log, exchange, all);
    free(all);
}

static void run_size(suite *s, cw_exchange exchange, int64_t size)
{
    if (skips(s, size, find_obstacle(s, &exchange, size)))
        return;
    char *refusal =
        cw_exchange_open(&exchange)
            ? NULL
            : cw_format("does not fit in memory: rank %d on %s is refused %.1f MiB", s->world.rank,
                        s->world.self.host, (double)exchange.needed_bytes / MIB);
    if (!skips(s, size, refusal))
        report(s, &exchange, measure(s->log.task, &exchange));
    cw_exchange_close(&exchange);
}

static void run_task(suite *s, const cw_task *task, FILE *out)
{
    int group = s->world.rank & (int)task->mask;
    MPI_Comm communicator;
    MPI_Comm_split(MPI_COMM_WORLD, group, s->world.rank, &communicator);
    s->log = (cw_suite_log){out, &s->world, task, .is_bare = s->options.is_bare};
    if (out)
        cw_suite_log_head(&s->log);
    for (int64_t size = task->from; size <= task->to; size *= 2)
        run_size(s, cw_exchange_of(task->collective, task->type, size, communicator, group), size);
    if (out)
        cw_suite_log_foot(&s->log);
    s->wrong += s->log.wrong;
    s->rows += s->log.rows;
    MPI_Comm_free(&communicator);
}

/* Whether all ranks stop, because rank 0 has an error. */
static bool stops(const cw_error *error)
{
    int has_failed = error != NULL;
    MPI_Bcast(&has_failed, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return has_failed;
}

/* The whole matrix takes many minutes, and with a file for the log nothing else is seen. */
static void show_progress(const cw_array *tasks, size_t index)
{
    char *label = cw_task_label(CW_AT(tasks, cw_task, index));
    fprintf(stderr, "[%zu/%zu] %s\n", index + 1, tasks->count, label);
    free(label);
}

static cw_error *run_tasks(suite *s)
{
    const char *path = s->options.output, *name = path ? path : "standard output";
    FILE *out = s->world.rank != 0 ? NULL : path ? fopen(path, "we") : stdout;
    cw_error *error =
        s->world.rank == 0 && !out ? cw_error_errno(errno, "cannot write %s", name) : NULL;
    if (out)
        setvbuf(out, NULL, _IOLBF, 0); /* A run that is killed keeps its rows. */
    for (size_t i = 0; i < s->options.tasks.count && !stops(error); i++) {
        if (out && path)
            show_progress(&s->options.tasks, i);
        run_task(s, CW_AT(&s->options.tasks, cw_task, i), out);
        if (out && (fputs("\n", out) == EOF || ferror(out)))
            error = cw_error_errno(errno, "cannot write %s", name);
    }
    if (out && path && fclose(out) != 0 && !error)
        error = cw_error_errno(errno, "cannot write %s", name);
    if (!error && s->wrong)
        error = cw_error_new(CW_FAILED, "wrong values: %" PRId64 "; the log names their ranks",
                             s->wrong);
    if (!error && s->world.rank == 0 && !s->rows && !s->options.is_bare)
        error = cw_error_new(CW_FAILED, "every size was skipped; the log says why");
    return error;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        char *version = cw_mpi_version();
        puts(version);
        free(version);
        return 0;
    }
    suite s = {0};
    cw_error *error = cw_suite_read_options(argv + (argc > 0), &s.options);
    int status = cw_log_error(error);
    if (!status) {
        error = cw_world_open(&s.world);
        status = cw_log_error(error ? error : run_tasks(&s));
        cw_world_close(&s.world);
    }
    cw_array_free(&s.options.tasks);
    return status;
}
