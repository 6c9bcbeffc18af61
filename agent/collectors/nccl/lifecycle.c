#include "agent/collectors/nccl/lifecycle.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

#include "agent/collectors/nccl/pool.h"
#include "agent/collectors/nccl/runtime.h"
#include "agent/collectors/nccl/sweep.h"
#include "agent/collectors/nccl/vocabulary.h"
#include "agent/collectors/text.h"

/* Guards the rest, but for `pid`. It checks for errors since a signal's handler may call exit() on
 * the thread that holds it. */
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static bool has_hooks; /* For fork and exit. A child inherits them. */
static bool is_sweeping;
static int communicator_count;
static _Atomic int pid; /* 0 until the process has set the plugin up. */

int cw_nccl_pid(void)
{
    return CW_PEEK(pid);
}

/* It ends with the last communicator, so that it never keeps a process alive. */
static void *keep_sweeping(void *unused __attribute__((unused)))
{
    prctl(PR_SET_NAME, "commwatch-nccl");
    for (bool goes_on = true; goes_on;) {
        nanosleep(&(struct timespec){.tv_nsec = CW_SWEEP_INTERVAL_NS}, NULL);
        pthread_mutex_lock(&lock);
        cw_sweep();
        goes_on = is_sweeping = communicator_count > 0;
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

/* Linking pthread_create() would demand the glibc that the plugin was built with. */
static __typeof__(pthread_create) *find_thread_starter(void)
{
    void *found = dlsym(RTLD_DEFAULT, "pthread_create");
    return found ? found : cw_runtime_find("libpthread.so.0", "pthread_create");
}

/* The job's signals are not for this thread. */
static bool start_sweeping(__typeof__(pthread_create) *start)
{
    pthread_attr_t attributes;
    if (!start || pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = start(&thread, &attributes, keep_sweeping, NULL) == 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

/* Another thread may have held the lock. All that it guarded is set up anew. */
static void in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    is_sweeping = false;
    communicator_count = 0;
    atomic_store(&pid, 0);
    cw_communicators_forget();
}

/* Many programs never destroy their communicators, and others do so on their way to failing. */
static void at_exit(int status, void *unused __attribute__((unused)))
{
    if (!cw_nccl_pid() || pthread_mutex_lock(&lock) != 0)
        return;
    cw_sweep_out(NULL, status != 0);
    cw_nccl_ranks_exit(status != 0);
    pthread_mutex_unlock(&lock);
}

static void set_up(void)
{
    if (!has_hooks) {
        has_hooks = true;
        pthread_atfork(NULL, NULL, in_child);
        on_exit(at_exit, NULL);
    }
    cw_vocabulary_init();
    cw_nccl_ranks_forget();
    cw_pool_reset((uint64_t)commwatch_now() ^ (uint64_t)getpid() << 32);
    atomic_store(&pid, getpid());
}

static void tell(cw_nccl_logger *log, int level, const char *text)
{
    if (log)
        log(level, CW_NCCL_LOG_INIT, "commwatch", 0, "commwatch: %s", text);
}

/* Returns the mask, which NCCL applies to all communicators of the process. */
static int watch(cw_nccl_member *member, cw_nccl_logger *log, cw_handle *context)
{
    /* These take the dynamic linker's lock, which must not be done under ours. */
    member->runtime = cw_runtime_describe((const void *)log);
    __typeof__(pthread_create) *start_thread = find_thread_starter();
    cw_nccl_settings settings = cw_nccl_settings_read();

    pthread_mutex_lock(&lock);
    bool is_first = !cw_nccl_pid();
    if (is_first)
        set_up();
    const cw_communicator *communicator = cw_communicator_open(member, &settings);
    if (communicator) {
        *context = CW_PEEK(communicator->context);
        communicator_count++;
        is_sweeping = is_sweeping || start_sweeping(start_thread);
        if (!is_sweeping)
            cw_nccl_add_note(communicator->rank->handle, CW_NOTE_UNSWEPT);
    }
    int mask = communicator_count ? cw_nccl_mask(&settings, member->interface) : 0;
    pthread_mutex_unlock(&lock);

    if (is_first && settings.is_misspelled)
        tell(log, CW_NCCL_LOG_WARNING,
             CW_EVENTS_VARIABLE " is ignored: it takes a list of calls, kernels and network");
    if (!communicator)
        tell(log, CW_NCCL_LOG_INFO, "this communicator is not watched; COMMWATCH_DEBUG=1 says why");
    return mask;
}

cw_handle cw_nccl_init(cw_nccl_member *member, int *mask, cw_nccl_logger *log)
{
    int saved_errno = errno;
    cw_handle context = cw_handle_make(CW_HANDLE_INERT, 0);
    int wanted = cw_env_is_on("COMMWATCH_DISABLE") ? 0 : watch(member, log, &context);
    if (mask)
        __atomic_store_n(mask, wanted, __ATOMIC_RELAXED);
    errno = saved_errno;
    return context;
}

void cw_nccl_finalize(cw_handle context)
{
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    cw_communicator *communicator = cw_communicator_of(context);
    if (communicator) {
        cw_communicator_close(communicator, cw_sweep_out(communicator, false));
        communicator_count--;
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}
