#include "agent/job_log.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/importers/nccl/log.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"

#define POLL_NS CW_SECOND
#define LAST_READ_NS (2 * CW_SECOND)
/* A file last written this long before the process is not its. */
#define STALE_NS (60 * CW_SECOND)

enum {
    PIECE_SIZE = 1 << 20,
    HOST_NAMES = 3,
    MOST_THREADS = 128,
    MOST_READ = 1 << 30,
    MOST_WEIGHT = 4 << 20,
};

static atomic_int thread_count; /* Those that hang on a file system are among them. */

struct cw_job_log {
    /* The thread's. */
    char *paths[HOST_NAMES]; /* For each name that the process may know its host by. */
    uid_t owner;
    pid_t holder;
    int64_t pid, rank, started_ns;
    int fd;
    off_t offset;
    off_t read_size; /* Also before the file was last cut. */
    bool is_too_large;
    cw_nccl_census census;
    cw_nccl_log *parsed;

    pthread_mutex_t mutex;
    pthread_cond_t wake;
    cw_records found;
    int64_t ended_ns; /* When the process was known to be gone, else 0. */
    bool is_read;     /* To its end, after that. */
    bool is_closed;   /* The thread then frees it. */
};

/* The caller frees it. NULL if it is not set. */
static char *setting(const char *settings, const char *name)
{
    size_t size = strlen(name);
    for (const char *line = settings; line && *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        if (strncmp(line, name, size) == 0 && line[size] == '=')
            return cw_format("%.*s", (int)(length - size - 1), line + size + 1);
        line += length;
    }
    return NULL;
}

/* As NCCL does it: %h is the host without its domain, and %p the pid. */
static char *expand(const char *pattern, const char *host, int64_t pid)
{
    cw_array path = {0};
    char *number = cw_format("%ld", (long)pid);
    for (const char *at = pattern; *at; at++) {
        bool is_code = *at == '%' && at[1] && strchr("hp%", at[1]);
        at += is_code;
        if (is_code && *at == 'h')
            cw_array_append(&path, host, strcspn(host, "."));
        else if (is_code && *at == 'p')
            cw_array_append(&path, number, strlen(number));
        else
            cw_array_append(&path, at, 1);
    }
    cw_array_append(&path, "", 1);
    free(number);
    return path.items;
}

/* O_PATH opens nothing, so a device or a pipe is never touched, and what was checked is what is
 * then opened. */
static int open_if_its_own(const cw_job_log *log, const char *path)
{
    int handle = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC), fd = -1;
    struct stat status;
    if (handle < 0)
        return -1;
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == log->owner &&
        status.st_mtime >= (log->started_ns - STALE_NS) / CW_SECOND) {
        char *again = cw_format("/proc/self/fd/%d", handle);
        fd = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        free(again);
    }
    close(handle);
    return fd;
}

/* First as the process sees it, which may be in a container or in another folder. */
static void find_file(cw_job_log *log)
{
    for (size_t i = 0; i < HOST_NAMES && log->fd < 0; i++) {
        const char *path = log->paths[i];
        if (path && log->holder > 0) {
            char *inside =
                cw_format("/proc/%d/%s/%s", (int)log->holder, *path == '/' ? "root" : "cwd", path);
            log->fd = open_if_its_own(log, inside);
            free(inside);
        }
        if (path && log->fd < 0)
            log->fd = open_if_its_own(log, path);
    }
}

static cw_error *keep_routes(void *context, const cw_import_batch *batch)
{
    cw_job_log *log = context;
    pthread_mutex_lock(&log->mutex);
    CW_EACH (const cw_route, route, &batch->records->of[CW_ROUTE])
        cw_records_copy(&log->found, CW_ROUTE, route, &batch->records->symbols);
    pthread_mutex_unlock(&log->mutex);
    return NULL;
}

static void begin(cw_job_log *log)
{
    cw_nccl_log_free(log->parsed);
    cw_census_free(&log->census);
    cw_census_init(&log->census);
    log->parsed = cw_nccl_log_new(&log->census, log->pid);
    log->offset = 0;
}

/* Returns whether there was a whole line, or too much to be one. */
static bool read_piece(cw_job_log *log, char *buffer, const cw_import_options *options)
{
    ssize_t got = pread(log->fd, buffer, PIECE_SIZE, log->offset);
    const char *newline = got > 0 ? memrchr(buffer, '\n', (size_t)got) : NULL;
    size_t size = newline ? (size_t)(newline - buffer) + 1 : got == PIECE_SIZE ? PIECE_SIZE : 0;
    if (!size)
        return false;
    cw_input *input = cw_input_over((cw_bytes){buffer, size});
    cw_nccl_log_read(log->parsed, "NCCL_DEBUG_FILE", input, options);
    cw_input_close(input);
    log->offset += (off_t)size;
    log->read_size += (off_t)size;
    log->is_too_large =
        log->read_size >= MOST_READ || cw_nccl_log_weight(log->parsed) >= MOST_WEIGHT;
    return !log->is_too_large;
}

static void read_on(cw_job_log *log)
{
    find_file(log);
    struct stat status;
    if (log->fd < 0 || log->is_too_large || fstat(log->fd, &status) != 0 ||
        status.st_size == log->offset)
        return;
    if (status.st_size < log->offset)
        begin(log);
    cw_import_options options = {
        .context = log, .batch = keep_routes, .has_rank = true, .rank = log->rank};
    char *buffer = cw_resize(NULL, PIECE_SIZE, 1);
    while (log->offset < status.st_size && read_piece(log, buffer, &options))
        continue;
    free(buffer);
    cw_census_settle(&log->census, 0);
    /* In a file that several hosts write, two may have the same pid. */
    if (log->census.processes.items.count == 1)
        cw_error_free(cw_nccl_log_send(log->parsed, &options, &(cw_import_totals){0}));
}

static void free_log(cw_job_log *log)
{
    for (size_t i = 0; i < HOST_NAMES; i++)
        free(log->paths[i]);
    if (log->fd >= 0)
        close(log->fd);
    cw_nccl_log_free(log->parsed);
    cw_census_free(&log->census);
    cw_records_free(&log->found);
    pthread_cond_destroy(&log->wake);
    pthread_mutex_destroy(&log->mutex);
    free(log);
}

static void *follow(void *argument)
{
    cw_job_log *log = argument;
    pthread_mutex_lock(&log->mutex);
    while (!log->is_closed) {
        bool is_last = log->ended_ns != 0;
        bool is_wanted = is_last || !cw_records_count(&log->found);
        pthread_mutex_unlock(&log->mutex);
        if (is_wanted)
            read_on(log);
        pthread_mutex_lock(&log->mutex);
        log->is_read = is_last;
        if (!log->is_closed && (is_last || !log->ended_ns))
            cw_cond_wait_until(&log->wake, &log->mutex, cw_monotonic_ns() + POLL_NS);
    }
    pthread_mutex_unlock(&log->mutex);
    free_log(log);
    thread_count--;
    return NULL;
}

static cw_job_log *start(const cw_ring_source *source, const cw_process *process,
                         const cw_symbols *symbols, const char *pattern)
{
    cw_job_log *log = cw_alloc(sizeof *log);
    *log = (cw_job_log){.owner = source->owner,
                        .holder = source->holder,
                        .pid = process->pid,
                        .rank = source->rank,
                        .started_ns = source->started_ns,
                        .fd = -1,
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .wake = PTHREAD_COND_INITIALIZER};
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own - 1);
    const char *hosts[HOST_NAMES] = {cw_symbols_text(symbols, process->pod),
                                     cw_symbols_text(symbols, process->host), own};
    for (size_t i = 0; i < HOST_NAMES; i++)
        log->paths[i] = hosts[i] ? expand(pattern, hosts[i], process->pid) : NULL;
    begin(log);
    thread_count++;
    pthread_detach(cw_thread_start("nccl-log", follow, log));
    return log;
}

cw_job_log *cw_job_log_open(const cw_ring_source *source, const cw_process *process,
                            const cw_symbols *symbols)
{
    const char *settings = cw_symbols_text(symbols, process->settings);
    char *level = setting(settings, "NCCL_DEBUG"), *pattern = setting(settings, "NCCL_DEBUG_FILE");
    bool is_asked = level && pattern && *pattern &&
                    (strcasecmp(level, "INFO") == 0 || strcasecmp(level, "TRACE") == 0);
    cw_job_log *log =
        is_asked && thread_count < MOST_THREADS ? start(source, process, symbols, pattern) : NULL;
    free(level);
    free(pattern);
    return log;
}

void cw_job_log_close(cw_job_log *log)
{
    if (!log)
        return;
    pthread_mutex_lock(&log->mutex);
    log->is_closed = true;
    pthread_cond_signal(&log->wake);
    pthread_mutex_unlock(&log->mutex);
}

bool cw_job_log_take(cw_job_log *log, bool is_last, cw_records *records)
{
    pthread_mutex_lock(&log->mutex);
    CW_EACH (const cw_route, route, &log->found.of[CW_ROUTE])
        cw_records_copy(records, CW_ROUTE, route, &log->found.symbols);
    cw_records_free(&log->found);
    if (is_last && !log->ended_ns) {
        log->ended_ns = cw_monotonic_ns();
        pthread_cond_signal(&log->wake);
    }
    bool is_done = !is_last || log->is_read || cw_monotonic_ns() - log->ended_ns >= LAST_READ_NS;
    pthread_mutex_unlock(&log->mutex);
    return is_done;
}
