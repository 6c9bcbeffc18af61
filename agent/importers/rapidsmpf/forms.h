/* The readers of the two forms, and how they fill a cw_statistics. */
#pragma once

#include "agent/importers/rapidsmpf/statistics.h"

bool cw_statistics_json_recognise(cw_bytes head);
const char *cw_statistics_json_hint(cw_bytes head); /* For what is not recognised. May be NULL. */
void cw_statistics_json_read(cw_input *input, cw_statistics *statistics);

bool cw_statistics_text_recognise(cw_bytes head);
void cw_statistics_text_read(cw_input *input, cw_statistics *statistics);

/* Appends an empty snapshot, and returns its index. */
size_t cw_statistics_begin(cw_statistics *statistics);

/* A counter of which nothing is known. */
cw_counter cw_blank_counter(void);

/* Adds a copy of `counter` under that name, unless it is unusable: then it returns why. */
const char *cw_statistics_add(cw_statistics *statistics, size_t snapshot, cw_bytes name,
                              const cw_counter *counter);

/* Whether the file is past its limit, which is then its damage. */
bool cw_statistics_is_full(cw_statistics *statistics);

/* Counts an entry as skipped. `line` is 0 if unknown. */
void cw_statistics_skip(cw_statistics *statistics, uint64_t line, cw_bytes name, const char *cause);

/* Removes the snapshots from `first` on. */
void cw_statistics_drop(cw_statistics *statistics, size_t first);
