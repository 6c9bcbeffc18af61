/* TASK has the times of everything that the device ran, and two other tables say what each row was.
 * They are joined here and not by SQLite, whose join would give nothing if one table is damaged. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "agent/importers/ascend/raw/profile_db.h"
#include "agent/importers/ascend/raw/trace_event.h"
#include "agent/importers/ascend/vocabulary.h"

enum {
    BUDGET_SIZE = 24 << 20,
    MAX_DESCRIPTIONS = 1 << 16, /* Of one task. */
};

/* The order of the rows that share a global task id. */
typedef enum {
    KERNEL_ROW,
    COMMUNICATION_ROW,
    TIMES_ROW,
} row_kind;

enum {
    GLOBAL_ID /* The first column of each table. */
};

enum {
    KERNEL_NAME = 1,
    KERNEL_COLUMNS
};
static const char *const kernel_columns[] = {"globalTaskId", "name", NULL};

enum {
    TYPE = 1,
    PLANE,
    GROUP,
    NOTIFY,
    RDMA_TYPE,
    SOURCE,
    DESTINATION,
    TRANSPORT,
    SIZE,
    DATA_TYPE,
    LINK_TYPE,
    OPERATOR,
    IS_MASTER,
    COMMUNICATION_COLUMNS
};
static const char *const communication_columns[] = {
    "globalTaskId", "taskType", "planeId", "groupName",     "notifyId",
    "rdmaType",     "srcRank",  "dstRank", "transportType", "size",
    "dataType",     "linkType", "opId",    "isMaster",      NULL,
};

enum {
    START = 1,
    END,
    DEVICE,
    CONNECTION,
    TASK_TYPE,
    CONTEXT,
    STREAM,
    TASK_ID,
    MODEL,
    TIMES_COLUMNS
};
static const char *const times_columns[] = {
    "globalTaskId", "startNs",  "endNs",  "deviceId", "connectionId", "taskType",
    "contextId",    "streamId", "taskId", "modelId",  NULL,
};

typedef struct {
    row_kind kind;
    int64_t of[COMMUNICATION_COLUMNS];
} row;

/* Returns false if rows were lost. */
static bool collect(cw_profile_db *db, cw_sorter *sorter, row_kind kind, const char *table,
                    const char *const *columns)
{
    cw_rows *rows = cw_rows_open(db->database, table, columns);
    while (cw_rows_next(rows)) {
        int64_t values[COMMUNICATION_COLUMNS] = {0};
        size_t count = 0;
        for (; columns[count]; count++)
            values[count] = cw_rows_int(rows, count);
        if (kind == TIMES_ROW && !cw_ascend_reads_device(db->reading, cw_ascend_id(values[DEVICE])))
            db->has_other_devices = true;
        else
            cw_sorter_add(sorter, (cw_sort_key){values[GLOBAL_ID], kind}, values,
                          count * sizeof *values);
    }
    return cw_rows_close(rows);
}

static void add_kernel(cw_profile_db *db, cw_entry *entry, const int64_t *of)
{
    entry->kind = CW_ENTRY_KERNEL;
    entry->name = cw_profile_word(db, CW_DB_STRINGS, of[KERNEL_NAME]);
    if (!entry->name || !cw_ascend_kernel_communicates(entry->name))
        cw_entry_add(db->entries, entry);
}

static void add_task(cw_profile_db *db, cw_entry entry, const int64_t *of)
{
    entry.name = cw_profile_word(db, CW_DB_STRINGS, of[TYPE]);
    db->lost_tasks |= !entry.name && cw_database_damage(db->database);
    if (!cw_ascend_is_stated(entry.name)) /* Level 0 has a row for each task, but says nothing. */
        return;
    /* An id that does not fit SQLite's integers, the one for "none", became the largest. */
    char notify_id[24];
    snprintf(notify_id, sizeof notify_id, "%" PRIu64, (uint64_t)of[NOTIFY]);
    entry.notify_id = of[NOTIFY] == CW_NULL || of[NOTIFY] == INT64_MAX ? NULL : notify_id;
    entry.kind = CW_ENTRY_TASK;
    entry.lane = of[GROUP];
    entry.owner = of[OPERATOR];
    entry.flags = of[IS_MASTER] == 1 ? CW_ON_MAIN_PLANE : 0;
    entry.plane = of[PLANE];
    entry.bytes = of[SIZE];
    entry.source = of[SOURCE];
    entry.destination = of[DESTINATION];
    entry.dtype = cw_profile_word(db, CW_DB_DATA_TYPES, of[DATA_TYPE]);
    entry.transport = cw_profile_word(db, CW_DB_TRANSPORTS, of[TRANSPORT]);
    entry.link_type = cw_profile_word(db, CW_DB_LINK_TYPES, of[LINK_TYPE]);
    entry.rdma_type = cw_profile_word(db, CW_DB_RDMA_TYPES, of[RDMA_TYPE]);
    cw_entry_add(db->entries, &entry);
}

static void add_run(cw_profile_db *db, const int64_t *times, const row *description)
{
    const char *type = cw_profile_word(db, CW_DB_STRINGS, times[TASK_TYPE]);
    cw_entry entry = cw_entry_of(CW_ENTRY_CHORE);
    if ((type && cw_trace_is_marker(type)) ||
        !cw_profile_take_span(db, &entry, "TASK", times[START], times[END], times[CONNECTION]) ||
        !description)
        return;
    entry.stream = cw_ascend_id(times[STREAM]);
    if (description->kind == KERNEL_ROW) {
        add_kernel(db, &entry, description->of);
        return;
    }
    entry.context = times[CONTEXT];
    entry.task_id = times[TASK_ID];
    entry.model = times[MODEL];
    add_task(db, entry, description->of);
}

/* A task of a compiled graph runs many times under one id. It may be described once or each time.
 */
static void join(cw_profile_db *db, cw_sorter *sorter)
{
    cw_array descriptions = {0};
    size_t runs = 0;
    cw_sort_key key, before = {0};
    for (cw_bytes bytes; cw_sorter_next(sorter, &key, &bytes); before = key) {
        if (key.major != before.major || (key.minor != before.minor && key.minor != TIMES_ROW))
            descriptions.count = runs = 0;
        row next = {.kind = (row_kind)key.minor};
        memcpy(next.of, bytes.data, bytes.size);
        if (next.kind != TIMES_ROW && descriptions.count < MAX_DESCRIPTIONS)
            *CW_PUSH(&descriptions, row) = next;
        if (next.kind != TIMES_ROW)
            continue;
        runs += runs < descriptions.count;
        add_run(db, next.of, runs ? CW_AT(&descriptions, row, runs - 1) : NULL);
    }
    cw_array_free(&descriptions);
}

cw_error *cw_profile_read_tasks(cw_profile_db *db)
{
    cw_sorter *sorter = cw_sorter_new(BUDGET_SIZE);
    bool has_times = collect(db, sorter, TIMES_ROW, "TASK", times_columns);
    bool has_kernels = collect(db, sorter, KERNEL_ROW, "COMPUTE_TASK_INFO", kernel_columns);
    bool has_tasks =
        collect(db, sorter, COMMUNICATION_ROW, "COMMUNICATION_TASK_INFO", communication_columns);
    db->lost_work |= !has_times || !has_kernels;
    db->lost_tasks |= !has_times || !has_tasks;
    join(db, sorter);
    return cw_sorter_close(sorter, NULL);
}
