#include "agent/collectors/launcher.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "agent/collectors/job_name.h"
#include "agent/collectors/rank_variables.h"
#include "agent/collectors/text.h"

enum {
    TEXT_SIZE = 4096,
    ANCESTORS = 8, /* How many wrapper scripts may stand between a launcher and its rank. */
};

static const char *const rank_variables[] = {CW_RANK_VARIABLES, NULL};
static const char *const size_variables[] = {
    "WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS", NULL,
};
static const char *const local_rank_variables[] = {
    "LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID", NULL,
};

static const char *const setting_prefixes[] = {
    "NCCL_",         "RCCL_",
    "HCCL_",         "TORCH_NCCL_",
    "GLOO_",         "UCX_",
    "UCC_",          "FI_",
    "MPIR_CVAR_",    "MPICH_",
    "I_MPI_",        "OMPI_MCA_btl",
    "OMPI_MCA_coll", "OMPI_MCA_mpi_",
    "OMPI_MCA_mtl",  "OMPI_MCA_osc",
    "OMPI_MCA_pml",  "OMP_NUM_THREADS=",
    "CUDA_DEVICE_",  "CUDA_LAUNCH_BLOCKING=",
    "CUDA_VISIBLE_", "HIP_VISIBLE_",
    "ROCR_VISIBLE_", "ASCEND_RT_VISIBLE_",
};
static const char *const secret_words[] = {
    "KEY", "SECRET", "TOKEN", "PASS", "CREDENTIAL", "AUTH", "PRIVATE", "COOKIE", "CERT",
};

static int64_t first_number(const char *const *variables)
{
    int64_t number = -1;
    for (; *variables && number < 0; variables++)
        number = cw_text_number(cw_env(*variables));
    return number;
}

int64_t cw_launcher_rank(void)
{
    return first_number(rank_variables);
}

int64_t cw_launcher_world_size(void)
{
    return first_number(size_variables);
}

int64_t cw_launcher_local_rank(void)
{
    return first_number(local_rank_variables);
}

static const char *env_or(const char *name, const char *otherwise)
{
    const char *value = cw_env(name);
    return value ? value : otherwise;
}

/* For Python that is its script, which then lies in `words`. */
static const char *name_program(char words[static TEXT_SIZE])
{
    const char *program = *program_invocation_short_name ? program_invocation_short_name : "job";
    if (!cw_text_starts(program, "python"))
        return program;
    const char *end = words + cw_text_read(words, TEXT_SIZE, "/proc/self/cmdline");
    for (const char *word = words; word < end; word += strlen(word) + 1) {
        if (cw_text_ends(word, ".py") && !strpbrk(word, " =\n"))
            return basename(word);
    }
    return program;
}

static void name_job(char *job, size_t size)
{
    char words[TEXT_SIZE];
    bool is_named = cw_name_from_launcher(words, sizeof words, cw_env("TORCHELASTIC_RUN_ID"));
    const char *otherwise = is_named ? words : name_program(words);
    const char *space = cw_env("COMMWATCH_NAMESPACE");
    char text[TEXT_SIZE] = "";
    if (space)
        cw_text_append(text, sizeof text, "%.1000s/", space);
    cw_text_append(text, sizeof text, "%.3000s", env_or("COMMWATCH_JOB", otherwise));
    cw_text_set_unique(job, size, text);
}

static int64_t parent_of(int64_t pid)
{
    char status[1024];
    cw_text_read(status, sizeof status, "/proc/%" PRId64 "/status", pid);
    const char *line = strstr(status, "\nPPid:");
    return line ? strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
}

/* Hydra puts nothing that names a launch in the environment. But each node's proxy is told the port
 * on which mpiexec listens, which the kernel chose. */
static void add_hydra_port(char *token)
{
    int64_t pid = getppid();
    for (int depth = 0; depth < ANCESTORS && pid > 0; depth++, pid = parent_of(pid)) {
        char words[TEXT_SIZE];
        const char *end =
            words + cw_text_read(words, sizeof words, "/proc/%" PRId64 "/cmdline", pid);
        if (!cw_text_ends(words, "hydra_pmi_proxy"))
            continue;
        for (const char *word = words, *next; word < end; word = next) {
            next = word + strlen(word) + 1;
            if (next < end && strcmp(word, "--control-port") == 0 && strchr(next, ':'))
                cw_text_append(token, TEXT_SIZE, " hydra%s", strrchr(next, ':'));
        }
        return;
    }
}

/* Appends words, each after a space, that are equal on all ranks and differ between launches. */
static void add_launchers(char *token)
{
    const char *value;
    if ((value = cw_env("TORCHELASTIC_RUN_ID"))) {
        cw_text_append(token, TEXT_SIZE, " torchrun:%s", value);
        /* Without a run id, only the port tells two launches apart that run at the same time. */
        if (strcmp(value, "none") == 0 && cw_env("MASTER_PORT"))
            cw_text_append(token, TEXT_SIZE, "@%s", cw_env("MASTER_PORT"));
        /* A node counts only the restarts that its own workers caused, so nodes disagree. */
        if (cw_text_number(cw_env("GROUP_WORLD_SIZE")) <= 1)
            cw_text_append(token, TEXT_SIZE, ":%s", env_or("TORCHELASTIC_RESTART_COUNT", "0"));
    }
    if ((value = cw_env("PMIX_NAMESPACE")))
        cw_text_append(token, TEXT_SIZE, " pmix:%s", value);
    /* Open MPI 4's namespace has 16 bits that vary. This is random, and a key, so it is hashed. */
    if ((value = cw_env("OMPI_MCA_orte_precondition_transports")))
        cw_text_append(token, TEXT_SIZE, " ompi:%08" PRIx64, cw_hash_text(value) >> 32);
    if (cw_env("PMI_RANK") || cw_env("PMI_ID"))
        add_hydra_port(token);

    /* Another launcher inside an allocation may reach each node through a different step. */
    const char *step = *token ? "" : env_or("SLURM_STEP_ID", "");
    if ((value = cw_env("SLURM_JOB_ID")))
        cw_text_append(token, TEXT_SIZE, " slurm:%s%s%s:%s", value, *step ? "." : "", step,
                       env_or("SLURM_RESTART_COUNT", "0"));
}

static void name_attempt(char *token, size_t size, const char *world_id)
{
    char words[TEXT_SIZE] = "";
    add_launchers(words);
    /* Also beside a launcher's words, which some launchers repeat from launch to launch. */
    if (world_id && *world_id)
        cw_text_append(words, TEXT_SIZE, " %.2000s", world_id);
    cw_text_set_unique(token, size, env_or("COMMWATCH_ATTEMPT", *words ? words + 1 : ""));
}

static bool worth_recording(const char *setting)
{
    bool allowed = false;
    for (size_t i = 0; i < CW_LENGTH(setting_prefixes) && !allowed; i++)
        allowed = cw_text_starts(setting, setting_prefixes[i]);
    if (!allowed || strchr(setting, '\n'))
        return false;
    /* In the value too, which may be a list of options or a URL with a password. */
    for (size_t i = 0; i < CW_LENGTH(secret_words); i++) {
        if (strcasestr(setting, secret_words[i]))
            return false;
    }
    return !(strstr(setting, "://") && strchr(setting, '@'));
}

static void list_settings(char *settings, size_t size)
{
    for (char **setting = environ; setting && *setting; setting++) {
        if (worth_recording(*setting))
            cw_text_append(settings, size, "%s\n", *setting);
    }
}

void cw_launcher_describe(cw_ring_identity *identity, const char *world_id)
{
    char hostname[256] = "";
    gethostname(hostname, sizeof hostname - 1);
    /* Kubernetes makes a pod's name its host name. */
    const char *pod = cw_env("KUBERNETES_SERVICE_HOST") ? env_or("HOSTNAME", hostname) : NULL;

    name_job(identity->job, sizeof identity->job);
    name_attempt(identity->attempt_token, sizeof identity->attempt_token, world_id);
    cw_text_set(identity->host, sizeof identity->host, env_or("COMMWATCH_NODE", hostname));
    cw_text_set(identity->pod, sizeof identity->pod, env_or("COMMWATCH_POD", pod));
    list_settings(identity->settings, sizeof identity->settings);
}
