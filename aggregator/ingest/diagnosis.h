/* Keeps one attempt's incidents of slowness up to date with its records.
 *
 * A run starts from the latest checkpoint and judges steps until the records end. A record that
 * arrives for a time that a checkpoint has seen removes that checkpoint, in the commit that files
 * the record. So the incidents are always those that one run over all the records would give.
 *
 * While a job goes on and nobody asks, its run does not end. It *follows* the job: it takes new
 * records as they are filed, and waits before the first step that may still lack some. It ends
 * when it is asked to, when it has waited too long, or when it is *overtaken*: by a record for a
 * time that it has seen, or by a change of the catalog.
 *
 * Once raw events have expired, the oldest checkpoint stands for them and stays: records for times
 * before it are not judged. If even that one is of no use, as after an upgrade, the incidents so
 * far are *sealed*, and the search starts afresh where it had stopped. */
#pragma once

#include "aggregator/data/dataset.h"

typedef struct cw_diagnosis_run cw_diagnosis_run;

typedef struct {
    int64_t due_ns;        /* Since when it has records that no run has begun with; or CW_NULL. */
    int64_t resting_ns;    /* Until when no run starts unasked. Both are on the monotonic clock. */
    int64_t steps_reached; /* By the last run. */
    int64_t filed_ns;      /* When it last had records. */
    int64_t margin_ns;     /* How far a run stays behind each rank's last record. */
    cw_map changes;        /* Each rank's earliest new record, since the last put. */
    cw_map seen;           /* How far the latest checkpoint has seen each rank, */
    int64_t checkpoint;    /* and its count; CW_NULL if there is none. */
    bool knows_checkpoint;
    cw_diagnosis_run *run; /* The one under way, or NULL. */
} cw_diagnosis;

/* Close it even if this fails. */
CW_MUST_USE cw_error *cw_diagnosis_open(cw_diagnosis *diagnosis, const cw_dataset *data);
void cw_diagnosis_close(cw_diagnosis *diagnosis);

/* The rank has a new record that starts at `start_ns`; with CW_NULL, any of them may differ. */
void cw_diagnosis_note(cw_diagnosis *diagnosis, int64_t rank, int64_t start_ns);

/* For each chunk that is put, whose records the catalog must know of. They must be noted too. */
void cw_diagnosis_take(cw_diagnosis *diagnosis, const cw_dataset *data, int64_t band, int64_t slice,
                       const cw_records *records, const cw_symbols *symbols);

/* For each commit that files records of the attempt, noted or not. */
CW_MUST_USE cw_error *cw_diagnosis_put(cw_diagnosis *diagnosis, const cw_dataset *data,
                                       int64_t now_ns, cw_write *write);

/* The first slice whose raw events the detectors need, if records are still to be judged
 * that are as late as `late_slice`. */
CW_MUST_USE cw_error *cw_diagnosis_first_needed(const cw_dataset *data, int64_t late_slice,
                                                int64_t *slice);

/* Removes the checkpoints from which no run can start any more, given the holding's `raw_from`. */
CW_MUST_USE cw_error *cw_diagnosis_trim(cw_diagnosis *diagnosis, cw_dataset *data, cw_write *write);

bool cw_diagnosis_is_idle(const cw_diagnosis *diagnosis);

typedef struct {
    int64_t attempt_key;
    int64_t
        filed_by_ns; /* It must cover what was filed by then; CW_NULL if it may take its time. */
    int64_t deadline_ns;
} cw_diagnosis_goal;

/* Sets `*finished` to false if it ran into the deadline. `write` must be empty. */
CW_MUST_USE cw_error *cw_diagnose(cw_diagnosis *diagnosis, cw_dataset *data,
                                  const cw_diagnosis_goal *goal, cw_write *write, bool *finished);
