#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "cli/show.h"
#include "common/arenas.h"
#include "common/version.h"

static cw_error *write_help(const cw_invocation *invocation, const cw_command *command,
                            FILE *stream)
{
    cw_terminal terminal = cw_terminal_of(stream, (cw_color_choice)cw_choice(invocation, "color"));
    if (command)
        cw_write_help(invocation->menu, command, &terminal);
    else
        cw_write_overview(invocation->menu, &terminal);
    return cw_flush(stream);
}

static int run_help(const cw_invocation *invocation)
{
    const cw_command *command = NULL;
    cw_error *error = NULL;
    for (char *const *word = invocation->operands.items; *word && !error; word++)
        error = cw_menu_find_in(invocation->menu, command, *word, &command);
    return cw_exit_status(error ? error : write_help(invocation, command, stdout));
}

static int run_completion(const cw_invocation *invocation)
{
    const char *shell = *CW_AT(&invocation->operands, char *, 0);
    if (strcmp(shell, "bash") != 0)
        return cw_exit_status(cw_error_new(CW_USAGE, "completion takes bash, not '%s'", shell));
    cw_write_bash_completion(invocation->menu, stdout);
    return cw_exit_status(cw_flush(stdout));
}

static const cw_command help_command = {
    .name = "help",
    .summary = "explain a command",
    .examples = "commwatch help matrix",
    .operands = CW_TAKES_OPTIONAL_COMMAND,
    .run = run_help,
};

static const cw_command completion_command = {
    .name = "completion",
    .summary = "print a script that completes commands, flags and jobs in bash",
    .examples = "source <(commwatch completion bash)",
    .operands = CW_TAKES_SHELL,
    .run = run_completion,
};

static const cw_command *const other_commands[] = {
    &cw_run_command,          &cw_env_command,
    &cw_import_command,       &cw_analyze_command,
    &cw_export_command,       &cw_serve_command,
    &cw_delete_command,       &cw_deliver_command,
    &cw_doctor_command,       &cw_backup_command,
    &cw_restore_command,      &cw_bench_command,
    &cw_bench_plan_command,   &cw_bench_run_command,
    &cw_bench_import_command, &cw_bench_describe_command,
    &cw_bench_delete_command, &help_command,
    &completion_command,      NULL,
};

/* Otherwise a file of the store could become standard error. Using them still fails, and a job
 * that we run finds them closed, as they were. */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    }
}

static void do_nothing(int number)
{
    (void)number;
}

/* A closed pipe or a limit on file size must be an error from write(), so that we can clean up.
 * Unlike SIG_IGN, a handler is not inherited by a job that we run. */
static void survive(int number)
{
    struct sigaction inherited;
    if (sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler == SIG_DFL)
        sigaction(number, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
                  NULL);
}

static int dispatch(const cw_invocation *invocation)
{
    if (cw_setting(invocation, "version")) {
        puts("commwatch " CW_VERSION);
        return cw_exit_status(cw_flush(stdout));
    }
    if (cw_setting(invocation, "help"))
        return cw_exit_status(write_help(invocation, invocation->command, stdout));
    if (invocation->command && invocation->command->run)
        return invocation->command->run(invocation);
    cw_error_free(write_help(invocation, invocation->command, stderr));
    return 2;
}

int main(int argc, char **argv)
{
    cw_limit_arenas(0);
    occupy_closed_streams();
    survive(SIGPIPE);
    survive(SIGXFSZ);
    cw_log_set_level(CW_LOG_WARNING);
    cw_menu menu = cw_menu_new(cw_views, cw_show_view, other_commands);
    cw_invocation invocation;
    cw_error *error = cw_parse_arguments(&menu, argv + (argc > 0), &invocation);
    int status = error ? cw_exit_status(error) : dispatch(&invocation);
    cw_invocation_free(&invocation);
    cw_menu_free(&menu);
    return status;
}
