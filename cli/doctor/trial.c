#include "cli/doctor/trial.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_S = 60
};

static int use(const char *library, const char *folder)
{
    alarm(PATIENCE_S);
    setenv("COMMWATCH_DEBUG", "1", 1);
    unsetenv("COMMWATCH_DISABLE");
    if (folder)
        setenv("COMMWATCH_RINGS", folder, 1);
    void *loaded = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    void *(*init)(const void *) = NULL;
    if (loaded && folder)
        *(void **)&init = dlsym(loaded, "commwatch_init");
    if (!loaded || (folder && !init)) {
        fputs(dlerror(), stderr);
        return 1;
    }
    return init && !init(NULL);
}

static const char *last_line(char *said, size_t size)
{
    said[size - (size && said[size - 1] == '\n')] = '\0';
    const char *line = strrchr(said, '\n');
    return line ? line + 1 : said;
}

cw_error *cw_try_collector(const char *library, const char *folder)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return cw_error_errno(errno, "cannot make a pipe");
    signal(SIGCHLD, SIG_DFL); /* If it was ignored, there would be no status to wait for. */
    pid_t child = fork();
    if (child == 0)
        _exit(dup2(ends[1], STDERR_FILENO) < 0 || use(library, folder));
    cw_error *error = child < 0 ? cw_error_errno(errno, "cannot start a process") : NULL;
    close(ends[1]);
    char said[4096];
    size_t size = 0;
    for (ssize_t step; (step = read(ends[0], said + size, sizeof said - 1 - size)) > 0;)
        size += (size_t)step;
    close(ends[0]);
    int status = 0;
    if (error || waitpid(child, &status, 0) < 0 || !status)
        return error;
    if (WIFSIGNALED(status))
        return cw_error_new(CW_FAILED, "%s ends its process: %s", library,
                            strsignal(WTERMSIG(status)));
    return cw_error_new(CW_FAILED, "%s", last_line(said, size));
}
