/* libFuzzer's way in. It leaves flags with two dashes to us:
 *
 *   --list             names the targets
 *   --target=NAME      the one to run
 *   --seeds=FOLDER     first writes its seeds there
 *   --cpu-seconds=N    stops after so much processor time, so that a busy machine fuzzes as much
 */
#include <sanitizer/lsan_interface.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "common/log.h"
#include "common/memory.h"
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/tools.h"

enum {
    INPUT_CPU_SECONDS = 20
};

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const cw_fuzz_target *target;
static double cpu_seconds;

static const char *flag(char **arguments, const char *prefix)
{
    while (*arguments && strncmp(*arguments, prefix, strlen(prefix)) != 0)
        arguments++;
    return *arguments ? *arguments + strlen(prefix) : NULL;
}

static void write_seeds(const char *folder)
{
    cw_array bytes = {0};
    for (size_t i = 0; target->seed(i, &bytes); i++, bytes.count = 0) {
        char *path = cw_format("%s/seed-%zu", folder, i);
        cw_fuzz_write(path, "wb", bytes.items, bytes.count);
        free(path);
    }
    cw_array_free(&bytes);
}

static void give_up(int number)
{
    (void)number;
    abort();
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc;
    const char *name = flag(*argv, "--target="), *seeds = flag(*argv, "--seeds=");
    const char *seconds = flag(*argv, "--cpu-seconds=");
    target = name ? cw_fuzz_find(name) : NULL;
    if (!target) {
        for (target = cw_fuzz_targets; target->name; target++)
            puts(target->name);
        exit(flag(*argv, "--list") ? 0 : 2);
    }
    cw_log_set_level(CW_LOG_ERROR);
    signal(SIGPROF, give_up);
    if (seeds && target->seed)
        write_seeds(seeds);
    cpu_seconds = seconds ? strtod(seconds, NULL) : 0;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = INPUT_CPU_SECONDS}, NULL);
    target->run(target, data, size);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    if (cpu_seconds && (double)clock() > cpu_seconds * CLOCKS_PER_SEC) {
        cpu_seconds = 0;
        /* Only now, as a search after each input would take most of the time. */
        REQUIRE(!__lsan_do_recoverable_leak_check());
        raise(SIGUSR1); /* libFuzzer's signal for an orderly end. */
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (target->file && seed % 4 && cw_fuzz_mutate_text(data, &size, room, seed / 4))
        return size;
    return LLVMFuzzerMutate(data, size, room);
}
