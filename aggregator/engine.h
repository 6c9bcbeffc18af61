/* The aggregator without its sockets: a store, the group-commit writer and the analysis worker.
 * Every function but open and close may be called from any thread. */
#pragma once

#include "aggregator/data/policy.h"
#include "common/array.h"
#include "common/table.h"
#include "proto/deletion.h"
#include "proto/query.h"

typedef struct cw_engine cw_engine;

/* Copied when the engine opens. Zero stands for the default in every member. */
typedef struct {
    int64_t hang_after_ns; /* When a stall becomes an incident; by default, as suits its job. */
    cw_policy retention;   /* By default everything is kept. */
} cw_engine_options;

/* Opens or creates the store in `folder` and resumes analysis where it stopped. The error is
 * CW_UNAVAILABLE if, and only if, another process has the store open. */
CW_MUST_USE cw_error *cw_engine_open(const char *folder, const cw_engine_options *options,
                                     cw_engine **engine);

/* For backups. Borrowed. */
struct cw_store *cw_engine_store(cw_engine *engine);

/* Whether `folder` holds a store, without creating one. */
bool cw_engine_store_exists(const char *folder);

/* Commits what was submitted, with its callbacks, and stops. No query may be running. */
void cw_engine_close(cw_engine *engine);

/* The outcome of one request, on the writer's thread: it must not block. One job's records are
 * taken in the order of submission. The arguments are borrowed; the sources (uint64_t) are those of
 * the Ack. An `error` of NULL means on disk. CW_CORRUPT means that some of the request can never be
 * stored (the Ack's refusal); any other code, that it is worth sending again. */
typedef void cw_committed_fn(void *context, uint64_t request_id, const cw_array *undefined_sources,
                             const cw_error *error);

/* Queues a copy of a serialised IngestRequest and returns at once. The caller bounds the queue by
 * limiting how many bytes it has submitted whose callback has not come. */
void cw_engine_submit(cw_engine *engine, const void *request, size_t size,
                      cw_committed_fn *committed, void *context);

/* So many streams are open. The more there are, the longer a commit waits for company: at most
 * 100 ms. From any thread. */
void cw_engine_expect(cw_engine *engine, size_t streams);

/* Runs a view on a snapshot that includes everything acknowledged so far. Blocks. */
CW_MUST_USE cw_error *cw_engine_query(cw_engine *engine, const cw_query *query, cw_sink *sink);

/* Receives one encoded block of at most 2 MiB, which is borrowed. An error stops the export. */
typedef cw_error *cw_block_fn(void *context, const void *block, size_t size);

/* Gives every record of one attempt, definitions first. `query` names the job and perhaps the
 * attempt; its view is ignored. Each group's member records come in one run, by local rank. */
CW_MUST_USE cw_error *cw_engine_export(cw_engine *engine, const cw_query *query, cw_block_fn *emit,
                                       void *context);

/* Removes a job or an attempt, with all that was acknowledged of it, and frees its space. Blocks.
 */
CW_MUST_USE cw_error *cw_engine_delete(cw_engine *engine, const cw_deletion *deletion,
                                       cw_deleted *deleted);

/* Makes queries that are waiting for analysis fail with CW_UNAVAILABLE, now and from now on, and
 * holds no request back, so that a server can stop promptly. */
void cw_engine_interrupt(cw_engine *engine);
