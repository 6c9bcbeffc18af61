/* The command env: what run would set, for a job that something else starts. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/job_environment.h"
#include "cli/messages.h"
#include "cli/paths.h"
#include "cli/render/text.h"
#include "common/json_sink.h"

enum {
    FOR_SHELL,
    FOR_POD,
};

static void write_export(const char *name, const char *value)
{
    char *word = cw_shell_word(value);
    printf("export %s=%s\n", name, word);
    free(word);
}

/* A JSON string is a YAML string too. */
static void write_item(const char *name, const char *value)
{
    cw_array text = {0};
    cw_json_append(&text, (cw_value[]){cw_text(value)});
    char *quoted = cw_text_finish(&text);
    printf("- name: %s\n  value: %s\n", name, quoted);
    free(quoted);
}

static int print_environment(const cw_invocation *invocation)
{
    cw_job_settings settings;
    cw_error *error = cw_read_job_settings(invocation, &settings);
    if (error)
        return cw_exit_status(error);
    char *rings = settings.rings ? cw_absolute_path(settings.rings) : NULL;
    settings.rings = rings;
    settings.is_elsewhere = cw_choice(invocation, "for") == FOR_POD;
    if (settings.is_elsewhere && !cw_setting(invocation, "mpi"))
        settings.mpi = CW_MPI_NONE;

    cw_array changes = {0};
    cw_job_environment(&settings, &changes);
    if (settings.is_elsewhere)
        puts("# These replace the image's own. Put its PYTHONPATH, if it has one, after ours.");
    CW_EACH (char *, change, &changes) {
        char *value = *change;
        const char *name = strsep(&value, "=");
        (settings.is_elsewhere ? write_item : write_export)(name, value);
    }
    cw_texts_free(&changes);
    free(rings);
    return cw_exit_status(cw_flush(stdout));
}

static const cw_flag env_flags[] = {
    {"for", "shell|pod", "print export lines, or the items of a container's env", NULL,
     CW_FLAG_CHOICE},
    {"job", "NAME", "the job's name; the default is Slurm's, else the program's", "COMMWATCH_JOB",
     CW_FLAG_TEXT},
    {"rings", "DIR", "the folder that the node's agent reads, if not /dev/shm/commwatch",
     "COMMWATCH_RINGS", CW_FLAG_PATH},
    CW_COLLECTOR_FLAGS,
    {0},
};

const cw_command cw_env_command = {
    .name = "env",
    .summary = "print the variables that turn the collectors on",
    .details = "For a job that a scheduler starts, on nodes that run commwatch-agent. Lines for a "
               "shell extend the present environment, so evaluate them where the job starts.\n"
               "For a pod, --lib is the collectors' folder inside the container, and an MPI "
               "collector is preloaded only if --mpi is given.",
    .examples = "eval \"$(commwatch env --job llama)\"\n"
                "commwatch env --for pod --job llama --lib /opt/commwatch/lib",
    .flags = env_flags,
    .run = print_environment,
};
