#include "cli/nccl_plugin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/render/text.h"

#define PROFILER_VARIABLE "NCCL_PROFILER_PLUGIN"

/* Both belong to it. */
typedef struct {
    char *value; /* NULL if it is not set. */
    char *file;  /* NULL if it is from the environment. */
} setting;

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* As in NCCL, the first line that sets it counts. */
static char *read_setting(const char *path, const char *name)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *line = NULL, *value = NULL;
    size_t size = 0, length = strlen(name);
    while (!value && getline(&line, &size, file) > 0) {
        line[strcspn(line, "\r\n")] = '\0';
        if (strncmp(line, name, length) == 0 && line[length] == '=' && line[length + 1])
            value = cw_strdup(line + length + 1);
    }
    free(line);
    fclose(file);
    return value;
}

/* Nothing says yet whether the job uses NCCL or RCCL, so the files of both count. */
static void list_configuration_files(cw_array *paths)
{
    static const char *const libraries[] = {"nccl", "rccl"};
    const char *chosen = variable("NCCL_CONF_FILE");
    const struct passwd *user = getpwuid(getuid());
    const char *homes[] = {user ? user->pw_dir : NULL, variable("HOME")};
    if (chosen)
        *CW_PUSH(paths, char *) = cw_strdup(chosen);
    for (size_t i = 0; i < CW_COUNT(libraries); i++) {
        for (size_t h = 0; h < CW_COUNT(homes) && !chosen; h++) {
            if (homes[h])
                *CW_PUSH(paths, char *) = cw_format("%s/.%s.conf", homes[h], libraries[i]);
        }
        *CW_PUSH(paths, char *) = cw_format("/etc/%s.conf", libraries[i]);
    }
}

static setting find_setting(const char *name)
{
    if (variable(name))
        return (setting){cw_strdup(variable(name)), NULL};
    setting found = {0};
    cw_array paths = {0};
    list_configuration_files(&paths);
    CW_EACH (char *, path, &paths) {
        if (!found.value && (found.value = read_setting(*path, name)))
            found.file = cw_strdup(*path);
    }
    cw_texts_free(&paths);
    return found;
}

/* Of the strings in a file, a copy of the first that is a path and ends in `part`, or with
 * `as_path` false of `part` itself if it occurs. Else NULL. */
static char *find_in_file(const char *path, const char *part, bool as_path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return NULL;
    const char *hit = memmem(bytes, size, part, strlen(part) + as_path);
    while (as_path && hit && hit > bytes && hit[-1])
        hit--;
    char *found = hit ? cw_strdup(as_path ? hit : part) : NULL;
    munmap(bytes, size);
    return found;
}

/* LD_LIBRARY_PATH and the system's folders, as the loader has them. */
static char *find_in_folders(const char *name)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo sizes;
    if (!program || dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) != 0)
        return NULL;
    Dl_serinfo *folders = cw_alloc(sizes.dls_size + sizeof sizes);
    *folders = sizes;
    char *found = NULL;
    if (dlinfo(program, RTLD_DI_SERINFO, folders) == 0) {
        const Dl_serpath *list = folders->dls_serpath;
        for (size_t i = 0; i < folders->dls_cnt && !found; i++) {
            char *path = cw_format("%s/%s", list[i].dls_name, name);
            found = access(path, R_OK) == 0 ? cw_strdup(path) : NULL;
            free(path);
        }
    }
    free(folders);
    return found;
}

/* The file that dlopen() would take, or NULL. */
static char *find_library(const char *name)
{
    if (strchr(name, '/'))
        return cw_strdup(name);
    char *found = find_in_folders(name);
    if (found)
        return found;
    char *ending = cw_format("/%s", name);
    found = find_in_file("/etc/ld.so.cache", ending, true);
    free(ending);
    return found;
}

/* With no profiler of its own, NCCL looks for one inside the network plugin. */
static char *find_network_profiler(void)
{
    setting network = find_setting("NCCL_NET_PLUGIN");
    char *path = find_library(network.value ? network.value : "libnccl-net.so");
    if (!path && network.value) {
        char *name = cw_format("libnccl-net-%s.so", network.value);
        path = find_library(name);
        free(name);
    }
    char *symbol = path ? find_in_file(path, "ncclProfiler_v", false) : NULL;
    char *clause = symbol ? cw_format("the network plugin %s has a profiler", path) : NULL;
    free(symbol);
    free(path);
    free(network.value);
    free(network.file);
    return clause;
}

static char *find_default_plugin(void)
{
    char *path = find_library("libnccl-profiler.so");
    path = path ? path : find_library("librccl-profiler.so");
    char *clause = path ? cw_format("the profiler plugin %s is installed", path) : NULL;
    free(path);
    return clause ? clause : find_network_profiler();
}

static bool is_ours(const char *value)
{
    const char *slash = strrchr(value, '/');
    return strcmp(slash ? slash + 1 : value, CW_NCCL_PLUGIN) == 0 ||
           strcmp(value, "commwatch") == 0;
}

char *cw_other_nccl_plugin(void)
{
    setting chosen = find_setting(PROFILER_VARIABLE);
    if (!chosen.value)
        return find_default_plugin();
    char *clause = is_ours(chosen.value)
                       ? NULL
                       : cw_format(PROFILER_VARIABLE " is %s%s%s", chosen.value,
                                   chosen.file ? " in " : "", chosen.file ? chosen.file : "");
    free(chosen.value);
    free(chosen.file);
    return clause;
}
