/* The process's lock, its life across fork, and its names. */
#include "agent/collectors/process.h"

#include <errno.h>
#include <string.h>

#include "agent/collectors/text.h"

/* A unique symbol is one for the process even among libraries that were opened with RTLD_LOCAL, as
 * NCCL opens its plugin and Python its modules. C has no word for it. */
cw_process_state commwatch_process_4;
__asm__(".type commwatch_process_4, %gnu_unique_object");

static const char *const known_names[] = {
    [0] = "",
    [COMMWATCH_ALL_REDUCE] = "all_reduce",
    [COMMWATCH_ALL_GATHER] = "all_gather",
    [COMMWATCH_REDUCE_SCATTER] = "reduce_scatter",
    [COMMWATCH_ALLTOALL] = "alltoall",
    [COMMWATCH_ALLTOALLV] = "alltoallv",
    [COMMWATCH_BARRIER] = "barrier",
    [COMMWATCH_BROADCAST] = "broadcast",
    [COMMWATCH_REDUCE] = "reduce",
    [COMMWATCH_GATHER] = "gather",
    [COMMWATCH_SCATTER] = "scatter",
    [COMMWATCH_SEND] = "send",
    [COMMWATCH_RECV] = "recv",
    [COMMWATCH_OTHER] = "other",
};

static void before_fork(void)
{
    pthread_mutex_lock(&commwatch_process_4.lock);
}

static void in_parent(void)
{
    pthread_mutex_unlock(&commwatch_process_4.lock);
}

static void in_child(void)
{
    cw_process_state *process = &commwatch_process_4;
    if (process->writer) {
        cw_ring_disown(&process->writer->ring);
        process->inherited = process->writer;
        process->writer = NULL;
    }
    process->refused = false;
    pthread_mutex_unlock(&process->lock);
}

/* At load time, which the dynamic linker does for one library at a time, so that no fork can find
 * the lock held before the handlers are in place. */
__attribute__((constructor)) static void watch_forks(void)
{
    if (!commwatch_process_4.watching_forks)
        commwatch_process_4.watching_forks = pthread_atfork(before_fork, in_parent, in_child) == 0;
}

int cw_process_lock(void)
{
    int saved_errno = errno;
    pthread_mutex_lock(&commwatch_process_4.lock);
    return saved_errno;
}

void cw_process_unlock(int saved_errno)
{
    pthread_mutex_unlock(&commwatch_process_4.lock);
    errno = saved_errno;
}

static void add_known_names(cw_process_state *process)
{
    for (; process->name_count < CW_LENGTH(known_names); process->name_count++)
        cw_text_set(process->names[process->name_count], CW_RING_NAME_SIZE,
                    known_names[process->name_count]);
}

void cw_publish_names(void)
{
    cw_process_state *process = &commwatch_process_4;
    if (!process->writer)
        return;
    add_known_names(process);
    cw_ring_file *file = process->writer->ring.file;
    for (uint32_t i = atomic_load(&file->name_count); i < process->name_count; i++)
        memcpy(file->names[i], process->names[i], CW_RING_NAME_SIZE);
    atomic_store(&file->name_count, process->name_count);
    atomic_fetch_add(&file->changes, 1);
}

void cw_publish(cw_writer *writer, _Atomic uint32_t *version, void *shared, const void *definition,
                size_t size)
{
    /* A reader must see the odd version before any new byte, and every byte before the even one. */
    atomic_fetch_add(version, 1);
    memcpy(shared, definition, size);
    atomic_fetch_add(version, 1);
    atomic_fetch_add(&writer->ring.file->changes, 1);
}

commwatch_name commwatch_name_of(const char *text)
{
    cw_process_state *process = &commwatch_process_4;
    char wanted[CW_RING_NAME_SIZE];
    cw_text_set_unique(wanted, sizeof wanted, text);

    int saved_errno = cw_process_lock();
    add_known_names(process);
    commwatch_name name = 0;
    while (name < process->name_count && strcmp(process->names[name], wanted) != 0)
        name++;
    if (name == CW_RING_NAMES) {
        name = COMMWATCH_OTHER;
    } else if (name == process->name_count) {
        cw_text_set(process->names[process->name_count++], CW_RING_NAME_SIZE, wanted);
        cw_publish_names();
    }
    cw_process_unlock(saved_errno);
    return name;
}
