/* Exactly once: trims from each batch the positions that its source has delivered before, and
 * prepares the log entry and the sources' marks to be written together. One thread uses it. */
#pragma once

#include "aggregator/data/agents.h"
#include "aggregator/data/counters.h"
#include "aggregator/ingest/inbox.h"
#include "aggregator/ingest/marks.h"
#include "aggregator/ingest/undefined.h"

typedef struct {
    cw_counters *counters;   /* Borrowed. */
    cw_undefined *undefined; /* Borrowed. */
    cw_marks marks;
    cw_array entry;
    cw_agents agents;       /* Statuses, which go round the log. */
    cw_array ranges, fresh; /* Of the batch at hand. */
    const char *noted_job;  /* The last that the request at hand was noted to be heard of. */
} cw_admission;

void cw_admission_init(cw_admission *admission, cw_reader *reader, cw_counters *counters,
                       cw_undefined *undefined);

/* Also the way to forget what was prepared after a failed write. It stays usable. */
void cw_admission_free(cw_admission *admission);

/* Prepares the batches of a request, and sets its id, load and undefined sources. CW_CORRUPT tells
 * of one that can never be stored; the others are prepared all the same. */
CW_MUST_USE cw_error *cw_admit(cw_admission *admission, cw_submission *submission, int64_t now_ns);

/* Moves what is prepared into `write`. False if that includes no log entry. */
bool cw_admission_put(cw_admission *admission, int64_t log_entry, cw_write *write);
