#include "agent/collectors/join/other_profiler.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/collectors/text.h"

typedef struct {
    char value[PATH_MAX]; /* Empty if it is not set. */
    char file[PATH_MAX];  /* Empty if it is from the environment. */
} setting;

/* Not a pipe or a terminal, whose bytes would then be gone, or never come. */
static FILE *open_stored(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    FILE *file = fd >= 0 && lseek(fd, 0, SEEK_CUR) == 0 ? fdopen(fd, "r") : NULL;
    if (fd >= 0 && !file)
        close(fd);
    return file;
}

/* As in NCCL, the first line that sets it counts. */
static void read_setting(const char *path, const char *name, setting *found)
{
    FILE *file = *found->value ? NULL : open_stored(path);
    if (!file)
        return;
    char *line = NULL;
    size_t size = 0, length = strlen(name);
    while (!*found->value && getline(&line, &size, file) > 0) {
        line[strcspn(line, "\r\n")] = '\0';
        if (strncmp(line, name, length) == 0 && line[length] == '=')
            cw_text_set(found->value, sizeof found->value, line + length + 1);
    }
    if (*found->value)
        cw_text_set(found->file, sizeof found->file, path);
    free(line);
    fclose(file);
}

/* Nothing says yet whether the job uses NCCL or RCCL, so the files of both count. */
static void find_setting(const char *home, const char *name, setting *found)
{
    static const char *const libraries[] = {"nccl", "rccl"};
    const char *chosen = cw_env("NCCL_CONF_FILE"), *homes[] = {home, cw_env("HOME")};
    cw_text_set(found->value, sizeof found->value, cw_env(name));
    *found->file = '\0';
    if (chosen)
        read_setting(chosen, name, found);
    for (size_t i = 0; i < CW_LENGTH(libraries); i++) {
        char path[PATH_MAX];
        for (size_t h = 0; h < CW_LENGTH(homes) && !chosen; h++) {
            *path = '\0';
            if (homes[h] &&
                cw_text_append(path, sizeof path, "%s/.%s.conf", homes[h], libraries[i]))
                read_setting(path, name, found);
        }
        snprintf(path, sizeof path, "/etc/%s.conf", libraries[i]);
        read_setting(path, name, found);
    }
}

/* Whether a file holds these bytes. If so, `whole` gets the string of which they are the end. */
static bool find_in_file(const char *path, const char *part, size_t part_size, char *whole)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    off_t size = lseek(fd, 0, SEEK_END);
    char *bytes = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    close(fd);
    if (bytes == MAP_FAILED)
        return false;
    const char *hit = memmem(bytes, (size_t)size, part, part_size);
    if (hit && whole) {
        while (hit > bytes && hit[-1])
            hit--;
        cw_text_set(whole, PATH_MAX, hit);
    }
    munmap(bytes, (size_t)size);
    return hit != NULL;
}

static bool find_in_folders(const char *list, const char *name, char path[static PATH_MAX])
{
    for (size_t length; list && *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ":;");
        *path = '\0';
        if (cw_text_append(path, PATH_MAX, "%.*s%s%s", (int)length, list, length ? "/" : "",
                           name) &&
            access(path, R_OK) == 0)
            return true;
    }
    return false;
}

/* The file that dlopen() would take. The loader is not asked, since that needs libdl. */
static bool find_library(const char *name, char path[static PATH_MAX])
{
    static const char system_folders[] =
        "/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib";
    if (strchr(name, '/')) {
        cw_text_set(path, PATH_MAX, name);
        return true;
    }
    char ending[NAME_MAX + 2] = "";
    return cw_text_append(ending, sizeof ending, "/%s", name) &&
           (find_in_folders(cw_env("LD_LIBRARY_PATH"), name, path) ||
            find_in_file("/etc/ld.so.cache", ending, strlen(ending) + 1, path) ||
            find_in_folders(system_folders, name, path));
}

/* With no profiler of its own, NCCL looks for one inside the network plugin. */
static bool find_network_profiler(const char *home, char path[static PATH_MAX])
{
    static const char symbol[] = "ncclProfiler_v";
    setting network;
    find_setting(home, "NCCL_NET_PLUGIN", &network);
    char by_suffix[PATH_MAX] = "";
    cw_text_append(by_suffix, sizeof by_suffix, "libnccl-net-%s.so", network.value);
    bool found = *network.value ? find_library(network.value, path) || find_library(by_suffix, path)
                                : find_library("libnccl-net.so", path);
    return found && find_in_file(path, symbol, strlen(symbol), NULL);
}

static bool is_ours(const char *value)
{
    return strcmp(basename(value), CW_NCCL_PLUGIN) == 0 || strcmp(value, "commwatch") == 0;
}

bool cw_find_other_profiler(const char *home, char clause[static CW_CLAUSE_SIZE])
{
    char path[PATH_MAX];
    setting chosen;
    find_setting(home, CW_NCCL_PLUGIN_VARIABLE, &chosen);
    *clause = '\0';
    if (*chosen.value) {
        if (!is_ours(chosen.value))
            snprintf(clause, CW_CLAUSE_SIZE, CW_NCCL_PLUGIN_VARIABLE " is %.400s%s%.400s",
                     chosen.value, *chosen.file ? " in " : "", chosen.file);
    } else if (find_library("libnccl-profiler.so", path) ||
               find_library("librccl-profiler.so", path)) {
        snprintf(clause, CW_CLAUSE_SIZE, "the profiler plugin %.900s is installed", path);
    } else if (find_network_profiler(home, path)) {
        snprintf(clause, CW_CLAUSE_SIZE, "the network plugin %.900s has a profiler", path);
    }
    return *clause != '\0';
}
