/* Runs an import, checks the promises that every batch makes, and keeps all that came of it. */
#pragma once

#include "agent/importers/importer.h"
#include "tests/support.h"

/* A line that is good in every way. */
#define OP_LINE(rank, seq)                                                                         \
    "{\"type\":\"op\",\"rank\":" #rank ",\"group\":\"g\",\"seq\":" #seq                            \
    ",\"op\":\"barrier\",\"start_ns\":1,\"end_ns\":2}\n"

typedef struct {
    cw_records records;
    cw_import_totals totals;
    cw_error *error;
    cw_array warnings; /* Lines of text. */
    size_t warning_count;
    size_t batch_count;
    uint64_t source; /* The last, and where its ranges have got to. */
    uint64_t end;
    uint64_t done; /* The last progress. */
    uint64_t total;
} imported;

imported import_paths(const char *job, const char *const *paths, size_t count);

/* Through a scratch file named events.jsonl. */
imported import_bytes(const void *data, size_t size);
imported import_text(const char *text);

void imported_free(imported *result);

void assert_warned(const imported *result, const char *words);

/* Returns the file's path, which the caller frees. */
char *write_file(const char *folder, const char *name, const void *data, size_t size);
