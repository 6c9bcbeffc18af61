#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/agent.h"
#include "common/memory.h"
#include "proto/symbols.h"

/* One spelling for a folder that may not exist yet. */
static char *canonical_path(const char *path)
{
    char *real = realpath(path, NULL);
    if (real || !*path || strcmp(path, ".") == 0)
        return real ? real : cw_strdup(path);
    char *for_parent = cw_strdup(path), *for_name = cw_strdup(path);
    char *parent = canonical_path(dirname(for_parent));
    char *joined = cw_format("%s/%s", strcmp(parent, "/") ? parent : "", basename(for_name));
    free(parent);
    free(for_name);
    free(for_parent);
    return joined;
}

static char *state_folder(void)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state == '/')
        return cw_strdup(state);
    if (!home || !*home) { /* As under systemd. */
        const struct passwd *user = getpwuid(geteuid());
        home = user ? user->pw_dir : NULL;
    }
    return home ? cw_format("%s/.local/state", home) : NULL;
}

cw_error *cw_agent_default_spool(const char *rings, char **spool)
{
    char *state = state_folder();
    if (!state)
        return cw_error_new(CW_FAILED,
                            "there is no home folder for the spool: name one with --spool DIR");
    char *path = canonical_path(rings), host[HOST_NAME_MAX + 1] = "";
    /* Nodes of a cluster often share one home folder. */
    gethostname(host, sizeof host - 1);
    *spool =
        cw_format("%s/commwatch/spool/%s-%016" PRIx64, state, host, (uint64_t)cw_symbol_of(path));
    free(path);
    free(state);
    return NULL;
}
