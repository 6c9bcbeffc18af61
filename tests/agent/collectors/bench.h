/* Timing for the collector benchmarks. */
#pragma once

enum {
    BENCH_BATCH = 4096 /* Calls between two emptyings of the ring. */
};

/* Points COMMWATCH_RINGS at a new folder on tmpfs. Call it before any collector starts. */
void bench_start(void);

/* Prints and returns the CPU time in ns for each call of `batch`, which makes BENCH_BATCH of them.
 * It is the median over many batches. The ring is emptied between them, and that is not timed. */
double bench_measure(const char *label, void (*batch)(void));

void bench_print(const char *label, double ns);

/* Returns the exit status: a failure if anything was dropped. */
int bench_finish(void);
