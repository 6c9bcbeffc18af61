#include "aggregator/data/bench_messages.h"

#include <stdlib.h>

#include "common/memory.h"

typedef Commwatch__V1__BenchFact fact_message;
typedef Commwatch__V1__BenchGroupTime group_message;
typedef Commwatch__V1__BenchLog log_message;
typedef Commwatch__V1__BenchRow row_message;
typedef Commwatch__V1__BenchRun run_message;
typedef Commwatch__V1__BenchSettings settings_message;
typedef Commwatch__V1__BenchSkip skip_message;
typedef Commwatch__V1__BenchTiming timing_message;

enum {
    MOST_FACTS = 1024 /* In one list. Each is looked for among those before it. */
};

/* While a message is built, `held` (void *) collects what must be freed after it. */
static void *hold(cw_array *held, size_t size)
{
    return *CW_PUSH(held, void *) = cw_alloc(size);
}

/* For a repeated field: pointers to `count` messages in their initial state. */
static void *new_messages(cw_array *held, const ProtobufCMessageDescriptor *kind, size_t count)
{
    void **list = hold(held, count * sizeof *list);
    char *messages = hold(held, count * kind->sizeof_message);
    for (size_t i = 0; i < count; i++) {
        list[i] = messages + i * kind->sizeof_message;
        protobuf_c_message_init(kind, list[i]);
    }
    return list;
}

static void *new_message(cw_array *held, const ProtobufCMessageDescriptor *kind)
{
    return *(void **)new_messages(held, kind, 1);
}

static void pack(const ProtobufCMessage *message, cw_array *held, cw_array *bytes)
{
    protobuf_c_message_pack(message,
                            cw_array_grow(bytes, 1, protobuf_c_message_get_packed_size(message)));
    CW_EACH (void *, each, held)
        free(*each);
    cw_array_free(held);
}

static char *put_text(const char *text)
{
    return (char *)(text ? text : "");
}

static uint32_t put_count(int64_t count)
{
    return count > 0 && count <= UINT32_MAX ? (uint32_t)count : 0;
}

static uint64_t plus_one(int64_t number)
{
    return number < 0 ? 0 : (uint64_t)number + 1;
}

static fact_message **put_facts(cw_array *held, const cw_array *facts, size_t *count)
{
    fact_message **list = new_messages(held, &commwatch__v1__bench_fact__descriptor, facts->count);
    *count = 0;
    CW_EACH (const cw_bench_fact, fact, facts) {
        list[*count]->name = put_text(fact->name);
        list[(*count)++]->value = put_text(fact->value);
    }
    return list;
}

static settings_message *put_settings(cw_array *held, cw_bench_statement settings)
{
    settings_message *made = new_message(held, &commwatch__v1__bench_settings__descriptor);
    made->collective = put_text(settings.collective);
    made->aggregation = (Commwatch__V1__BenchSettings__Aggregation)settings.aggregation;
    made->ranks = put_count(settings.ranks);
    made->hosts = put_count(settings.hosts);
    made->mask_plus_one = plus_one(settings.mask);
    made->iterations = put_count(settings.iterations);
    made->warmups_plus_one = plus_one(settings.warmups);
    return made;
}

static timing_message *put_timing(cw_array *held, const cw_bench_timing *timing)
{
    if (isnan(timing->latency_s) && isnan(timing->busbw_gb_s) && isnan(timing->wrong))
        return NULL;
    timing_message *made = new_message(held, &commwatch__v1__bench_timing__descriptor);
    made->latency_s = timing->latency_s;
    made->busbw_gb_s = timing->busbw_gb_s;
    made->wrong = timing->wrong;
    made->slowest_iteration_s = timing->slowest_iteration_s;
    return made;
}

static void put_row(cw_array *held, const cw_bench_row *row, row_message *made)
{
    made->dtype = put_text(row->dtype);
    made->redop = put_text(row->redop);
    made->size_bytes = (uint64_t)row->size_bytes;
    made->count_plus_one = plus_one(row->count);
    made->root_plus_one = plus_one(row->root);
    made->in_place = put_timing(held, &row->in_place);
    made->out_of_place = put_timing(held, &row->out_of_place);
    made->group_times =
        new_messages(held, &commwatch__v1__bench_group_time__descriptor, row->group_times.count);
    CW_EACH (const cw_bench_group_time, time, &row->group_times) {
        group_message *group = made->group_times[made->n_group_times++];
        group->group = put_count(time->group);
        group->ranks = put_count(time->ranks);
        group->latency_s = time->latency_s;
    }
}

static void put_run(cw_array *held, const cw_bench_run *run, run_message *made)
{
    made->suite = put_text(run->suite);
    made->settings = put_settings(held, (cw_bench_statement){run->collective, run->aggregation,
                                                             run->ranks, run->hosts, run->mask,
                                                             run->iterations, run->warmups});
    made->status = (Commwatch__V1__BenchRun__Status)run->status;
    made->failure = put_text(run->failure);
    made->purpose = put_text(run->purpose);
    made->is_host_memory = run->memory == CW_BENCH_HOST_MEMORY;
    made->groups = put_count(run->groups);
    made->group_ranks = put_count(run->group_ranks);
    made->validates_plus_one = (uint32_t)plus_one(run->validates);
    made->host_names = run->host_names.items;
    made->n_host_names = run->host_names.count;
    made->facts = put_facts(held, &run->facts, &made->n_facts);
    made->versions = put_facts(held, &run->versions, &made->n_versions);
    made->environment = put_facts(held, &run->environment, &made->n_environment);
    made->rows = new_messages(held, &commwatch__v1__bench_row__descriptor, run->rows.count);
    CW_EACH (const cw_bench_row, row, &run->rows)
        put_row(held, row, made->rows[made->n_rows++]);
    made->skips = new_messages(held, &commwatch__v1__bench_skip__descriptor, run->skips.count);
    CW_EACH (const cw_bench_skip, skip, &run->skips) {
        skip_message *skipped = made->skips[made->n_skips++];
        skipped->dtype = put_text(skip->dtype);
        skipped->size_bytes = (uint64_t)skip->size_bytes;
        skipped->reason = put_text(skip->reason);
    }
}

void cw_bench_log_encode(const cw_bench_log *log, cw_array *bytes)
{
    cw_array held = {0};
    log_message made = COMMWATCH__V1__BENCH_LOG__INIT;
    made.file = put_text(log->file);
    made.digest = log->digest;
    made.stated = put_settings(&held, log->stated);
    made.runs = new_messages(&held, &commwatch__v1__bench_run__descriptor, log->runs.count);
    CW_EACH (const cw_bench_run, run, &log->runs)
        put_run(&held, run, made.runs[made.n_runs++]);
    pack(&made.base, &held, bytes);
}

void cw_bench_system_encode(const cw_bench_system *system, cw_array *bytes)
{
    cw_array held = {0};
    Commwatch__V1__BenchSystem made = COMMWATCH__V1__BENCH_SYSTEM__INIT;
    made.name = put_text(system->name);
    made.facts = put_facts(&held, &system->facts, &made.n_facts);
    pack(&made.base, &held, bytes);
}

static const char *take_text(cw_symbols *texts, const char *text)
{
    return *text ? cw_bench_text(texts, text) : NULL;
}

static int64_t take_count(uint32_t count)
{
    return count ? (int64_t)count : CW_NULL;
}

static int64_t minus_one(uint64_t number)
{
    return number && number - 1 <= INT64_MAX ? (int64_t)(number - 1) : CW_NULL;
}

static int64_t take_size(uint64_t size)
{
    return size <= INT64_MAX ? (int64_t)size : 0;
}

static double take_measure(double value)
{
    return isfinite(value) && value >= 0 ? value : NAN;
}

void cw_bench_take_facts(fact_message *const *messages, size_t count, cw_symbols *texts,
                         cw_array *facts)
{
    for (size_t i = 0; i < count && i < MOST_FACTS; i++) {
        if (*messages[i]->name)
            cw_bench_set_fact(facts, take_text(texts, messages[i]->name),
                              take_text(texts, messages[i]->value));
    }
}

static cw_bench_statement take_settings(const settings_message *given, cw_symbols *texts)
{
    if (!given)
        return CW_BENCH_NOTHING_STATED;
    unsigned aggregation = (unsigned)given->aggregation;
    return (cw_bench_statement){
        .collective = take_text(texts, given->collective),
        .aggregation = aggregation <= CW_BENCH_MAX ? aggregation : CW_BENCH_AGGREGATION_UNKNOWN,
        .ranks = take_count(given->ranks),
        .hosts = take_count(given->hosts),
        .mask = minus_one(given->mask_plus_one),
        .iterations = take_count(given->iterations),
        .warmups = minus_one(given->warmups_plus_one),
    };
}

static cw_bench_timing take_timing(const timing_message *given)
{
    if (!given)
        return CW_BENCH_UNTIMED;
    return (cw_bench_timing){take_measure(given->latency_s), take_measure(given->busbw_gb_s),
                             take_measure(given->wrong), take_measure(given->slowest_iteration_s)};
}

static cw_bench_row take_row(const row_message *given, cw_symbols *texts)
{
    cw_bench_row row = {.dtype = take_text(texts, given->dtype),
                        .redop = take_text(texts, given->redop),
                        .size_bytes = take_size(given->size_bytes),
                        .count = minus_one(given->count_plus_one),
                        .root = minus_one(given->root_plus_one),
                        .in_place = take_timing(given->in_place),
                        .out_of_place = take_timing(given->out_of_place)};
    for (size_t i = 0; i < given->n_group_times; i++) {
        const group_message *group = given->group_times[i];
        *CW_PUSH(&row.group_times, cw_bench_group_time) = (cw_bench_group_time){
            group->group, take_count(group->ranks), take_measure(group->latency_s)};
    }
    return row;
}

static cw_bench_run take_run(const run_message *given, cw_symbols *texts)
{
    cw_bench_statement settings = take_settings(given->settings, texts);
    unsigned status = (unsigned)given->status;
    cw_bench_run run = {
        .suite = take_text(texts, given->suite),
        .collective = settings.collective,
        .purpose = take_text(texts, given->purpose),
        .status = status <= CW_BENCH_AVG_ONLY ? status : CW_BENCH_INCOMPLETE,
        .failure = take_text(texts, given->failure),
        .aggregation = settings.aggregation,
        .memory = given->is_host_memory ? CW_BENCH_HOST_MEMORY : CW_BENCH_ACCELERATOR,
        .ranks = settings.ranks,
        .hosts = settings.hosts,
        .groups = take_count(given->groups),
        .group_ranks = take_count(given->group_ranks),
        .mask = settings.mask,
        .iterations = settings.iterations,
        .warmups = settings.warmups,
        .validates = minus_one(given->validates_plus_one),
    };
    for (size_t i = 0; i < given->n_host_names; i++)
        *CW_PUSH(&run.host_names, const char *) = cw_bench_text(texts, given->host_names[i]);
    cw_bench_take_facts(given->facts, given->n_facts, texts, &run.facts);
    cw_bench_take_facts(given->versions, given->n_versions, texts, &run.versions);
    cw_bench_take_facts(given->environment, given->n_environment, texts, &run.environment);
    for (size_t i = 0; i < given->n_rows; i++)
        *CW_PUSH(&run.rows, cw_bench_row) = take_row(given->rows[i], texts);
    for (size_t i = 0; i < given->n_skips; i++) {
        const skip_message *skip = given->skips[i];
        *CW_PUSH(&run.skips, cw_bench_skip) =
            (cw_bench_skip){take_text(texts, skip->dtype), take_size(skip->size_bytes),
                            take_text(texts, skip->reason)};
    }
    return run;
}

cw_bench_log cw_bench_log_of(const log_message *message, cw_symbols *texts)
{
    cw_bench_log log = {cw_bench_text(texts, message->file), message->digest,
                        take_settings(message->stated, texts)};
    for (size_t i = 0; i < message->n_runs; i++)
        *CW_PUSH(&log.runs, cw_bench_run) = take_run(message->runs[i], texts);
    return log;
}

cw_error *cw_bench_log_decode(const void *data, size_t size, cw_symbols *texts, cw_bench_log *log)
{
    log_message *message = commwatch__v1__bench_log__unpack(NULL, size, data);
    if (!message)
        return cw_error_new(CW_CORRUPT, "a stored benchmark log does not decode");
    *log = cw_bench_log_of(message, texts);
    commwatch__v1__bench_log__free_unpacked(message, NULL);
    return NULL;
}

cw_error *cw_bench_system_decode(const void *data, size_t size, cw_bench_system *system)
{
    Commwatch__V1__BenchSystem *message = commwatch__v1__bench_system__unpack(NULL, size, data);
    if (!message)
        return cw_error_new(CW_CORRUPT, "a stored system does not decode");
    system->name = cw_bench_text(&system->texts, message->name);
    cw_bench_take_facts(message->facts, message->n_facts, &system->texts, &system->facts);
    commwatch__v1__bench_system__free_unpacked(message, NULL);
    return NULL;
}
