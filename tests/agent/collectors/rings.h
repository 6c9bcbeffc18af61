/* Writers and readers for the ring tests. A process has one ring for life, so each writer is a
 * forked child, which the test steers through a pipe. */
#pragma once

#include <sys/types.h>

#include "agent/collectors/commwatch.h"
#include "agent/collectors/reader/ring_reader.h"
#include "agent/collectors/ring_layout.h"
#include "tests/support.h"

/* A set-up function: an environment that holds nothing but a new COMMWATCH_RINGS. */
int fresh_environment(void **state);
#define RING_TEST(name) cmocka_unit_test_setup(name, fresh_environment)

/* Runs `body` in a child. Starting and resuming return when the child next pauses or ends;
 * releasing it from a pause returns at once. */
pid_t start_writer(void (*body)(void));
void resume_writer(void);
void release_writer(void);
bool writer_has_paused(void); /* Or ended, since it was released. */
void join_writer(pid_t pid);
void kill_writer(pid_t pid);
void run_writer(void (*body)(void));

/* For the child. A failed check there fails the test when the child is joined. */
void pause_writer(void);
#define CHECK(condition) check_in_writer(condition, #condition)
void check_in_writer(bool holds, const char *text);

/* Rank 5 of 8, and a group in which it is the second of the ranks 1, 5 and 7. */
commwatch_rank *init_rank(void);
commwatch_group *open_group(commwatch_rank *rank, const char *id);
commwatch_op make_op(commwatch_group *group, commwatch_name type, int64_t peer, int64_t bytes);
void run_op(commwatch_group *group, commwatch_name type, int64_t peer, int64_t bytes);

size_t count_rings(void);

/* The path of one of the folder's rings, valid until the next call. */
const char *ring_path(size_t index);
cw_error *try_ring(const char *path, cw_ring_reader **reader, cw_ring_refusal *refusal);
cw_ring_reader *open_ring(size_t index);

/* Maps the first ring for a test to damage. It is never unmapped. */
cw_ring_file *map_ring(void);

/* Does as an agent does: all records there are, definitions, and then it moves the tail. */
void drain(cw_ring_reader *reader, cw_records *records);

/* Runs a writer to its end and gives all of its ring, with the final state. */
cw_records records_of(void (*body)(void));

#define COUNT(records, kind) ((records)->of[kind].count)
#define OP(records, index) CW_AT(&(records)->of[CW_OP], cw_op, index)

/* "" for no text. */
const char *text_of(const cw_records *records, cw_symbol symbol);

/* The largest total with that reason, or for NULL the sum of all loss records. */
int64_t lost(const cw_records *records, const char *reason);

/* The last heartbeat. */
const cw_progress *heartbeat(const cw_records *records);
