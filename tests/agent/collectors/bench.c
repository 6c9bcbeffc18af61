#include "tests/agent/collectors/bench.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "agent/collectors/reader/ring_reader.h"
#include "common/log.h"

enum {
    BATCHES = 201
};

static char folder[] = "/dev/shm/commwatch-bench-XXXXXX";
static cw_ring_reader *reader;
static cw_records records;

void bench_start(void)
{
    if (!mkdtemp(folder) || setenv("COMMWATCH_RINGS", folder, 1) != 0) {
        perror(folder);
        exit(1);
    }
}

/* The file is removed at once, and lasts while it is mapped. */
static void open_ring(void)
{
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && !reader && (entry = readdir(listing));) {
        cw_ring_refusal refusal;
        if (!cw_is_ring_name(entry->d_name))
            continue;
        cw_log_error(cw_ring_reader_open(dirfd(listing), entry->d_name, &reader, &refusal));
        unlinkat(dirfd(listing), entry->d_name, 0);
    }
    if (listing)
        closedir(listing);
    rmdir(folder);
    if (!reader) {
        cw_log(CW_LOG_ERROR, "no collector is on, so there is nothing to measure");
        exit(1);
    }
}

static int64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
    return cw_compare(*(const int64_t *)a, *(const int64_t *)b);
}

void bench_print(const char *label, double ns)
{
    printf("%-52s %7.1f ns\n", label, ns);
}

double bench_measure(const char *label, void (*batch)(void))
{
    if (!reader)
        open_ring();
    int64_t times[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        times[i] = -cpu_ns();
        batch();
        times[i] += cpu_ns();
        cw_ring_reader_advance(reader, cw_ring_reader_read(reader, 0, SIZE_MAX, &records).end);
        cw_records_clear(&records);
    }
    qsort(times, BATCHES, sizeof *times, by_value);
    int64_t median = times[BATCHES / 2];
    double each = (double)median / BENCH_BATCH;
    bench_print(label, each);
    return each;
}

int bench_finish(void)
{
    cw_ring_reader_snapshot(reader, &records);
    size_t losses = records.of[CW_LOSS].count;
    if (losses)
        cw_log(CW_LOG_ERROR, "records were dropped, so these figures are too low");
    cw_records_free(&records);
    cw_ring_reader_close(reader);
    return losses != 0;
}
