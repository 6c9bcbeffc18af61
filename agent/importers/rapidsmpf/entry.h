/* One line of a text report, read back through the formatter that printed it. */
#pragma once

#include "agent/importers/input.h"
#include "proto/model.h"

typedef struct {
    const char *suffix; /* What its name has beyond the entry's. */
    const char *unit;   /* May be NULL. */
    cw_counter counter; /* Without name and unit. */
} cw_entry_part;

typedef struct {
    cw_bytes name; /* In the line. */
    cw_entry_part parts[3];
    size_t part_count;
    bool is_readable;    /* Else it only looks like an entry, or has a formatter of its own. */
    bool is_distinctive; /* Hardly another program would print it. */
    bool is_padded;      /* Its value stands in a column. */
    bool may_be_cut;     /* It could be the beginning of a longer one. */
} cw_report_entry;

/* False unless the line has " - NAME: VALUE", after any prefix. */
bool cw_report_entry_parse(const char *line, cw_report_entry *entry);

/* The same for a row of the table of memory records. */
bool cw_memory_row_parse(const char *line, cw_report_entry *entry);
