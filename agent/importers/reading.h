/* What an importer hands its findings to. It cuts one file's records into batches, caps its
 * warnings and counts what was skipped. Positions start at 0 and never go back; messages show them
 * from 1, as editors number lines. */
#pragma once

#include "agent/importers/importer.h"
#include "agent/importers/input.h"

/* The driver sets the first part and zeroes the rest. */
typedef struct {
    const cw_import_options *options;
    cw_import_totals *totals;
    const char *name;
    const cw_input *input; /* For progress. May be NULL. */
    uint64_t source;
    cw_origin origin;
    cw_import_process process;
    uint64_t bytes_before; /* Of earlier files. With the next, for progress. */
    uint64_t bytes_total;

    cw_records records;
    size_t record_count;
    size_t text_size;
    uint64_t first; /* The range that `records` accounts for. */
    uint64_t end;
    int64_t lowest_rank;
    uint64_t added;
    uint64_t skipped;
    uint64_t warnings;
    cw_map groups; /* Their symbols. */
    bool has_cut_text;
    uint64_t beginning; /* A hash of the first records. */
    bool has_time;
    bool refused; /* The `batch` callback has failed, or a limit is passed. The import ends. */
} cw_reading;

/* Copies a record that cw_record_fault() accepts, and its text from `symbols`. */
CW_MUST_USE cw_error *cw_reading_add(cw_reading *reading, uint64_t position, cw_kind kind,
                                     const void *record, const cw_symbols *symbols);

/* Says why what is at `position` cannot be used, and counts it as lost. */
void cw_reading_skip(cw_reading *reading, uint64_t position, const char *cause);

/* For what is not lost data. */
void cw_reading_warn(cw_reading *reading, uint64_t position, const char *format, ...) CW_PRINTF(3);

/* Sends records that have no position, such as definitions, as from the reading's source. */
CW_MUST_USE cw_error *cw_reading_send_facts(const cw_reading *reading, const cw_records *facts);

/* These two are parts of the next, for a reader that counts its own losses. */
CW_MUST_USE cw_error *cw_reading_flush(cw_reading *reading);
void cw_reading_sum_up(const cw_reading *reading, uint64_t skipped);

/* For the driver: sends what is left, the count of losses and the summary of warnings. */
CW_MUST_USE cw_error *cw_reading_finish(cw_reading *reading);
void cw_reading_free(cw_reading *reading);

void cw_import_warn(const cw_import_options *options, const char *format, ...) CW_PRINTF(2);
