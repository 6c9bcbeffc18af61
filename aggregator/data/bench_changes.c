#include "aggregator/data/bench_changes.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/data/bench_messages.h"
#include "aggregator/data/bench_systems.h"
#include "common/memory.h"

enum {
    MOST_SYSTEMS = 256,
    MOST_SYSTEM_SIZE = 64 << 20, /* A view holds all of a system in memory. */
    MOST_FACTS = 256,
    LONGEST_NAME = 200,
};

typedef struct {
    cw_reader *reader;
    cw_write *write;
    cw_bench_outcome *outcome;
    cw_bench_system system; /* Without its runs. Its texts serve the whole change. */
    cw_symbol id;
} changing;

/* What the stored logs of a system are to a new one. */
typedef struct {
    changing *change;
    const cw_bench_log *log;
    cw_symbol name;
    size_t others_size;
    cw_map files; /* cw_symbol: the names of those that it does not replace. */
    bool is_outgrown;
    /* The one that it replaces, if `file` is set. */
    cw_bench_log replaced;
    cw_key key;
    cw_array value;
} survey;

static cw_error *count_entry(void *count, const cw_key *key, const void *value, size_t size)
{
    (void)key, (void)value, (void)size;
    ++*(size_t *)count;
    return NULL;
}

static cw_error *open_system(changing *self, const char *name)
{
    if (!*name || strlen(name) > LONGEST_NAME)
        return cw_error_new(CW_USAGE, "a system's name has 1 to %d bytes", LONGEST_NAME);
    self->id = cw_symbol_of(name);
    return cw_bench_system_load_facts(self->reader, name, &self->system);
}

static void put_system(changing *self)
{
    cw_array value = {0};
    cw_bench_system_encode(&self->system, &value);
    cw_write_put(self->write, CW_KEY(CW_KEY_BENCH_SYSTEM, self->id), &value);
    cw_array_free(&value);
}

static cw_error *create_system(changing *self, const char *name)
{
    size_t count = 0;
    CW_TRY(cw_scan(self->reader, cw_keys_under(CW_KEY(CW_KEY_BENCH_SYSTEM, 0), 0), count_entry,
                   &count));
    if (count >= MOST_SYSTEMS)
        return cw_error_new(CW_FAILED, "the store holds %d systems, and takes no more: delete one",
                            MOST_SYSTEMS);
    self->system.name = cw_bench_text(&self->system.texts, name);
    put_system(self);
    return NULL;
}

/* The same wherever the file is moved, and whether or not it is gzipped. */
static cw_symbol name_of(const char *file)
{
    const char *slash = strrchr(file, '/');
    char *name = cw_strdup(slash ? slash + 1 : file), *dot = strrchr(name, '.');
    if (dot && strcmp(dot, ".gz") == 0)
        *dot = '\0';
    cw_symbol symbol = cw_symbol_of(name);
    free(name);
    return symbol;
}

/* Without a row, nothing but its path ties a log to another. */
static bool has_grown_into(const cw_bench_log *earlier, const cw_bench_log *later)
{
    return (cw_bench_log_rows(earlier) || cw_bench_is(earlier->file, later->file)) &&
           cw_bench_log_continues(later, earlier);
}

/* A planned script that is started again writes over the logs of the runs that broke off. */
static bool is_retried_by(const cw_bench_log *earlier, const cw_bench_log *later)
{
    const cw_bench_run *run = earlier->runs.items, *retry = later->runs.items;
    return earlier->runs.count == 1 && run->status == CW_BENCH_INCOMPLETE &&
           cw_bench_is(earlier->file, later->file) &&
           cw_bench_is(cw_bench_fact_of(&run->facts, "label"),
                       cw_bench_fact_of(&retry->facts, "label"));
}

static cw_error *look_at_log(void *context, const cw_key *key, const void *value, size_t size)
{
    survey *self = context;
    bool is_same = (uint64_t)key->part[2] == self->log->digest;
    self->others_size += size;
    if (!is_same && key->part[1] != self->name)
        return NULL;
    cw_bench_log stored;
    CW_TRY(cw_bench_log_decode(value, size, &self->change->system.texts, &stored));
    bool is_succeeded = has_grown_into(&stored, self->log) || is_retried_by(&stored, self->log);
    if (is_same || (is_succeeded && !self->replaced.file)) {
        self->replaced = (cw_bench_log){stored.file, stored.digest, stored.stated};
        self->key = *key;
        self->value.count = 0;
        cw_array_append(&self->value, value, size);
    } else {
        self->is_outgrown |= cw_bench_log_rows(self->log) && has_grown_into(self->log, &stored);
        cw_map_insert(&self->files, &(cw_symbol){cw_symbol_of(stored.file)}, NULL);
    }
    cw_bench_runs_free(&stored.runs);
    return NULL;
}

/* A file that was overwritten holds another measurement, and both are kept. */
static const char *unused_name(changing *self, const survey *found, const char *file)
{
    const char *name = file;
    for (int copy = 2; cw_map_find(&found->files, &(cw_symbol){cw_symbol_of(name)}); copy++) {
        char *numbered = cw_format("%.4096s (%d)", file, copy);
        name = cw_bench_text(&self->system.texts, numbered);
        free(numbered);
    }
    if (name != file)
        cw_bench_outcome_warn(self->outcome,
                              "another log of that name is stored, so this one is called '%s'; "
                              "'bench delete --file' removes either",
                              name);
    return name;
}

static cw_error *put_log(changing *self, const survey *found, cw_key key, const cw_array *value)
{
    if (found->value.count == value->count &&
        memcmp(found->value.items, value->items, value->count) == 0)
        return NULL;
    if (found->others_size - found->value.count + value->count > MOST_SYSTEM_SIZE)
        return cw_error_new(CW_FAILED, "system '%s' would hold more than %d MiB: use another name",
                            self->system.name, MOST_SYSTEM_SIZE >> 20);
    if (found->replaced.file)
        cw_write_delete(self->write, found->key);
    cw_write_put(self->write, key, value);
    self->outcome->change = found->replaced.file ? COMMWATCH__V1__BENCH_RESPONSE__CHANGE__REPLACED
                                                 : COMMWATCH__V1__BENCH_RESPONSE__CHANGE__ADDED;
    return NULL;
}

static cw_error *place_log(changing *self, const survey *found, cw_bench_log *log)
{
    cw_key key = CW_KEY(CW_KEY_BENCH_LOG, self->id, found->name, (int64_t)log->digest);
    if (found->replaced.file) {
        key.part[1] = found->key.part[1];
        log->file = found->replaced.file;
        cw_bench_statement_inherit(&log->stated, &found->replaced.stated);
    } else if (found->is_outgrown) {
        cw_bench_outcome_warn(self->outcome, "a later state of it is stored, and stays");
        return NULL;
    } else {
        log->file = unused_name(self, found, log->file);
    }
    /* It rests unsettled, so that a statement can be corrected. */
    cw_array value = {0};
    cw_bench_log_encode(log, &value);
    cw_bench_log_settle(log, &self->outcome->texts, &self->outcome->warnings);
    cw_error *error = cw_bench_log_check(log);
    if (!error)
        error = put_log(self, found, key, &value);
    cw_array_free(&value);
    return error;
}

static cw_error *import_log(changing *self, const Commwatch__V1__BenchImportRequest *request)
{
    if (!request->log || !*request->log->file || !request->log->n_runs)
        return cw_error_new(CW_USAGE, "a log needs the name of its file, and a run");
    CW_TRY(open_system(self, request->system));
    if (!self->system.name)
        CW_TRY(create_system(self, request->system));
    cw_bench_log log = cw_bench_log_of(request->log, &self->system.texts);
    survey found = {self, &log, name_of(log.file), .files = CW_MAP(cw_symbol, 1)};
    cw_error *error = cw_scan(self->reader, cw_keys_under(CW_KEY(CW_KEY_BENCH_LOG, self->id), 1),
                              look_at_log, &found);
    if (!error)
        error = place_log(self, &found, &log);
    cw_map_free(&found.files);
    cw_array_free(&found.value);
    cw_bench_runs_free(&log.runs);
    return error;
}

static cw_error *describe(changing *self, const Commwatch__V1__BenchDescribeRequest *request)
{
    cw_bench_system *system = &self->system;
    CW_TRY(open_system(self, request->system));
    if (!system->name)
        return cw_bench_unknown_system(self->reader, request->system);
    cw_bench_take_facts(request->facts, request->n_facts, &system->texts, &system->facts);
    if (system->facts.count > MOST_FACTS)
        return cw_error_new(CW_USAGE, "a system has at most %d facts", MOST_FACTS);
    put_system(self);
    self->outcome->change = COMMWATCH__V1__BENCH_RESPONSE__CHANGE__REPLACED;
    return NULL;
}

typedef struct {
    changing *change;
    const char *file;
} removal;

static cw_error *remove_if_named(void *context, const cw_key *key, const void *value, size_t size)
{
    const removal *self = context;
    cw_bench_log log;
    CW_TRY(cw_bench_log_decode(value, size, &self->change->system.texts, &log));
    if (cw_bench_is(log.file, self->file)) {
        cw_write_delete(self->change->write, *key);
        self->change->outcome->change = COMMWATCH__V1__BENCH_RESPONSE__CHANGE__REMOVED;
    }
    cw_bench_runs_free(&log.runs);
    return NULL;
}

static cw_error *remove_logs(changing *self, const Commwatch__V1__BenchDeleteRequest *request)
{
    CW_TRY(open_system(self, request->system));
    if (!self->system.name)
        return cw_bench_unknown_system(self->reader, request->system);
    cw_key_range logs = cw_keys_under(CW_KEY(CW_KEY_BENCH_LOG, self->id), 1);
    if (!*request->file) {
        cw_write_delete_range(self->write, logs);
        cw_write_delete(self->write, CW_KEY(CW_KEY_BENCH_SYSTEM, self->id));
        self->outcome->change = COMMWATCH__V1__BENCH_RESPONSE__CHANGE__REMOVED;
        return NULL;
    }
    const char *file = cw_bench_text(&self->system.texts, request->file);
    CW_TRY(cw_scan(self->reader, logs, remove_if_named, &(removal){self, file}));
    return self->outcome->change
               ? NULL
               : cw_error_new(CW_NOT_FOUND, "system '%s' has no log '%s'; 'bench runs' lists them",
                              self->system.name, file);
}

static cw_error *prepare(changing *self, const Commwatch__V1__BenchChange *change)
{
    switch (change->kind_case) {
    case COMMWATCH__V1__BENCH_CHANGE__KIND_IMPORT_REQUEST:
        return import_log(self, change->import_request);
    case COMMWATCH__V1__BENCH_CHANGE__KIND_DESCRIBE_REQUEST:
        return describe(self, change->describe_request);
    case COMMWATCH__V1__BENCH_CHANGE__KIND_DELETE_REQUEST:
        return remove_logs(self, change->delete_request);
    default:
        return cw_error_new(CW_USAGE, "that is no change that this release knows");
    }
}

cw_error *cw_bench_change(cw_store *store, const Commwatch__V1__BenchChange *change,
                          cw_bench_outcome *outcome)
{
    /* Each reads what it changes. They are rare, so one lock serves every system. */
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&one_at_a_time);
    changing self = {cw_reader_live(store), cw_write_new(store), outcome};
    cw_error *error = prepare(&self, change);
    if (!error && outcome->change)
        error = cw_write_commit(self.write, true);
    cw_write_free(self.write);
    cw_reader_free(self.reader);
    pthread_mutex_unlock(&one_at_a_time);
    cw_bench_system_free(&self.system);
    return error;
}

void cw_bench_outcome_warn(cw_bench_outcome *outcome, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = cw_vformat(format, args);
    va_end(args);
    *CW_PUSH(&outcome->warnings, const char *) = cw_bench_text(&outcome->texts, text);
    free(text);
}

void cw_bench_outcome_free(cw_bench_outcome *outcome)
{
    cw_array_free(&outcome->warnings);
    cw_symbols_free(&outcome->texts);
}
