#include "cli/suite/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/suite/environment.h"
#include "common/memory.h"
#include "common/version.h"

static CW_PRINTF(3) void note(const cw_suite_log *log, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *value = cw_vformat(format, args);
    va_end(args);
    for (char *end; (end = strpbrk(value, "\r\n"));)
        *end = ' ';
    fprintf(log->out, "# commwatch %s: %s\n", key, value);
    free(value);
}

static int group_of(const cw_suite_log *log, int rank)
{
    return rank & (int)log->task->mask;
}

static void note_placement(const cw_suite_log *log)
{
    const cw_world *world = log->world;
    int nodes = 0;
    bool is_even = true;
    for (int rank = 0; rank < world->ranks; rank++) {
        nodes += world->members[rank].local_rank == 0;
        is_even &= world->members[rank].local_ranks == world->self.local_ranks;
    }
    note(log, "nodes", "%d", nodes);
    if (is_even)
        note(log, "ranks-per-node", "%d", world->self.local_ranks);
    note(log, "ranks", "%d", world->ranks);
}

static void note_software(const cw_suite_log *log)
{
    char *mpi = cw_mpi_version();
    note(log, "version", "suite=" CW_VERSION);
    note(log, "version", "mpi=%s", mpi);
    free(mpi);
    struct utsname system;
    if (uname(&system) == 0)
        note(log, "version", "kernel=%s %s %s", system.sysname, system.release, system.machine);
}

/* What a script would say otherwise. */
static void note_circumstances(const cw_suite_log *log)
{
    const cw_task *task = log->task;
    char *label = cw_task_label(task);
    note(log, "begin", "%s", label);
    free(label);
    note(log, "suite", "commwatch");
    note(log, "collective", "%s", task->collective);
    note(log, "purpose", "%s", cw_task_purpose(task));
    note(log, "mask", "0x%" PRIx64, task->mask);
    note(log, "aggregation", "max");
    note(log, "warmups", "%" PRId64, task->warmups);
    note(log, "iterations", "%" PRId64, task->iterations);
    note(log, "mapping", CW_HOST_MAPPING);
    for (char **variable = environ; *variable; variable++) {
        if (cw_is_library_setting(*variable))
            note(log, "env", "%s", *variable);
    }
}

void cw_suite_log_head(const cw_suite_log *log)
{
    const cw_task *task = log->task;
    if (!log->is_bare)
        note_circumstances(log);
    note(log, "memory", "host");
    note_placement(log);
    note_software(log);
    fprintf(log->out,
            "# Collective test starting: %s_perf\n"
            "# nThread 1 nGpus 1 minBytes %" PRId64 " maxBytes %" PRId64 " step: 2(factor) warmup "
            "iters: %" PRId64 " iters: %" PRId64 " agg iters: 1 validation: 1 graph: 0\n"
            "#\n# Using devices\n",
            task->collective, task->from, task->to, task->warmups, task->iterations);
    for (int rank = 0; rank < log->world->ranks; rank++) {
        const cw_member *member = &log->world->members[rank];
        fprintf(log->out, "#  Rank %2d Group %2d Pid %6d on %s device %2d [host] host-memory\n",
                rank, group_of(log, rank), member->pid, member->host, member->local_rank);
    }
    fputs("#\n"
          "#                                                             in-place\n"
          "#       size         count      type   redop    root       time   algbw   busbw  "
          "#wrong\n"
          "#        (B)    (elements)                                 (us)  (GB/s)  (GB/s)\n",
          log->out);
}

/* A group's number is that of its lowest rank, so totals can be kept by rank. */
static void note_groups(const cw_suite_log *log, int64_t bytes, const cw_outcome *outcomes)
{
    int ranks = log->world->ranks;
    struct {
        int ranks;
        double seconds;
    } *groups = cw_alloc(ranks * sizeof *groups);
    for (int rank = 0; rank < ranks; rank++) {
        int group = group_of(log, rank);
        groups[group].ranks++;
        if (outcomes[rank].seconds > groups[group].seconds)
            groups[group].seconds = outcomes[rank].seconds;
    }
    for (int group = 0; group < ranks; group++) {
        if (groups[group].ranks)
            note(log, "group-time", "size=%" PRId64 " type=%s group=%d ranks=%d time_us=%.3f",
                 bytes, log->task->type, group, groups[group].ranks, groups[group].seconds * 1e6);
    }
    free(groups);
}

void cw_suite_log_row(cw_suite_log *log, const cw_exchange *exchange, const cw_outcome *outcomes)
{
    double worst = 0;
    int64_t wrong = 0;
    for (int rank = 0; rank < log->world->ranks; rank++) {
        worst = outcomes[rank].seconds > worst ? outcomes[rank].seconds : worst;
        wrong += outcomes[rank].wrong;
    }
    double gb_s = worst > 0 ? (double)exchange->bytes / worst / 1e9 : 0;
    fprintf(log->out,
            "%12" PRId64 "  %12" PRId64 "  %8s  %6s  %6d  %9.3f  %6.4f  %6.4f  %6" PRId64 "\n",
            exchange->bytes, exchange->count, log->task->type, exchange->reduces ? "sum" : "none",
            -1, worst * 1e6, gb_s, gb_s * exchange->bus_factor, wrong);
    note_groups(log, exchange->bytes, outcomes);
    for (int rank = 0; rank < log->world->ranks; rank++) {
        if (outcomes[rank].wrong)
            fprintf(log->out, "# Wrong values on rank %d (%s): %" PRId64 "\n", rank,
                    log->world->members[rank].host, outcomes[rank].wrong);
    }
    log->wrong += wrong;
    log->rows++;
    log->bus_sum += gb_s * exchange->bus_factor;
}

void cw_suite_log_skip(const cw_suite_log *log, int64_t size, const char *reason)
{
    note(log, "skipped", "size=%" PRId64 " type=%s reason=%s", size, log->task->type, reason);
}

void cw_suite_log_foot(const cw_suite_log *log)
{
    fprintf(log->out,
            "# Out of bounds values : %" PRId64 " %s\n# Avg bus bandwidth    : %g\n#\n"
            "# Collective test concluded: %s_perf\n",
            log->wrong, log->wrong ? "FAILED" : "OK",
            log->rows ? log->bus_sum / (double)log->rows : 0, log->task->collective);
    if (!log->is_bare)
        note(log, "exit-status", "%d", log->wrong != 0);
}
