/* One rank with one GPU in virtual time, for tests that run under each version of the interface.
 * All but the last three are for the writer. */
#pragma once

#include "common/memory.h"
#include "tests/agent/collectors/nccl/host.h"
#include "tests/agent/collectors/nccl/virtual_time.h"
#include "tests/agent/collectors/rings.h"

#define US INT64_C(1000)
#define MS INT64_C(1000000)
#define SCENE_ID UINT64_C(0xacf9b1c2d3e4f5ab)

extern int interface; /* The version under test. */
extern void *context; /* Of the member 1 of 4, after open_scene(). */

void open_scene(void);
void pass(int64_t ns);

/* The GPU's timer, which is 38 s behind the wall clock of some day. */
uint64_t gpu_now(void);

/* Of 1,024 float32. */
host_task all_reduce(uint64_t seq, int channels);
host_task message(const char *function, int peer, int channels);

/* Calls and launches them as one group. */
void issue(host_task *tasks, int count);

/* Starts channels `first` and up now, and gives their handles. */
void start_channels(const host_task *task, int first, int count, void **handles);
void stop_channels(void **handles, int count);

/* Runs so many of an issued task's channels for that long, */
void run_channels(const host_task *task, int count, int64_t length_ns);

/* and issues a task, runs all of them and lets 1 ms pass. */
void run_task(host_task task, int64_t length_ns);

/* What an agent would find of a writer that has paused: its records and then a snapshot. */
cw_records look(cw_ring_reader *reader);

/* The only operation with that number, or NULL. */
const cw_op *op_numbered(const cw_records *records, int64_t seq);

int run_for_each_interface(const struct CMUnitTest *tests, size_t count);
