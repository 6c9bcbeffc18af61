#include "agent/collectors/reader/mapping.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static _Thread_local cw_mapping *volatile entered;

static pthread_mutex_t handler_lock = PTHREAD_MUTEX_INITIALIZER; /* Guards the two below. */
static struct sigaction earlier_action;
static size_t page_size;

static bool repair(cw_mapping *mapping, const void *address)
{
    size_t offset = (uintptr_t)address - (uintptr_t)mapping->memory;
    if (offset >= mapping->size)
        return false;
    offset -= offset % page_size;
    mapping->truncated = true;
    return mmap((char *)mapping->memory + offset, mapping->size - offset, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void on_bus_error(int number, siginfo_t *info, void *context __attribute__((unused)))
{
    bool is_fault = info->si_code > 0;
    if (is_fault && entered && repair(entered, info->si_addr))
        return;
    /* Not ours. A fault happens again on return, and then meets the earlier action. */
    sigaction(number, &earlier_action, NULL);
    if (!is_fault)
        raise(number);
}

static void install_handler(void)
{
    pthread_mutex_lock(&handler_lock);
    struct sigaction current, ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction != on_bus_error) {
        page_size = (size_t)sysconf(_SC_PAGESIZE);
        sigaction(SIGBUS, &ours, &earlier_action);
    }
    pthread_mutex_unlock(&handler_lock);
}

bool cw_mapping_open(cw_mapping *mapping, int fd, size_t size)
{
    install_handler();
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return false;
    *mapping = (cw_mapping){.memory = memory, .size = size};
    return true;
}

void cw_mapping_close(cw_mapping *mapping)
{
    if (mapping->memory)
        munmap(mapping->memory, mapping->size);
    mapping->memory = NULL;
}

void cw_mapping_release(cw_mapping *mapping, size_t offset, size_t end)
{
    size_t page = (size_t)getpagesize(), first = (offset + page - 1) / page, last = end / page;
    if (first < last)
        madvise((char *)mapping->memory + first * page, (last - first) * page, MADV_DONTNEED);
}

void cw_mapping_enter(cw_mapping *mapping)
{
    sigset_t bus;
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
    entered = mapping;
    atomic_signal_fence(memory_order_seq_cst);
}

void cw_mapping_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    entered = NULL;
}
