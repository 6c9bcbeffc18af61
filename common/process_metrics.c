/* Under the names that Prometheus's own client libraries give them. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/exposition.h"
#include "common/version.h"

static const cw_metric_family
    build = {"commwatch_build_info", "Always 1. The labels name the program and its release."},
    cpu = {"process_cpu_seconds_total", "CPU time that the process has used."},
    memory = {"process_resident_memory_bytes", "Memory that the process occupies."},
    open_files = {"process_open_fds", "File descriptors that are open."},
    most_files = {"process_max_fds", "File descriptors that may be open."},
    start = {"process_start_time_seconds", "When the process started, since 1970."};

static int64_t started_ns;

__attribute__((constructor)) static void note_start(void)
{
    started_ns = cw_wall_ns();
}

static double cpu_seconds(void)
{
    struct timespec used;
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used))
        return NAN;
    return (double)used.tv_sec + (double)used.tv_nsec / CW_SECOND;
}

static int64_t resident_bytes(void)
{
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return CW_NULL;
    char pages[128];
    const char *second = fgets(pages, sizeof pages, file) ? strchr(pages, ' ') : NULL;
    fclose(file);
    return second ? strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE) : CW_NULL;
}

static int64_t count_open_files(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return CW_NULL;
    int64_t count = -1; /* The folder itself is one of them. */
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

void cw_expose_process(cw_exposition *exposition, const char *program)
{
    CW_EXPOSE(exposition, &build, cw_int(1), cw_keyed("program", cw_text(program)),
              cw_keyed("version", cw_text(CW_VERSION)));
    cw_expose(exposition, &cpu, cw_real(cpu_seconds()));
    cw_expose(exposition, &memory, cw_int(resident_bytes()));
    cw_expose(exposition, &open_files, cw_int(count_open_files()));
    cw_expose(exposition, &start, cw_int(started_ns / CW_SECOND));
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        cw_expose(exposition, &most_files, cw_int((int64_t)limit.rlim_cur));
}
