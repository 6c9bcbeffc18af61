#include "cli/suite/room.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/number.h"

typedef struct {
    const char *mount, *limit, *soft_limit, *usage, *reclaimable;
} hierarchy;

static const hierarchy version_1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes", NULL,
                                    "memory.usage_in_bytes", "total_inactive_file "};
/* Above memory.high nothing is killed, but it is slowed so much that the time means nothing. */
static const hierarchy version_2 = {"/sys/fs/cgroup", "memory.max", "memory.high", "memory.current",
                                    "inactive_file "};

static FILE *open_in(const char *folder, const char *name)
{
    char *path = cw_format("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    free(path);
    return file;
}

/* The number after `key` at the start of a line. CW_NULL if there is none, as for "max". */
static int64_t read_number(const char *folder, const char *name, const char *key)
{
    FILE *file = name ? open_in(folder, name) : NULL;
    int64_t number = CW_NULL;
    if (!file)
        return number;
    for (char line[256]; number == CW_NULL && fgets(line, sizeof line, file);) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        char *end;
        int64_t found = strtoll(line + strlen(key), &end, 10);
        if (end > line + strlen(key) && found >= 0)
            number = found;
    }
    fclose(file);
    return number;
}

static int64_t room_in(const char *folder, const hierarchy *files)
{
    int64_t limit =
        cw_min(read_number(folder, files->limit, ""), read_number(folder, files->soft_limit, ""));
    if (limit == CW_NULL)
        return CW_NULL;
    int64_t used = cw_or(read_number(folder, files->usage, ""), 0) -
                   cw_or(read_number(folder, "memory.stat", files->reclaimable), 0);
    return cw_max(limit - cw_max(used, 0), 0);
}

/* A container may see its own cgroup at the mount's top, under a path that does not exist there. */
static int64_t room_above(const char *root, const hierarchy *files, const char *cgroup)
{
    char *folder = cw_format("%s%s%s", root, files->mount, cgroup);
    char *below_mount = folder + strlen(root) + strlen(files->mount);
    int64_t room = room_in(folder, files);
    for (char *slash; (slash = strrchr(below_mount, '/'));) {
        *slash = '\0';
        room = cw_min(room, room_in(folder, files));
    }
    free(folder);
    return room;
}

static const hierarchy *hierarchy_of(char *controllers)
{
    if (!*controllers)
        return &version_2;
    for (const char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "memory") == 0)
            return &version_1;
    }
    return NULL;
}

int64_t cw_memory_room(const char *root)
{
    int64_t kib = read_number(root, "proc/meminfo", "MemAvailable:");
    int64_t room = kib == CW_NULL || kib > INT64_MAX / 1024 ? CW_NULL : kib * 1024;
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return room;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const hierarchy *files = rest ? hierarchy_of(controllers) : NULL;
        if (files)
            room = cw_min(room, room_above(root, files, strsep(&rest, "\n")));
    }
    free(line);
    fclose(file);
    return room;
}
