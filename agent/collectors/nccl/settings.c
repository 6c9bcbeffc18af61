#include "agent/collectors/nccl/settings.h"

#include <dirent.h>
#include <string.h>
#include <strings.h>

#include "agent/collectors/nccl/abi.h"
#include "agent/collectors/text.h"

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

static cw_nccl_settings parse(const char *list)
{
    cw_nccl_settings settings = {0};
    for (size_t length; *(list += strspn(list, ", ")); list += length) {
        length = strcspn(list, ", ");
        if (is_word(list, length, "kernels"))
            settings.kernels = true;
        else if (is_word(list, length, "network"))
            settings.network = true;
        else if (!is_word(list, length, "calls"))
            return (cw_nccl_settings){.kernels = true, .network = true, .is_misspelled = true};
    }
    return settings;
}

static bool has_entries(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(folder)) && entry->d_name[0] == '.')
        continue;
    bool found = entry != NULL;
    closedir(folder);
    return found;
}

/* No event names the transport, so this follows NCCL's own choice. */
static bool uses_rdma(void)
{
    const char *chosen = cw_env("NCCL_NET");
    if (chosen)
        return !strcasestr(chosen, "socket") && !strcasestr(chosen, "tcp");
    return !cw_env_is_on("NCCL_IB_DISABLE") &&
           (has_entries("/dev/infiniband") || has_entries("/sys/class/cxi"));
}

cw_nccl_settings cw_nccl_settings_read(void)
{
    const char *list = cw_env(CW_EVENTS_VARIABLE);
    cw_nccl_settings settings = parse(list ? list : "kernels,network");
    settings.link = commwatch_name_of(uses_rdma() ? "rdma" : "tcp");
    return settings;
}

int cw_nccl_mask(const cw_nccl_settings *settings, int version)
{
    int mask = CW_NCCL_GROUP | CW_NCCL_COLLECTIVE | CW_NCCL_MESSAGE;
    if (version >= 5)
        mask |= CW_NCCL_GROUP_CALL | CW_NCCL_COLLECTIVE_CALL | CW_NCCL_MESSAGE_CALL;
    if (settings->kernels)
        mask |= CW_NCCL_CHANNEL;
    if (settings->network)
        mask |= CW_NCCL_PROXY_OP | CW_NCCL_PROXY_STEP;
    return mask;
}
