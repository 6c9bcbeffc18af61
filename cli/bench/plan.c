/* The command bench plan. */
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/bench/cells.h"
#include "cli/arguments.h"
#include "cli/bench/lists.h"
#include "cli/bench/script.h"
#include "cli/bench/task_flags.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output_file.h"
#include "cli/paths.h"
#include "cli/suite/environment.h"
#include "cli/suite/options.h"
#include "common/clock.h"
#include "common/quantity.h"
#include "common/version.h"

/* With validation, 16 GiB is the largest power of two that an 80 GB device holds. */
#define ACCELERATOR_SWEEP "1M:16G"

enum {
    USUAL_ROUNDS = 3,
    USUAL_LIMIT_S = 1800,
};

static cw_error *read_scale(const cw_invocation *invocation, cw_plan *plan)
{
    const char *hosts = cw_setting(invocation, "hosts");
    if (hosts)
        CW_TRY(cw_error_wrap(cw_read_hosts(hosts, &plan->hosts), "--hosts"));
    plan->nodes = (int64_t)plan->hosts.count;
    CW_TRY(cw_read_count("nodes", cw_setting(invocation, "nodes"), 1, &plan->nodes));
    CW_TRY(cw_read_count("ranks-per-node", cw_setting(invocation, "ranks-per-node"), 1,
                         &plan->ranks_per_node));
    if (!plan->nodes || !plan->ranks_per_node)
        return cw_error_new(CW_USAGE, "bench plan needs --nodes N or --hosts A,B, and "
                                      "--ranks-per-node N, which is a node's accelerators");
    if (hosts && plan->nodes != (int64_t)plan->hosts.count)
        return cw_error_new(CW_USAGE, "--nodes is %" PRId64 ", but --hosts names %zu", plan->nodes,
                            plan->hosts.count);
    return NULL;
}

static cw_error *read_rounds(const cw_invocation *invocation, cw_plan *plan)
{
    const char *rounds = cw_setting(invocation, "rounds");
    if (!cw_setting(invocation, "pairs"))
        return rounds ? cw_error_new(CW_USAGE, "--rounds is for --pairs") : NULL;
    if (plan->nodes < 2)
        return cw_error_new(CW_USAGE, "--pairs needs two nodes or more");
    if (!plan->is_slurm && !plan->hosts.count)
        return cw_error_new(CW_USAGE, "--pairs with mpirun needs --hosts");
    plan->rounds = rounds ? plan->nodes : USUAL_ROUNDS;
    return cw_bench_is(rounds, "all") ? NULL : cw_read_count("rounds", rounds, 1, &plan->rounds);
}

static cw_error *read_launch(const cw_invocation *invocation, cw_plan *plan)
{
    const char *words = cw_setting(invocation, "launch-with");
    const char *limit = cw_setting(invocation, "timeout");
    if (!words)
        words = plan->is_slurm ? "srun" : "mpirun";
    CW_TRY(cw_error_wrap(cw_read_words(words, &plan->launch_with), "--launch-with"));
    int64_t limit_ns = USUAL_LIMIT_S * CW_SECOND;
    if (limit)
        CW_TRY(cw_error_wrap(cw_parse_duration(limit, &limit_ns), "--timeout"));
    plan->limit_s = (limit_ns + CW_SECOND - 1) / CW_SECOND;
    return NULL;
}

static const char *setting_or(const cw_invocation *invocation, const char *name, const char *other)
{
    return cw_setting(invocation, name) ? cw_setting(invocation, name) : other;
}

/* A pair needs one case, large enough to load the network. */
static cw_error *read_tasks(const cw_invocation *invocation, cw_plan *plan)
{
    bool pairs = plan->rounds > 0;
    const char *sweep = plan->uses_host_memory ? CW_HOST_SWEEP : ACCELERATOR_SWEEP;
    const char *pair_size = plan->uses_host_memory ? "32M" : "1G";
    cw_task_choice choice = {
        .collectives = setting_or(invocation, "collectives", pairs ? "all_reduce" : NULL),
        .types = setting_or(invocation, "types", pairs ? "float" : NULL),
        .masks = setting_or(invocation, "masks", pairs ? "0x0" : NULL),
        .sizes = setting_or(invocation, "sizes", pairs ? pair_size : NULL),
        .iterations = cw_setting(invocation, "iterations"),
        .warmups = cw_setting(invocation, "warmups"),
    };
    choice.sweep = setting_or(invocation, "sweep", choice.sizes ? NULL : sweep);
    return cw_choose_tasks(&choice, &plan->tasks);
}

/* The script may run from another folder, so the path is absolute. */
static char *programs_of(const cw_invocation *invocation, const cw_plan *plan)
{
    const char *given = cw_setting(invocation, "programs");
    char *own = given || !plan->uses_host_memory ? NULL : realpath("/proc/self/exe", NULL);
    char *folder = given ? cw_absolute_path(given) : own ? cw_strdup(dirname(own)) : NULL;
    char *prefix = folder ? cw_format("%s/", folder) : cw_strdup("");
    free(folder);
    free(own);
    return prefix;
}

static void gather_notes(const cw_invocation *invocation, cw_plan *plan)
{
    static const char *const facts[] = {"hardware", "system-software", "build-options",
                                        "source-changes"};
    const char *usual = plan->uses_host_memory
                            ? CW_HOST_MAPPING
                            : "ranks fill one node after another, and a node's k-th rank uses its "
                              "k-th visible device";
    *CW_PUSH(&plan->notes, char *) = cw_strdup("version: commwatch=" CW_VERSION);
    *CW_PUSH(&plan->notes, char *) =
        cw_format("mapping: %s", setting_or(invocation, "mapping", usual));
    for (size_t i = 0; i < CW_COUNT(facts); i++) {
        const char *fact = cw_setting(invocation, facts[i]);
        if (fact)
            *CW_PUSH(&plan->notes, char *) = cw_format("%s: %s", facts[i], fact);
    }
}

static void warn_of_weaknesses(const cw_plan *plan)
{
    bool breaks_rules = false, has_lone_rank = false;
    int64_t ranks = (plan->rounds ? 2 : plan->nodes) * plan->ranks_per_node;
    CW_EACH (const cw_task, task, &plan->tasks) {
        breaks_rules |= task->iterations < CW_BENCH_LEAST_ITERATIONS ||
                        task->warmups < cw_bench_required_warmups(task->from);
        /* The second rank of rank 0's group is the lowest bit that the mask lacks. */
        has_lone_rank |= (~task->mask & (task->mask + 1)) >= ranks;
    }
    if (breaks_rules && !plan->rounds)
        cw_say("warning: the rules ask for more iterations or warm-ups, so cells will not be met");
    if (has_lone_rank)
        cw_say("warning: some runs have groups of one rank, which send nothing");
    if (plan->rounds && (plan->rounds < 2 || plan->nodes < 3))
        cw_say("warning: to tell which host of a slow pair is at fault, each needs two partners");
}

static cw_error *read_plan(const cw_invocation *invocation, cw_plan *plan)
{
    plan->suite = setting_or(invocation, "suite", "nccl-tests");
    plan->uses_host_memory = strcmp(plan->suite, "commwatch") == 0;
    plan->is_slurm = cw_choice(invocation, "launcher") == 0;
    plan->programs = programs_of(invocation, plan);
    gather_notes(invocation, plan);
    CW_TRY(read_scale(invocation, plan));
    CW_TRY(read_rounds(invocation, plan));
    CW_TRY(read_launch(invocation, plan));
    return read_tasks(invocation, plan);
}

static cw_error *write_plan(FILE *out, const char *name, void *plan)
{
    cw_plan_write(plan, out);
    return fflush(out) == 0 && !ferror(out) ? NULL : cw_error_errno(errno, "cannot write %s", name);
}

static int run_plan(const cw_invocation *invocation)
{
    cw_plan plan = {0};
    int status = cw_exit_status(read_plan(invocation, &plan));
    if (!status) {
        warn_of_weaknesses(&plan);
        status = cw_write_output(cw_setting(invocation, "output"), write_plan, &plan);
    }
    cw_plan_free(&plan);
    return status;
}

static const cw_flag plan_flags[] = {
    {"nodes", "N", "the nodes of one scalable unit", NULL, CW_FLAG_TEXT},
    {"ranks-per-node", "N", "one for each accelerator", NULL, CW_FLAG_TEXT},
    {"hosts", "A,B", "which nodes, also as gpu[01-16]", NULL, CW_FLAG_TEXT},
    {"suite", "nccl-tests|rccl-tests|commwatch", "what to run; commwatch is 'bench run'", NULL,
     CW_FLAG_CHOICE},
    {"programs", "DIR", "where all_reduce_perf and the others are, if not in PATH", NULL,
     CW_FLAG_PATH},
    {"launcher", "slurm|mpirun", "whom the script is for; mpirun is Open MPI's or MPICH's", NULL,
     CW_FLAG_CHOICE},
    {"launch-with", "COMMAND", "the launcher with flags of your own, such as 'srun --mpi=pmix'",
     NULL, CW_FLAG_TEXT},
    {"timeout", "TIME", "give up on one run after so long; the default is 30m, and 0 is never",
     NULL, CW_FLAG_TEXT},
    {"pairs", NULL, "run on pairs of hosts, so that 'bench compare' can name the failing ones",
     NULL, CW_FLAG_TEXT},
    {"rounds", "N|all", "how many partners each host meets; the default is 3", NULL, CW_FLAG_TEXT},
    CW_TASK_FLAGS,
    {"mapping", "TEXT", "for the report: which rank uses which accelerator", NULL, CW_FLAG_TEXT},
    {"hardware", "TEXT", "for the report: the nodes and the network", NULL, CW_FLAG_TEXT},
    {"system-software", "TEXT", "for the report: operating system, drivers and compilers", NULL,
     CW_FLAG_TEXT},
    {"build-options", "TEXT", "for the report: how the suite was built", NULL, CW_FLAG_TEXT},
    {"source-changes", "TEXT", "for the report: what was changed in its source, or none", NULL,
     CW_FLAG_TEXT},
    {"output", "FILE", "write the script to FILE", NULL, CW_FLAG_PATH},
    {0},
};

const cw_command cw_bench_plan_command = {
    .name = "bench plan",
    .summary = "write the script that runs an acceptance test",
    .details = "The script covers the 80 cells by the rules: each collective, type and size with "
               "both masks, the slowest rank's time, and a sweep over " ACCELERATOR_SWEEP
               " for the optimal size. Its logs record what the suites do not print, so "
               "'bench import' needs no flags for them.\n"
               "With --pairs it runs all_reduce of 1 GiB on pairs of hosts instead, in rounds.",
    .examples = "commwatch bench plan --nodes 384 --ranks-per-node 4 --suite rccl-tests "
                "--output accept.sh\n"
                "commwatch bench plan --launcher mpirun --hosts 'gpu[01-16]' --ranks-per-node 8 "
                "--pairs",
    .flags = plan_flags,
    .run = run_plan,
};
