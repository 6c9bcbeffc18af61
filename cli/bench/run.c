/* The command bench run. It links no MPI: it becomes the suite's program for the MPI at hand, or
 * that MPI's launcher. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/bench/task_flags.h"
#include "cli/commands.h"
#include "cli/job_environment.h"
#include "cli/messages.h"
#include "cli/render/text.h"
#include "cli/suite/launch.h"
#include "cli/suite/options.h"

typedef struct {
    const char *name;
    const char *title;
    const char *signs[3];     /* Variables that its launchers set. */
    const char *launchers[4]; /* The default one, then Debian's name. */
    const char *boast;        /* In what such a launcher says to --version. */
} mpi_kind;

/* In the order of the flag's choices. */
static const mpi_kind kinds[] = {
    {"openmpi",
     "Open MPI",
     {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK"},
     {"mpirun", "mpirun.openmpi"},
     "open-mpi.org"},
    {"mpich", "MPICH", {"PMI_RANK", "PMI_SIZE"}, {"mpiexec", "mpiexec.mpich"}, "HYDRA"},
};

static const mpi_kind *const open_mpi = &kinds[0], *const mpich = &kinds[1];

static void add_word(cw_array *words, const char *word)
{
    *CW_PUSH(words, char *) = word ? cw_strdup(word) : NULL;
}

/* What `program --version` prints, which the caller frees. */
static char *ask_version(const char *program, bool *works)
{
    cw_array text = {0};
    int ends[2], status = -1;
    pid_t pid = 0;
    if (pipe2(ends, O_CLOEXEC) == 0) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
        int failure = posix_spawnp(&pid, program, &actions, NULL,
                                   (char *[]){(char *)program, "--version", NULL}, environ);
        posix_spawn_file_actions_destroy(&actions);
        close(ends[1]);
        char buffer[1024];
        for (ssize_t size; (size = read(ends[0], buffer, sizeof buffer)) > 0;)
            cw_array_append(&text, buffer, size);
        close(ends[0]);
        if (failure)
            cw_text_addf(&text, "%s: %s", program, strerror(failure));
        else
            waitpid(pid, &status, 0);
    }
    *works = status == 0;
    return cw_text_finish(&text);
}

static const char *find_launcher(const mpi_kind *kind)
{
    for (const char *const *name = kind->launchers; *name; name++) {
        bool works;
        char *version = ask_version(*name, &works);
        works = works && strstr(version, kind->boast);
        free(version);
        if (works)
            return *name;
    }
    return NULL;
}

static cw_error *check_program(const mpi_kind *kind, const char *program)
{
    bool works;
    char *said = ask_version(program, &works);
    cw_error *error = works ? NULL
                            : cw_error_new(CW_FAILED, "the suite for %s cannot start (%.*s)",
                                           kind->title, (int)strcspn(said, "\n"), said);
    free(said);
    return error;
}

static void add_launcher_flags(const mpi_kind *kind, int64_t ranks, cw_array *words)
{
    add_word(words, "-np");
    *CW_PUSH(words, char *) = cw_format("%" PRId64, ranks);
    if (kind == mpich) {
        static const char *const flags[] = {"-launcher", "fork",   "-hosts",
                                            "127.0.0.1", "-iface", "lo"};
        for (size_t i = 0; i < CW_COUNT(flags); i++)
            add_word(words, flags[i]);
        setenv("UCX_TLS", "self,sm", false);
        return;
    }
    /* Told the true number of processors, ranks beyond it yield instead of spinning. */
    cpu_set_t cpus;
    int slots = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    add_word(words, "--host");
    *CW_PUSH(words, char *) = cw_format("localhost:%d", slots);
    add_word(words, "--oversubscribe");
    if (geteuid() == 0)
        add_word(words, "--allow-run-as-root");
    /* All stays on this machine, unless the user has chosen otherwise. */
    setenv("OMPI_MCA_btl", "self,vader", false);
    setenv("OMPI_MCA_oob_tcp_if_include", "lo", false);
    setenv("OMPI_MCA_hwloc_base_binding_policy", "none", false);
}

/* The words before the suite's flags. With `ranks`, they start with a launcher. */
static cw_error *start_with(const mpi_kind *kind, const char *folder, int64_t ranks,
                            cw_array *words)
{
    char *program = cw_format("%s/commwatch-suite-%s", folder, kind->name);
    cw_error *error = check_program(kind, program);
    const char *launcher = !error && ranks ? find_launcher(kind) : NULL;
    if (!error && ranks && !launcher)
        error =
            cw_error_new(CW_FAILED, "the %s of %s is not in PATH", kind->launchers[0], kind->title);
    if (launcher) {
        add_word(words, launcher);
        add_launcher_flags(kind, ranks, words);
    }
    if (!error)
        add_word(words, program);
    free(program);
    return error;
}

/* NULL if either may do. */
static const mpi_kind *wanted_kind(const cw_invocation *invocation, bool is_launched)
{
    if (cw_choice(invocation, "mpi"))
        return &kinds[cw_choice(invocation, "mpi") - 1];
    /* Under Slurm, an mpirun's ranks inherit srun's variables too. So PMIx's sign comes last. */
    for (size_t sign = 0; is_launched && sign < 2; sign++) {
        for (size_t i = 0; i < CW_COUNT(kinds); i++) {
            if (getenv(kinds[i].signs[sign]))
                return &kinds[i];
        }
    }
    return NULL;
}

static cw_error *find_start(const cw_invocation *invocation, int64_t ranks, cw_array *words)
{
    const mpi_kind *kind = wanted_kind(invocation, !ranks);
    char *folder = cw_collectors_folder(cw_setting(invocation, "lib"));
    cw_error *error = start_with(kind ? kind : open_mpi, folder, ranks, words);
    if (error && !kind) {
        cw_error *first = error;
        cw_error *second = start_with(mpich, folder, ranks, words);
        error = second ? cw_error_new(CW_FAILED, "bench run needs an MPI, but %s, and %s",
                                      first->message, second->message)
                       : NULL;
        cw_error_free(first);
        cw_error_free(second);
    }
    free(folder);
    return error;
}

/* Leaves 0 if a launcher has started the ranks. */
static cw_error *read_ranks(const cw_invocation *invocation, int64_t *ranks)
{
    long launched = cw_launched_ranks();
    CW_TRY(cw_read_count("ranks", cw_setting(invocation, "ranks"), 1, ranks));
    if (!launched && !*ranks)
        return cw_error_new(CW_USAGE,
                            "bench run needs --ranks N, or to be started by mpirun or srun");
    if (launched > 1 && *ranks && *ranks != launched)
        return cw_error_new(CW_USAGE, "--ranks is %" PRId64 ", but the launcher started %ld",
                            *ranks, launched);
    if (launched > 1) /* One is also the shell of an interactive job. */
        *ranks = 0;
    return NULL;
}

static bool is_for_suite(const cw_flag *flag)
{
    return strcmp(flag->name, "ranks") != 0 && strcmp(flag->name, "mpi") != 0 &&
           strcmp(flag->name, "lib") != 0;
}

static const cw_flag run_flags[] = {
    {"ranks", "N", "start so many ranks on this machine, where no launcher has", NULL,
     CW_FLAG_TEXT},
    {"output", "FILE", "write the log to FILE", NULL, CW_FLAG_PATH},
    CW_TASK_FLAGS,
    {"max-size", "SIZE", "skip larger sizes", NULL, CW_FLAG_TEXT},
    {"memory", "SIZE", "the most that one host's ranks may take, if less than is free", NULL,
     CW_FLAG_TEXT},
    {"mpi", "auto|openmpi|mpich", "which MPI to use; auto follows the launcher", NULL,
     CW_FLAG_CHOICE},
    {"lib", "DIR", "where the suite's programs are; the default is ../lib beside this program",
     "COMMWATCH_LIB", CW_FLAG_PATH},
    {"bare", NULL, "leave out the notes that a script of 'bench plan' writes itself", NULL,
     CW_FLAG_TEXT},
    {0},
};

/* Appends the suite's flags and a NULL. */
static cw_error *gather_flags(const cw_invocation *invocation, cw_array *flags)
{
    for (const cw_flag *flag = run_flags; flag->name; flag++) {
        const char *value = cw_setting(invocation, flag->name);
        if (value && is_for_suite(flag))
            *CW_PUSH(flags, char *) = cw_format("--%s=%s", flag->name, value);
    }
    add_word(flags, NULL);
    cw_suite_options options;
    cw_error *error = cw_suite_read_options(flags->items, &options);
    cw_array_free(&options.tasks);
    return error;
}

static int run_suite(const cw_invocation *invocation)
{
    cw_array flags = {0}, words = {0};
    int64_t ranks = 0;
    cw_error *error = gather_flags(invocation, &flags);
    if (!error)
        error = read_ranks(invocation, &ranks);
    if (!error)
        error = find_start(invocation, ranks, &words);
    if (!error) {
        for (size_t i = 0; i + 1 < flags.count; i++)
            add_word(&words, *CW_AT(&flags, char *, i));
        add_word(&words, NULL);
        char **command = words.items;
        execvp(*command, command);
        error = cw_error_errno(errno, "cannot run %s", *command);
    }
    cw_texts_free(&flags);
    cw_texts_free(&words);
    return cw_exit_status(error);
}

const cw_command cw_bench_run_command = {
    .name = "bench run",
    .summary = "time collectives in host memory, with a small suite on MPI",
    .details = "It runs the acceptance matrix and a sweep over " CW_HOST_SWEEP
               ", in place, and prints a log for 'bench import'. Every result is validated, and "
               "wrong values give exit status 1. A size that does not fit in memory is skipped, "
               "and the log names it.\n"
               "It needs Open MPI or MPICH, and no accelerator. Its results are labelled "
               "host-memory and never fill an accelerator's cell.",
    .examples = "commwatch bench run --ranks 4 --max-size 1M --output host.log\n"
                "mpirun -np 16 commwatch bench run --collectives all_reduce --sizes 4K,32M\n"
                "srun --mpi=pmix commwatch bench run --output host.log",
    .flags = run_flags,
    .run = run_suite,
};
