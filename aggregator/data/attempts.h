/* The directory of attempts. An attempt is one launch of a job, or the files imported for it. */
#pragma once

#include "proto/symbols.h"
#include "storage/store.h"

typedef enum {
    CW_ATTEMPT_ORDINARY,
    CW_ATTEMPT_LOG_ONLY, /* A library's log is all that it has so far. */
    /* Inspector's groups have ids of their own, so another source's operations would be added. */
    CW_ATTEMPT_INSPECTED,
} cw_attempt_kind;

typedef struct {
    int64_t id; /* Unique in the store. Users see a number within the job instead. */
    cw_symbol job;
    cw_symbol token;
    int64_t started_ns; /* Of its earliest process by that host's clock, or of the import. */
    int64_t is_live;    /* 1 if processes feed it, 0 if files do. */
    int64_t world_size; /* As its processes state it; 0 if none does. */
    /* Names it in any store that has the same records, whichever came first; unlike `id`. */
    int64_t key;
    int64_t kind; /* cw_attempt_kind */
} cw_attempt;

/* Zeroed, it is empty. */
typedef struct {
    cw_array list; /* cw_attempt */
    cw_symbols symbols;
    size_t removed; /* Since `symbols` last held only what is used. */
} cw_attempts;

/* Loads those of one job, or of all for CW_NULL: by job name, and then oldest first. */
CW_MUST_USE cw_error *cw_attempts_load(cw_reader *reader, cw_symbol job, cw_attempts *attempts);

/* The CW_NOT_FOUND error for a job, with the names that are like it. */
CW_MUST_USE cw_error *cw_attempts_unknown_job(cw_reader *reader, const char *job);

void cw_attempts_put(const cw_attempts *attempts, const cw_attempt *attempt, cw_write *write);

/* Takes one of the list out of it, and in time its text. Moves the others. */
void cw_attempts_remove(cw_attempts *attempts, cw_attempt *attempt);

void cw_attempts_free(cw_attempts *attempts);
