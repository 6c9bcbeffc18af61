#include "aggregator/data/bench_systems.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/bench/cells.h"
#include "aggregator/data/bench_messages.h"
#include "common/suggest.h"

typedef struct {
    cw_symbols *texts;
    cw_array *names;
} listing;

static cw_error *take_system(void *system, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    return cw_bench_system_decode(value, size, system);
}

static cw_error *take_log(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    cw_bench_system *system = context;
    cw_bench_log log;
    CW_TRY(cw_bench_log_decode(value, size, &system->texts, &log));
    cw_bench_log_settle(&log, &system->texts, NULL);
    CW_EACH (const cw_bench_run, run, &log.runs)
        *CW_PUSH(&system->runs, cw_bench_run) = *run;
    cw_array_free(&log.runs);
    return NULL;
}

static int by_file(const void *left, const void *right)
{
    const cw_bench_run *a = left, *b = right;
    int order = strverscmp(a->file, b->file);
    return order ? order : cw_compare(a->number, b->number);
}

cw_error *cw_bench_system_load(cw_reader *reader, const char *name, cw_bench_system *system)
{
    CW_TRY(cw_bench_system_load_facts(reader, name, system));
    if (!system->name)
        return cw_bench_unknown_system(reader, name);
    CW_TRY(cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_BENCH_LOG, cw_symbol_of(name)), 1), take_log,
                   system));
    cw_array_sort(&system->runs, sizeof(cw_bench_run), by_file);
    return NULL;
}

cw_error *cw_bench_system_load_facts(cw_reader *reader, const char *name, cw_bench_system *system)
{
    *system = (cw_bench_system){0};
    return cw_read(reader, CW_KEY(CW_KEY_BENCH_SYSTEM, cw_symbol_of(name)), take_system, system);
}

cw_error *cw_bench_unknown_system(cw_reader *reader, const char *name)
{
    cw_symbols texts = {0};
    cw_array names = {0};
    cw_error *error = cw_bench_system_names(reader, &texts, &names);
    if (!error) {
        char *hint = cw_suggest(name, names.items, names.count);
        error = cw_error_new(CW_NOT_FOUND, "unknown system '%s'; %s", name, hint);
        free(hint);
    }
    cw_array_free(&names);
    cw_symbols_free(&texts);
    return error;
}

static cw_error *take_name(void *context, const cw_key *key, const void *value, size_t size)
{
    const listing *self = context;
    cw_bench_system system = {0};
    CW_TRY(take_system(&system, key, value, size));
    *CW_PUSH(self->names, const char *) = cw_bench_text(self->texts, system.name);
    cw_bench_system_free(&system);
    return NULL;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

cw_error *cw_bench_system_names(cw_reader *reader, cw_symbols *texts, cw_array *names)
{
    CW_TRY(cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_BENCH_SYSTEM, 0), 0), take_name,
                   &(listing){texts, names}));
    cw_array_sort(names, sizeof(const char *), by_name);
    return NULL;
}

/* Of the name without its domain. An address has none. */
static cw_symbol host_symbol(const char *host)
{
    bool is_address = !host[strspn(host, "0123456789.")];
    int length = (int)strcspn(host, is_address ? "" : ".");
    return cw_symbol_of(cw_phrase_of("%.*s", length, host).text);
}

/* Twice the number of `wanted` (cw_symbol) that it ran on, and one more for accelerators. */
static size_t score_of(const cw_bench_system *system, const cw_map *wanted)
{
    cw_map shared = CW_MAP(cw_symbol, 1);
    CW_EACH (const cw_bench_run, run, &system->runs) {
        CW_EACH (const char *, host, &run->host_names) {
            cw_symbol symbol = host_symbol(*host);
            if (cw_map_find(wanted, &symbol))
                cw_map_insert(&shared, &symbol, NULL);
        }
    }
    size_t twice = 2 * shared.items.count;
    cw_map_free(&shared);
    return twice > wanted->items.count
               ? twice + (cw_bench_memory_of(system) == CW_BENCH_ACCELERATOR)
               : 0;
}

cw_error *cw_bench_system_of_hosts(cw_reader *reader, const cw_array *hosts,
                                   cw_bench_system *system)
{
    *system = (cw_bench_system){0};
    cw_map wanted = CW_MAP(cw_symbol, 1);
    CW_EACH (const char *, host, hosts)
        cw_map_insert(&wanted, &(cw_symbol){host_symbol(*host)}, NULL);
    cw_symbols texts = {0};
    cw_array names = {0};
    cw_error *error = cw_bench_system_names(reader, &texts, &names);
    size_t best = 0;
    for (size_t i = 0; i < names.count && !error; i++) {
        cw_bench_system other;
        error = cw_bench_system_load(reader, *CW_AT(&names, const char *, i), &other);
        size_t score = error ? 0 : score_of(&other, &wanted);
        cw_bench_system_free(score > best ? system : &other);
        if (score > best) {
            *system = other;
            best = score;
        }
    }
    cw_array_free(&names);
    cw_symbols_free(&texts);
    cw_map_free(&wanted);
    return error;
}
