/* ascend_pytorch_profiler_N.db, and the databases of msprof and msMonitor, which have its schema.
 * Tables and columns come and go between versions, so any of them may be absent. */
#include "agent/importers/ascend/raw/profile_db.h"

#include <string.h>

#include "agent/importers/ascend/vocabulary.h"

enum {
    NODE_LEVEL = 10000 /* The calls in CANN_API that launch work. */
};

typedef struct {
    int64_t dictionary, id;
    size_t place;
} word;

static const char *const dictionary_tables[CW_DB_DICTIONARY_COUNT] = {
    "STRING_IDS",          "ENUM_HCCL_DATA_TYPE", "ENUM_HCCL_LINK_TYPE", "ENUM_HCCL_TRANSPORT_TYPE",
    "ENUM_HCCL_RDMA_TYPE",
};

#define OPEN_ROWS(db, table, ...)                                                                  \
    cw_rows_open((db)->database, table, (const char *const[]){__VA_ARGS__, NULL})

static void read_dictionaries(cw_profile_db *db)
{
    for (int64_t dictionary = 0; dictionary < CW_DB_DICTIONARY_COUNT; dictionary++) {
        cw_rows *rows = OPEN_ROWS(db, dictionary_tables[dictionary], "id", "value|name");
        while (cw_rows_next(rows)) {
            word key = {dictionary, cw_rows_int(rows, 0), db->texts.count};
            const char *text = cw_rows_text(rows, 1);
            if (!text)
                continue;
            *(word *)cw_map_insert(&db->words, &key, NULL) = key;
            cw_array_append(&db->texts, text, strlen(text) + 1);
        }
        bool whole = cw_rows_close(rows);
        db->lost_tasks |= !whole && dictionary > CW_DB_DATA_TYPES;
    }
}

const char *cw_profile_word(const cw_profile_db *db, cw_db_dictionary dictionary, int64_t id)
{
    const word *found = cw_map_find(&db->words, (int64_t[]){dictionary, id});
    return found ? CW_AT(&db->texts, char, found->place) : NULL;
}

bool cw_profile_take_span(cw_profile_db *db, cw_entry *entry, const char *table, int64_t start_ns,
                          int64_t end_ns, int64_t connection)
{
    if (!cw_entry_set_span(entry, start_ns, cw_minus(end_ns, start_ns))) {
        cw_ascend_skip(db->reading, db->reading->files,
                       "a row of %s has no usable startNs and endNs", table);
        return false;
    }
    db->extent.from_ns = db->extent.until_ns ? cw_min(db->extent.from_ns, start_ns) : start_ns;
    db->extent.until_ns = cw_max(db->extent.until_ns, end_ns);
    if (db->launches && connection >= 0)
        cw_launches_add_device(db->launches, connection, 0, start_ns, end_ns);
    return true;
}

static void read_steps(cw_profile_db *db, cw_device_steps *steps)
{
    cw_rows *rows = OPEN_ROWS(db, "STEP_TIME", "id", "startNs", "endNs");
    while (cw_rows_next(rows)) {
        int64_t step = cw_rows_int(rows, 0), start_ns = cw_rows_int(rows, 1);
        cw_entry span;
        if (step < 0 ||
            !cw_entry_set_span(&span, start_ns, cw_minus(cw_rows_int(rows, 2), start_ns)) ||
            !cw_steps_add_marked(steps, step, span.start_ns, span.end_ns))
            cw_ascend_skip(db->reading, db->reading->files, "a row of STEP_TIME is of no use");
    }
    cw_rows_close(rows);
    if (!steps->all.count)
        return;
    db->launches = cw_launches_new();
    rows = OPEN_ROWS(db, "CANN_API", "type", "connectionId", "startNs");
    while (cw_rows_next(rows)) {
        if (cw_rows_int(rows, 0) == NODE_LEVEL)
            cw_launches_add_host(db->launches, cw_rows_int(rows, 1), cw_rows_int(rows, 2));
    }
    db->lost_work |= !cw_rows_close(rows) && steps->all.count > 1;
}

enum {
    NAME,
    START,
    END,
    CONNECTION,
    GROUP,
    ID,
    RELAY,
    RETRY,
    DATA_TYPE,
    ALGORITHM,
    COUNT,
    DEVICE,
    GROUP_SIZE,
};

static const char *const operator_columns[] = {
    "opName", "startNs",  "endNs",   "connectionId", "groupName", "opId",     "relay",
    "retry",  "dataType", "algType", "count",        "deviceId",  "rankSize", NULL,
};

static void take_operator(cw_profile_db *db, cw_rows *rows)
{
    cw_entry entry = cw_entry_of(CW_ENTRY_OPERATOR);
    entry.connection = cw_rows_int(rows, CONNECTION);
    entry.lane = cw_rows_int(rows, GROUP);
    entry.name = cw_profile_word(db, CW_DB_STRINGS, cw_rows_int(rows, NAME));
    if (!entry.name) {
        db->lost_work = true;
        cw_ascend_skip(db->reading, db->reading->files, "an operator's name is not in STRING_IDS");
        return;
    }
    if (!cw_profile_take_span(db, &entry, "COMMUNICATION_OP", cw_rows_int(rows, START),
                              cw_rows_int(rows, END), entry.connection))
        return;
    entry.group = cw_profile_word(db, CW_DB_STRINGS, entry.lane);
    entry.owner = cw_rows_int(rows, ID);
    entry.count = cw_rows_int(rows, COUNT);
    entry.group_size = cw_rows_int(rows, GROUP_SIZE);
    entry.dtype = cw_profile_word(db, CW_DB_DATA_TYPES, cw_rows_int(rows, DATA_TYPE));
    entry.algorithm = cw_profile_word(db, CW_DB_STRINGS, cw_rows_int(rows, ALGORITHM));
    int64_t relay = cw_rows_int(rows, RELAY), retry = cw_rows_int(rows, RETRY);
    if (relay >= 0 || retry >= 0)
        entry.flags =
            CW_STATES_RETRIES | (relay == 1 ? CW_RELAYED : 0) | (retry == 1 ? CW_RETRIED : 0);
    cw_entry_add(db->entries, &entry);
}

typedef struct {
    int64_t connection;
    int64_t device;
} placed_launch;

/* Where a file of several devices has no such column, an operator is where its tasks are. */
static cw_map devices_by_connection(cw_profile_db *db)
{
    cw_map devices = CW_MAP(placed_launch, 1);
    cw_rows *rows = OPEN_ROWS(db, "TASK", "connectionId", "deviceId");
    while (cw_rows_next(rows)) {
        placed_launch launch = {cw_rows_int(rows, 0), cw_ascend_id(cw_rows_int(rows, 1))};
        *(placed_launch *)cw_map_insert(&devices, &launch, NULL) = launch;
    }
    cw_rows_close(rows);
    return devices;
}

static void read_operators(cw_profile_db *db)
{
    cw_rows *rows = cw_rows_open(db->database, "COMMUNICATION_OP", operator_columns);
    cw_map devices = CW_MAP(placed_launch, 1);
    if (db->has_other_devices && !cw_rows_has(rows, DEVICE))
        devices = devices_by_connection(db);
    while (cw_rows_next(rows)) {
        int64_t connection = cw_rows_int(rows, CONNECTION);
        const placed_launch *launch = cw_map_find(&devices, &connection);
        int64_t device = launch ? launch->device : cw_ascend_id(cw_rows_int(rows, DEVICE));
        if (cw_ascend_reads_device(db->reading, device))
            take_operator(db, rows);
    }
    db->lost_work |= !cw_rows_close(rows);
    cw_map_free(&devices);
}

static void read_facts(cw_profile_db *db)
{
    cw_ascend_facts *facts = &db->reading->facts;
    cw_rows *rows = OPEN_ROWS(db, "RANK_DEVICE_MAP", "rankId", "deviceId");
    while (cw_rows_next(rows)) {
        int64_t device = cw_ascend_id(cw_rows_int(rows, 1));
        if (facts->device == CW_NULL ? cw_ascend_reads_device(db->reading, device)
                                     : cw_or(device, facts->device) == facts->device)
            facts->rank = cw_ascend_id(cw_rows_int(rows, 0));
    }
    cw_rows_close(rows);

    rows = OPEN_ROWS(db, "HOST_INFO", "hostName");
    if (cw_rows_next(rows) && cw_ascend_is_stated(cw_rows_text(rows, 0)))
        facts->host = cw_symbols_add(db->reading->symbols, cw_rows_text(rows, 0));
    cw_rows_close(rows);

    rows = OPEN_ROWS(db, "META_DATA", "name", "value");
    while (cw_rows_next(rows)) {
        const char *name = cw_rows_text(rows, 0), *value = cw_rows_text(rows, 1);
        if (name && value && strcmp(name, "parallel_group_info") == 0)
            cw_ascend_describe_groups(db->reading, (cw_bytes){value, strlen(value)});
    }
    cw_rows_close(rows);
}

/* The rows of a table have no order in time, so one that is damaged puts all time in doubt. */
static void make_records(cw_profile_db *db, cw_device_steps *steps)
{
    cw_steps_settle(steps, db->launches, NULL, NULL);
    cw_capture capture = {.reading = db->reading, .steps = steps};
    /* msprof counts free time from the device's first task, and torch_npu from its first kernel. */
    if (!steps->all.count && !cw_database_has(db->database, "PYTORCH_API"))
        capture.watched = db->extent;
    if (db->lost_work)
        capture.work_in_doubt = CW_ALL_TIME;
    if (db->lost_tasks)
        capture.tasks_in_doubt = CW_ALL_TIME;
    cw_sweep(&capture, db->entries, NULL, NULL);
}

static cw_error *read_tables(cw_profile_db *db)
{
    if (!cw_database_has(db->database, "STRING_IDS") && !cw_database_damage(db->database))
        return cw_error_new(CW_CORRUPT, "it has no table STRING_IDS; is it still being written?");
    cw_device_steps steps = {0};
    read_dictionaries(db);
    read_steps(db, &steps);
    cw_error *error = cw_profile_read_tasks(db);
    read_operators(db);
    read_facts(db);
    make_records(db, &steps);
    cw_array_free(&steps.all);
    const cw_error *damage = cw_database_damage(db->database);
    if (damage)
        cw_ascend_damage(db->reading, db->reading->files, "%s", damage->message);
    return db->launches ? cw_sorter_close(db->launches, error) : error;
}

static cw_error *read_database(cw_ascend_reading *reading)
{
    cw_input *input;
    CW_TRY(cw_input_open(reading->files->path, 0, &input));
    cw_profile_db db = {.reading = reading, .words = CW_MAP(word, 2)};
    cw_error *error = cw_database_open(input, reading->files->path, &db.database);
    cw_input_close(input);
    if (error)
        return error;
    db.entries = cw_entry_sorter();
    error = cw_sorter_close(db.entries, read_tables(&db));
    cw_map_free(&db.words);
    cw_array_free(&db.texts);
    cw_database_close(db.database);
    return error;
}

const cw_ascend_format cw_ascend_profile_db_format = {
    .origin = CW_ORIGIN_TRACE_DB,
    .tables = (const char *const[]){"COMMUNICATION_OP", "COMPUTE_TASK_INFO", "TASK", NULL},
    .read = read_database,
};
