/* What is watched on a rank, what is not, and why. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "common/table.h"

/* The arrays hold cw_value, whose text lasts as long as this and the catalog do. */
typedef struct {
    cw_array watched, unwatched; /* Subjects, such as "steps". */
    cw_array reasons;            /* Keyed by subject, */
    size_t stated;               /* of which the first so many are the source's own words. */
    char *text;
} cw_coverage;

/* `process` is from cw_catalog_process(). `has_tasks` if any operation of the rank has parts. */
cw_coverage cw_coverage_of(const cw_catalog *catalog, const cw_process *process, bool has_tasks);
void cw_coverage_free(cw_coverage *coverage);

/* Appends a keyed cw_value for each line of name=value. Returns the copy of `lines`, which may be
 * NULL, that they point into. The caller frees it. */
char *cw_split_pairs(const char *lines, cw_array *fields);
