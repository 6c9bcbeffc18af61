/* The attempts that are being written to, and which attempt each source belongs to.
 *
 * A source is bound once, when its first batch is repacked, and the binding is stored. Sources of
 * one job, launcher token and size share an attempt, except that a rank is held by one process: a
 * second incarnation of it means that the job was started again. */
#pragma once

#include "aggregator/data/attempts.h"
#include "aggregator/ingest/filing.h"

enum {
    CW_NO_ATTEMPT = 0 /* Ids start at 1. */
};

typedef struct {
    int64_t attempt;
    cw_symbol job;
    cw_filing *filing;
} cw_open_attempt;

typedef struct {
    cw_reader *reader; /* Borrowed. */
    cw_attempts attempts;
    int64_t next_id;
    cw_map open;     /* cw_open_attempt */
    cw_map bindings; /* A cache. */
} cw_roster;

/* Opens the attempts whose analysis was left unfinished. Free it even if this fails. */
CW_MUST_USE cw_error *cw_roster_load(cw_roster *roster, cw_reader *reader);
void cw_roster_free(cw_roster *roster);

/* NULL if there is none. It moves when another is added. */
cw_attempt *cw_roster_attempt(const cw_roster *roster, int64_t id);

/* The batch's attempt, bound and opened if need be. It belongs to the roster.
 * `*filing` is NULL if the choice depends on what is in some attempt's backlog. */
CW_MUST_USE cw_error *cw_roster_find(cw_roster *roster, const cw_logged_batch *batch,
                                     cw_write *write, cw_filing **filing);

/* One that exists, opened if need be. */
CW_MUST_USE cw_error *cw_roster_open(cw_roster *roster, int64_t id, cw_filing **filing);

/* Forgets an attempt whose keys are being deleted. */
void cw_roster_remove(cw_roster *roster, int64_t id);

/* Closes attempts that are settled and have had no batch since `unused_since_ns`. Everything must
 * be committed. */
void cw_roster_close_idle(cw_roster *roster, int64_t unused_since_ns);
