/* The profiler's database while it is read: shared by profile_db.c and profile_db_tasks.c. */
#pragma once

#include "agent/importers/ascend/raw/sweep.h"
#include "agent/importers/database.h"

/* The tables that turn ids into text. Each file has its own ids. */
typedef enum {
    CW_DB_STRINGS,
    CW_DB_DATA_TYPES,
    CW_DB_LINK_TYPES,
    CW_DB_TRANSPORTS,
    CW_DB_RDMA_TYPES,
    CW_DB_DICTIONARY_COUNT,
} cw_db_dictionary;

typedef struct {
    cw_ascend_reading *reading;
    cw_database *database;
    cw_map words;   /* By dictionary and id, the place of a text */
    cw_array texts; /* in here. */
    cw_sorter *entries;
    cw_sorter *launches; /* NULL if there are no steps. */
    cw_stretch extent;   /* Of all that the device did. */
    bool has_other_devices;
    bool lost_work, lost_tasks;
} cw_profile_db;

/* NULL if the dictionary lacks the id. Valid until the database is closed. */
const char *cw_profile_word(const cw_profile_db *db, cw_db_dictionary dictionary, int64_t id);

/* Takes a row's span, and notes the launch that it came from. False, with the row counted as
 * skipped, if the times are of no use. */
bool cw_profile_take_span(cw_profile_db *db, cw_entry *entry, const char *table, int64_t start_ns,
                          int64_t end_ns, int64_t connection);

/* Adds the entries of kernels and of communication tasks. */
CW_MUST_USE cw_error *cw_profile_read_tasks(cw_profile_db *db);
