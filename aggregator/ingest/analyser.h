/* The worker's job, without its thread: repack the log, then settle what that made dirty.
 *
 * All its state follows from the store. After any error, or once the store has been opened again,
 * it drops that state and reads it again on the next call, which is also all that a restart does.
 */
#pragma once

#include "aggregator/ingest/backlog.h"
#include "aggregator/ingest/retention/deletion.h"
#include "aggregator/ingest/retention/retention.h"
#include "aggregator/ingest/settle.h"
#include "aggregator/ingest/undefined.h"

typedef struct {
    cw_store *store;       /* Borrowed. */
    cw_counters *counters; /* Borrowed. */
    cw_log_cursor cursor;
    int64_t hang_after_ns; /* 0 unless the operator has set it. */
    cw_undefined undefined;
    cw_reader *reader; /* This and what follows are NULL or empty until first used. */
    cw_write *write;
    cw_roster roster;
    cw_backlog backlog;  /* Empty between rounds. */
    size_t next_attempt; /* Where settling resumes, so that one large job starves no other. */
    int64_t filed_ns; /* When it last looked at the log; on the monotonic clock, as is the next. */
    int64_t wary_until_ns;  /* Till then it takes little of the log at a time. */
    cw_retention retention; /* Its owner's to initialise and to free. */
} cw_analyser;

/* Leaves it usable. */
void cw_analyser_drop_state(cw_analyser *analyser);

/* Repacks batches from the cursor towards `log_end`, as many as fit in memory, in one commit.
 * It may take none, and then takes some in the next call. */
CW_MUST_USE cw_error *cw_analyser_repack(cw_analyser *analyser, int64_t log_end);

/* cw_settle() for the attempts of `job`, or of all jobs for CW_NULL. */
CW_MUST_USE cw_error *cw_analyser_settle(cw_analyser *analyser, cw_symbol job,
                                         const cw_settle_goal *goal, bool *finished);

/* cw_retain(). `is_caught_up` says that the log is repacked as far as it went a moment ago. */
CW_MUST_USE cw_error *cw_analyser_retain(cw_analyser *analyser, bool is_caught_up,
                                         int64_t deadline_ns, bool *finished);

/* cw_delete_attempts(). */
CW_MUST_USE cw_error *cw_analyser_delete(cw_analyser *analyser, const cw_deletion *deletion,
                                         cw_array *erased, cw_deleted *deleted);
