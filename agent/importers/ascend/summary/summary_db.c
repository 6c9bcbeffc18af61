/* analysis.db, msprof's communication_analyzer.db, and cluster_analysis.db under its names of 2024
 * and of today. They have the same tables, but for a rank in each row of the merged one. */
#include <stdlib.h>
#include <string.h>

#include "agent/importers/ascend/formats.h"
#include "agent/importers/ascend/groups.h"
#include "agent/importers/ascend/summary/summary.h"
#include "agent/importers/database.h"
#include "agent/importers/decimal.h"

#define KEY_COLUMNS "hccl_op_name", "group_name", "step", "rank_id"

enum {
    NAME,
    GROUP,
    STEP,
    RANK,
    KEY_END,
};

typedef struct {
    int64_t key[KEY_END];
    cw_summary_op op;
} known_op;

typedef struct {
    cw_ascend_reading *reading;
    cw_database *database;
    bool is_merged;
    cw_map ops; /* known_op */
} reader;

/* The table "Time", "Bandwidth" or "Matrix". */
static const char *table_of(const reader *self, const char *const names[3])
{
    return !self->is_merged                            ? names[0]
           : cw_database_has(self->database, names[1]) ? names[1]
                                                       : names[2];
}

#define TABLE(self, ending)                                                                        \
    table_of(self, (const char *const[]){"CommAnalyzer" ending, "ClusterCommunication" ending,     \
                                         "ClusterCommAnalyzer" ending})

/* Moves to the next row that is about an operator. */
static bool next_entry(const reader *self, cw_rows *rows, cw_summary_key *key)
{
    while (cw_rows_next(rows)) {
        key->name = cw_rows_text(rows, NAME);
        if (!key->name || cw_summary_is_total(key->name))
            continue;
        key->hash = cw_rows_text(rows, GROUP);
        key->step = cw_summary_step(cw_rows_text(rows, STEP));
        key->rank = self->is_merged ? cw_rows_int(rows, RANK) : CW_NULL;
        return true;
    }
    return false;
}

static known_op id_of(const cw_summary_key *key)
{
    return (known_op){
        .key = {cw_symbol_of(key->name), cw_symbol_of(key->hash), key->step, key->rank}};
}

static void read_times(reader *self)
{
    enum {
        START = KEY_END,
        ELAPSED,
        TRANSIT,
        WAIT,
        SYNC
    };
    static const char *const columns[] = {KEY_COLUMNS,
                                          "start_timestamp",
                                          "elapse_time|elapsed_time",
                                          "transit_time",
                                          "wait_time",
                                          "synchronization_time",
                                          NULL};
    cw_rows *rows = cw_rows_open(self->database, TABLE(self, "Time"), columns);
    for (cw_summary_key key; next_entry(self, rows, &key);) {
        cw_summary_times times = {
            .start_ns = cw_rows_scaled(rows, START, CW_US_TO_NS),
            .elapsed_ns = cw_rows_scaled(rows, ELAPSED, CW_MS_TO_NS),
            .transit_ns = cw_rows_scaled(rows, TRANSIT, CW_MS_TO_NS),
            .wait_ns = cw_rows_scaled(rows, WAIT, CW_MS_TO_NS),
            .sync_ns = cw_rows_scaled(rows, SYNC, CW_MS_TO_NS),
        };
        known_op known = id_of(&key);
        if (cw_summary_add_op(self->reading, &key, &times, &known.op))
            *(known_op *)cw_map_insert(&self->ops, &known, NULL) = known;
    }
    cw_rows_close(rows);
}

/* There is a row for each size of packet, and each repeats the totals of its link. */
static void read_traffic(reader *self)
{
    enum {
        LINK = KEY_END,
        BYTES,
        TIME,
        PACKET_SIZE,
        COUNT,
        PACKETS_TIME
    };
    static const char *const columns[] = {KEY_COLUMNS,      "transport_type|band_type",
                                          "transit_size",   "transit_time",
                                          "package_size",   "count",
                                          "total_duration", NULL};
    cw_rows *rows = cw_rows_open(self->database, TABLE(self, "Bandwidth"), columns);
    for (cw_summary_key key; next_entry(self, rows, &key);) {
        known_op id = id_of(&key), *known = cw_map_find(&self->ops, &id);
        if (!known)
            continue;
        cw_summary_amount total = {cw_rows_scaled(rows, BYTES, CW_MB_TO_BYTES),
                                   cw_rows_scaled(rows, TIME, CW_MS_TO_NS)};
        cw_summary_add_traffic(self->reading, &known->op, cw_rows_text(rows, LINK), total,
                               cw_rows_scaled(rows, PACKET_SIZE, CW_MB_TO_BYTES),
                               cw_rows_int(rows, COUNT),
                               cw_rows_scaled(rows, PACKETS_TIME, CW_MS_TO_NS));
    }
    cw_rows_close(rows);
    CW_EACH (const known_op, known, &self->ops.items)
        cw_summary_end_op(self->reading, &known->op);
}

static void read_matrix(reader *self)
{
    enum {
        SRC = KEY_END,
        DST,
        LINK,
        OP_NAME,
        BYTES,
        TIME
    };
    static const char *const columns[] = {KEY_COLUMNS,      "src_rank", "dst_rank",
                                          "transport_type", "op_name",  "transit_size",
                                          "transit_time",   NULL};
    cw_summary_matrix matrix = cw_summary_begin_matrix(self->reading, self->is_merged);
    cw_rows *rows = cw_rows_open(self->database, TABLE(self, "Matrix"), columns);
    for (cw_summary_key key; next_entry(self, rows, &key);) {
        cw_summary_cell cell = {
            .src = cw_rows_int(rows, SRC),
            .dst = cw_rows_int(rows, DST),
            .link = cw_rows_text(rows, LINK),
            .op_name = cw_rows_text(rows, OP_NAME),
            .amount = {cw_rows_scaled(rows, BYTES, CW_MB_TO_BYTES),
                       cw_rows_scaled(rows, TIME, CW_MS_TO_NS)},
        };
        cw_summary_add_cell(&matrix, &key, &cell);
    }
    cw_rows_close(rows);
    cw_summary_end_matrix(&matrix);
}

static void read_steps(reader *self)
{
    enum {
        NUMBER = CW_SUMMARY_STEP_TIMES,
        DEVICE,
        TYPE,
        INDEX
    };
    static const char *const columns[] = {"computing", "communication", "overlapped", "free",
                                          "stage",     "bubble",        "preparing",  "step",
                                          "deviceId",  "type",          "index",      NULL};
    const char *table = self->is_merged ? "ClusterStepTraceTime" : "StepTraceTime";
    cw_rows *rows = cw_rows_open(self->database, table, columns);
    while (cw_rows_next(rows)) {
        const char *type = cw_rows_text(rows, TYPE);
        if (self->is_merged ? !type || strcmp(type, "rank") != 0
                            : !cw_ascend_reads_device(self->reading, cw_rows_int(rows, DEVICE)))
            continue;
        int64_t times_ns[CW_SUMMARY_STEP_TIMES];
        for (size_t i = 0; i < CW_SUMMARY_STEP_TIMES; i++)
            times_ns[i] = cw_rows_scaled(rows, i, CW_US_TO_NS);
        cw_summary_add_step(self->reading, cw_rows_int(rows, INDEX),
                            cw_summary_step(cw_rows_text(rows, NUMBER)), times_ns);
    }
    cw_rows_close(rows);
}

static void read_groups(reader *self)
{
    enum {
        HASH,
        ID,
        ROLE,
        MEMBERS
    };
    static const char *const columns[] = {"group_name", "group_id", "pg_name", "rank_set", NULL};
    cw_rows *rows = cw_rows_open(self->database, "CommunicationGroupMapping", columns);
    while (cw_rows_next(rows)) {
        cw_array ranks = {0};
        const char *at = cw_rows_text(rows, MEMBERS);
        for (char *end; at && (at = strpbrk(at, "0123456789")); at = end)
            *CW_PUSH(&ranks, int64_t) = strtoll(at, &end, 10);
        cw_ascend_list_group(self->reading, cw_rows_text(rows, HASH), cw_rows_text(rows, ID),
                             cw_rows_text(rows, ROLE), &ranks);
    }
    cw_rows_close(rows);
}

static void read_devices(reader *self)
{
    enum {
        UID,
        HOST_NAME,
        OWNER = HOST_NAME,
        DEVICE
    };
    cw_symbols *symbols = self->reading->symbols;
    cw_map hosts = CW_MAP(cw_symbol[2], 1);
    cw_rows *rows = cw_rows_open(self->database, "HostInfo",
                                 (const char *const[]){"hostUid", "hostName", NULL});
    while (cw_rows_next(rows)) {
        cw_symbol uid = cw_symbol_of(cw_rows_text(rows, UID));
        cw_symbol *host = cw_map_insert(&hosts, &uid, NULL);
        host[HOST_NAME] = cw_symbols_add(symbols, cw_rows_text(rows, HOST_NAME));
    }
    cw_rows_close(rows);
    rows = cw_rows_open(self->database, "RankDeviceMap",
                        (const char *const[]){"hostUid", "rankId", "deviceId", NULL});
    while (cw_rows_next(rows)) {
        const cw_symbol *host =
            cw_map_find(&hosts, &(cw_symbol){cw_symbol_of(cw_rows_text(rows, UID))});
        cw_process process;
        cw_row_clear(cw_kind_schema(CW_PROCESS), &process);
        process.rank = cw_rows_int(rows, OWNER);
        process.device = cw_rows_int(rows, DEVICE);
        process.host = host ? host[HOST_NAME] : CW_NULL;
        process.collector = cw_symbols_add(symbols, "ascend");
        if (process.rank >= 0)
            cw_ascend_add(self->reading, CW_PROCESS, &process);
    }
    cw_rows_close(rows);
    cw_map_free(&hosts);
}

static void read_tables(reader *self)
{
    read_times(self);
    read_traffic(self);
    cw_map_free(&self->ops);
    read_matrix(self);
    read_steps(self);
    if (self->is_merged) {
        read_groups(self);
        read_devices(self);
    }
    const cw_error *damage = cw_database_damage(self->database);
    if (damage)
        cw_ascend_damage(self->reading, self->reading->files, "%s", damage->message);
}

static cw_error *read_database(cw_ascend_reading *reading, bool is_merged)
{
    cw_input *input;
    CW_TRY(cw_input_open(reading->files->path, 0, &input));
    reader self = {reading, NULL, is_merged, CW_MAP(known_op, KEY_END)};
    cw_error *error = cw_database_open(input, reading->files->path, &self.database);
    if (!error)
        read_tables(&self);
    cw_database_close(self.database);
    cw_input_close(input);
    return error;
}

static cw_error *read_own(cw_ascend_reading *reading)
{
    return read_database(reading, false);
}

static cw_error *read_merged(cw_ascend_reading *reading)
{
    return read_database(reading, true);
}

static const char *const own_tables[] = {"CommAnalyzerTime", "CommAnalyzerMatrix", "StepTraceTime",
                                         NULL};
static const char *const merged_tables[] = {
    "ClusterCommunicationTime",  "ClusterCommunicationMatrix", "ClusterCommAnalyzerTime",
    "ClusterCommAnalyzerMatrix", "ClusterStepTraceTime",       NULL};

const cw_ascend_format cw_ascend_analysis_db_format = {CW_ORIGIN_SUMMARY_DB, NULL, own_tables,
                                                       read_own};
const cw_ascend_format cw_ascend_merged_db_format = {CW_ORIGIN_MERGED_DB, NULL, merged_tables,
                                                     read_merged};
