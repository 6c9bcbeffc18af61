/* Whether the ring's process lives, and what the kernel says of it. All of this is read from
 * outside, so the job pays nothing. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "agent/collectors/reader/internal.h"
#include "common/clock.h"

#define LOOK_EVERY_NS (20 * CW_MILLISECOND)

enum {
    FLAGS_FIELD = 9, /* Of /proc/PID/stat, as proc(5) counts. */
    PENDING_SIGNALS_FIELD = 31,
    EXIT_STATUS_FIELD = 52,
    EXITING = 0x4,            /* The kernel's PF_EXITING, */
    KILLED_BY_SIGNAL = 0x400, /* and PF_SIGNALED. */
};

typedef struct {
    bool is_stopped;
    bool is_dying; /* Giving back its memory or dumping core can take a large process seconds. */
    bool is_exiting;
    int status; /* As wait(2) will give it, once it is dying or exiting. */
} process_state;

/* Asking as an open file rather than as a process also sees a lock of this very process. In doubt
 * the answer is yes, since a dead process's ring gets removed. */
bool cw_ring_is_locked(int fd, pid_t *holder)
{
    struct flock lock = {.l_type = F_WRLCK};
    bool failed = fcntl(fd, F_OFD_GETLK, &lock) != 0;
    *holder = failed ? 0 : lock.l_pid;
    return failed || lock.l_type != F_UNLCK;
}

/* The kernel walks all threads to write a process's file, but not for that of its first thread. */
static int open_stat(pid_t pid, bool of_first_thread)
{
    char path[48];
    if (of_first_thread)
        snprintf(path, sizeof path, "/proc/%d/task/%d/stat", (int)pid, (int)pid);
    else
        snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    return pid > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

/* A process that cannot be seen from this PID namespace is taken to be running. */
static process_state read_state(int stat_fd)
{
    process_state state = {0};
    char text[1024];
    ssize_t size = stat_fd < 0 ? 0 : pread(stat_fd, text, sizeof text - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    const char *at = strrchr(text, ')'); /* The second field is a name, which may hold anything. */
    for (int field = 3; at && (at = strchr(at, ' ')); field++) {
        at++;
        state.is_stopped |= field == 3 && (*at == 'T' || *at == 't');
        state.is_exiting |= field == FLAGS_FIELD && strtoull(at, NULL, 10) & EXITING;
        state.is_dying |= field == FLAGS_FIELD && strtoull(at, NULL, 10) & KILLED_BY_SIGNAL;
        state.is_dying |=
            field == PENDING_SIGNALS_FIELD && strtoull(at, NULL, 10) >> (SIGKILL - 1) & 1;
        state.status = field == EXIT_STATUS_FIELD ? (int)strtol(at, NULL, 10) : state.status;
    }
    return state;
}

static process_state state_of(pid_t pid)
{
    int fd = open_stat(pid, false);
    process_state state = read_state(fd);
    if (fd >= 0)
        close(fd);
    return state;
}

int64_t cw_reader_now(const cw_ring_reader *reader)
{
    return cw_sum(cw_monotonic_ns(), reader->clock_offset_ns);
}

static void note_gone(cw_ring_reader *reader)
{
    if (!reader->notes.gone_ns)
        reader->notes.gone_ns = cw_reader_now(reader);
}

static bool has_recorded_since_last_look(cw_ring_reader *reader)
{
    cw_mapping_enter(&reader->mapping);
    uint64_t head = atomic_load(&reader->file->head), earlier = reader->looked_head;
    cw_mapping_leave();
    reader->looked_head = head;
    return reader->looked_ns && head != earlier;
}

/* Asking the kernel is the largest part of an agent's work, and a process that has just recorded
 * something has saved it that. If it was hit since, the next look shows it. */
static process_state present_state(cw_ring_reader *reader, pid_t pid)
{
    if (has_recorded_since_last_look(reader) && !reader->notes.gone_ns && !reader->notes.stopped_ns)
        return (process_state){0};
    if (reader->stat_fd < 0)
        reader->stat_fd = open_stat(pid, true);
    return read_state(reader->stat_fd);
}

/* `now_ns` is from before the lock was seen, so the process was alive then. */
static void look_at(cw_ring_reader *reader, pid_t pid, int64_t now_ns)
{
    cw_ending_follow(&reader->ending, pid);
    process_state state = present_state(reader, pid);
    reader->looked_ns = now_ns;
    if (state.is_dying) {
        /* The thread's own status may not be set yet. */
        int status = state_of(pid).status;
        reader->crashed |= cw_is_crash(state.status) || cw_is_crash(status);
        reader->status = status ? status : reader->status;
        note_gone(reader);
    } else {
        reader->notes.gone_ns = 0;
        reader->notes.latest_ns = cw_max(reader->notes.latest_ns, now_ns);
    }
    if (!state.is_stopped || !reader->notes.stopped_ns)
        reader->notes.stopped_ns = state.is_stopped ? now_ns : 0;
}

/* In this order, since it may be reaped at any moment. */
static void note_ending(cw_ring_reader *reader)
{
    process_state state = state_of(reader->ending.pid);
    int status = state.is_dying || state.is_exiting ? state.status : 0;
    cw_ending_status(&reader->ending, &status);
    reader->crashed |= cw_is_crash(status);
    reader->status = status ? status : reader->status;
    cw_ending_close(&reader->ending);
}

bool cw_ring_reader_alive(cw_ring_reader *reader)
{
    if (reader->dead)
        return false;
    int64_t now_ns = cw_reader_now(reader);
    pid_t holder;
    if (cw_ring_is_locked(reader->fd, &holder)) {
        if (cw_minus(now_ns, reader->looked_ns) >= LOOK_EVERY_NS)
            look_at(reader, holder, now_ns);
        return true;
    }
    note_gone(reader);
    note_ending(reader);
    /* This head is the last, so a damaged one cannot keep the agent reading for ever. */
    cw_mapping_enter(&reader->mapping);
    cw_reader_take_head(reader);
    cw_mapping_leave();
    reader->dead = true;
    return false;
}
