#include "tests/agent/collectors/rings.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

static int channel = -1; /* This process's end of the line between test and writer. */

int fresh_environment(void **state __attribute__((unused)))
{
    static char *base;
    static int count;
    if (!base)
        base = scratch_folder();
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%d/rings", base, count++);
    clearenv();
    return setenv("COMMWATCH_RINGS", folder, 1);
}

static void wait_for_other_side(void)
{
    char byte;
    assert_true(read(channel, &byte, 1) >= 0);
}

pid_t start_writer(void (*body)(void))
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    if (channel >= 0)
        close(channel);
    pid_t pid = fork();
    assert_true(pid >= 0);
    channel = ends[pid == 0];
    close(ends[pid != 0]);
    if (pid == 0) {
        /* A crash must end the child, and not go on to cmocka's next test. */
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        body();
        _exit(0);
    }
    wait_for_other_side();
    return pid;
}

void release_writer(void)
{
    assert_int_equal(write(channel, "", 1), 1);
}

void resume_writer(void)
{
    release_writer();
    wait_for_other_side();
}

bool writer_has_paused(void)
{
    char byte;
    return recv(channel, &byte, 1, MSG_DONTWAIT) >= 0;
}

void pause_writer(void)
{
    char byte;
    if (write(channel, "", 1) != 1 || read(channel, &byte, 1) != 1)
        _exit(1);
}

void join_writer(pid_t pid)
{
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
}

void kill_writer(pid_t pid)
{
    int status;
    kill(pid, SIGKILL);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

void run_writer(void (*body)(void))
{
    join_writer(start_writer(body));
}

void check_in_writer(bool holds, const char *text)
{
    if (holds)
        return;
    fprintf(stderr, "in the writer, this is false: %s\n", text);
    _exit(1);
}

commwatch_rank *init_rank(void)
{
    return commwatch_init(
        &(commwatch_options){.size = sizeof(commwatch_options), .rank = 5, .world_size = 8});
}

commwatch_group *open_group(commwatch_rank *rank, const char *id)
{
    commwatch_group_options options = {
        .size = sizeof options,
        .id = id,
        .role = "dp",
        .member_count = 3,
        .local_rank = 1,
        .members = (const int32_t[]){1, 5, 7},
    };
    return commwatch_group_open(rank, &options);
}

commwatch_op make_op(commwatch_group *group, commwatch_name type, int64_t peer, int64_t bytes)
{
    return (commwatch_op){
        .size = sizeof(commwatch_op), .group = group, .type = type, .peer = peer, .bytes = bytes};
}

void run_op(commwatch_group *group, commwatch_name type, int64_t peer, int64_t bytes)
{
    commwatch_op op = make_op(group, type, peer, bytes);
    commwatch_op_begin(&op, COMMWATCH_NOW);
    commwatch_op_end(&op, COMMWATCH_NOW);
}

static size_t list_rings(size_t index, char path[static PATH_MAX])
{
    glob_t found = {0};
    snprintf(path, PATH_MAX, "%s/*", cw_rings_folder());
    size_t count = glob(path, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    snprintf(path, PATH_MAX, "%s", index < count ? found.gl_pathv[index] : "");
    globfree(&found);
    return count;
}

size_t count_rings(void)
{
    char path[PATH_MAX];
    return list_rings(0, path);
}

const char *ring_path(size_t index)
{
    static char path[PATH_MAX];
    assert_true(index < list_rings(index, path));
    return path;
}

cw_error *try_ring(const char *path, cw_ring_reader **reader, cw_ring_refusal *refusal)
{
    return cw_ring_reader_open(AT_FDCWD, path, reader, refusal);
}

cw_ring_reader *open_ring(size_t index)
{
    cw_ring_reader *reader;
    cw_ring_refusal refusal;
    assert_true(cw_is_ring_name(ring_path(index)));
    assert_ok(try_ring(ring_path(index), &reader, &refusal));
    return reader;
}

cw_ring_file *map_ring(void)
{
    struct stat status;
    int fd = open(ring_path(0), O_RDWR);
    assert_int_equal(fstat(fd, &status), 0);
    void *memory = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    close(fd);
    return memory;
}

void drain(cw_ring_reader *reader, cw_records *records)
{
    cw_ring_reader_alive(reader);
    cw_ring_range range = cw_ring_reader_read(reader, 0, SIZE_MAX, records);
    cw_ring_reader_definitions(reader, records);
    cw_ring_reader_advance(reader, range.end);
}

cw_records records_of(void (*body)(void))
{
    cw_records records = {0};
    run_writer(body);
    assert_int_equal(count_rings(), 1);
    cw_ring_reader *reader = open_ring(0);
    drain(reader, &records);
    cw_ring_reader_final(reader, &records);
    cw_ring_reader_close(reader);
    assert_int_equal(unlink(ring_path(0)), 0);
    return records;
}

const char *text_of(const cw_records *records, cw_symbol symbol)
{
    const char *text = cw_symbols_text(&records->symbols, symbol);
    assert_true(text || symbol == CW_NULL);
    return text ? text : "";
}

int64_t lost(const cw_records *records, const char *reason)
{
    int64_t count = 0;
    CW_EACH (cw_loss, loss, &records->of[CW_LOSS]) {
        if (!reason)
            count = cw_sum(count, loss->count);
        else if (loss->reason == cw_symbol_of(reason))
            count = cw_max(count, loss->count);
    }
    return count;
}

const cw_progress *heartbeat(const cw_records *records)
{
    const cw_progress *last = NULL;
    CW_EACH (cw_progress, progress, &records->of[CW_PROGRESS]) {
        if (progress->group == CW_NULL)
            last = progress;
    }
    assert_non_null(last);
    return last;
}
