/* One dump of PyTorch's Flight Recorder as it is written, whatever its form and version. */
#pragma once

#include "agent/importers/input.h"
#include "agent/importers/recorder/vocabulary.h"

typedef enum {
    CW_ENTRY_SCHEDULED,
    CW_ENTRY_STARTED,
    CW_ENTRY_COMPLETED,
    CW_ENTRY_UNKNOWN, /* Such an entry is not kept. */
} cw_entry_state;

/* Numbers and symbols that the dump lacks are CW_NULL. */
typedef struct {
    int64_t record_id; /* These two mean nothing outside the process. */
    int64_t pg_id;
    cw_symbol group;
    int64_t collective_seq, p2p_seq; /* A message repeats the latest collective's number. */
    int64_t op_id;                   /* Counts both. */
    cw_symbol name;
    cw_recorded_call call;
    cw_recorded_size size;
    int64_t created_ns;
    int64_t noticed_ns; /* The latest time at which a poll saw it change. */
    int64_t duration_ns;
    cw_entry_state state;
    bool is_retired;
    bool is_past; /* It is pending here, and another dump shows that it has since finished. */
    cw_symbol caller;
} cw_dump_entry;

static inline bool cw_entry_is_finished(const cw_dump_entry *entry)
{
    /* A device's operation that is retired without completing has timed out or been aborted. */
    return entry->state == CW_ENTRY_COMPLETED || (entry->is_retired && !entry->call.reports_end);
}

typedef struct {
    cw_symbol id; /* The key. */
    cw_symbol description;
    cw_symbol backend;
    cw_array ranks; /* int64_t, by place in the group. Empty if the dump does not list them. */
} cw_dump_group;

/* The numbers of the last operations, collectives and messages alike, to get that far. */
typedef struct {
    int64_t pg_id; /* The key. */
    int64_t enqueued, started, completed;
} cw_dump_status;

typedef struct {
    cw_array entries; /* cw_dump_entry, oldest first. */
    cw_map groups;    /* cw_dump_group: those that are listed, and those that entries name. */
    cw_map statuses;  /* cw_dump_status */
    cw_symbol version, library_version;
    cw_symbols symbols;
    int64_t unusable;        /* Entries that are left out, */
    const char *first_fault; /* and static text on the first of them. */
    bool is_outdated;        /* Some entry is past. */
} cw_dump;

/* Whether `head` seems to begin a dump. `hint` is as in cw_importer. */
bool cw_dump_recognise(cw_bytes head, const char **hint);

/* All or nothing: the newest entries come last, and a dump without them would show a rank that
 * never made those calls. CW_NOT_FOUND means a whole file that is no dump. Free it either way. */
CW_MUST_USE cw_error *cw_dump_read(cw_input *input, cw_dump *dump);
void cw_dump_free(cw_dump *dump);
