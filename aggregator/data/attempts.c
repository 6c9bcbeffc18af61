#include "aggregator/data/attempts.h"

#include <stdlib.h>
#include <string.h>

#include "common/suggest.h"
#include "proto/block.h"

/* clang-format off */
CW_SCHEMA(cw_attempt_schema, cw_attempt, "attempt", 36, 1,
          {"id", 1}, {"job", 2, CW_FIELD_SYMBOL}, {"token", 3, CW_FIELD_SYMBOL}, {"started_ns", 4},
          {"is_live", 5}, {"world_size", 6}, {"key", 7}, {"kind", 8});
/* clang-format on */

static cw_error *add_stored(void *context, const cw_key *key, const void *value, size_t size)
{
    cw_attempts *attempts = context;
    cw_block_table table = {&cw_attempt_schema, &attempts->list};
    size_t place = attempts->list.count;
    CW_TRY(cw_block_decode(value, size, CW_TRUSTED, &table, 1, &attempts->symbols));
    /* A reader of several stores has numbers of its own. */
    if (place < attempts->list.count)
        CW_AT(&attempts->list, cw_attempt, place)->id = key->part[1];
    return NULL;
}

static int by_job_and_age(const void *left, const void *right, void *symbols)
{
    const cw_attempt *a = left, *b = right;
    if (a->job != b->job)
        return strverscmp(cw_symbols_text(symbols, a->job), cw_symbols_text(symbols, b->job));
    if (a->started_ns != b->started_ns)
        return cw_compare(a->started_ns, b->started_ns);
    int order = strverscmp(cw_symbols_text(symbols, a->token), cw_symbols_text(symbols, b->token));
    return order ? order : cw_compare(a->id, b->id);
}

cw_error *cw_attempts_load(cw_reader *reader, cw_symbol job, cw_attempts *attempts)
{
    CW_TRY(cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_ATTEMPT, job), job != CW_NULL), add_stored,
                   attempts));
    if (attempts->list.count)
        qsort_r(attempts->list.items, attempts->list.count, sizeof(cw_attempt), by_job_and_age,
                &attempts->symbols);
    return NULL;
}

cw_error *cw_attempts_unknown_job(cw_reader *reader, const char *job)
{
    cw_attempts all = {0};
    cw_array names = {0};
    cw_error *error = cw_attempts_load(reader, CW_NULL, &all);
    CW_EACH (const cw_attempt, attempt, &all.list) {
        if (attempt == all.list.items || attempt[-1].job != attempt->job)
            *CW_PUSH(&names, const char *) = cw_symbols_text(&all.symbols, attempt->job);
    }
    char *hint = cw_suggest(job, names.items, names.count);
    if (!error)
        error = cw_error_new(CW_NOT_FOUND, "unknown job '%s'; %s", job, hint);
    free(hint);
    cw_array_free(&names);
    cw_attempts_free(&all);
    return error;
}

void cw_attempts_put(const cw_attempts *attempts, const cw_attempt *attempt, cw_write *write)
{
    cw_array row = {(void *)attempt, 1, 1}, block = {0};
    cw_block_encode(&(cw_block_table){&cw_attempt_schema, &row}, 1, &attempts->symbols, &block);
    cw_write_put(write, CW_KEY(CW_KEY_ATTEMPT, attempt->job, attempt->id), &block);
    cw_array_free(&block);
}

void cw_attempts_remove(cw_attempts *attempts, cw_attempt *attempt)
{
    const cw_attempt *last = CW_AT(&attempts->list, cw_attempt, --attempts->list.count);
    memmove(attempt, attempt + 1, (size_t)(last - attempt) * sizeof *attempt);
    if (++attempts->removed <= attempts->list.count)
        return;
    cw_symbols used = {0};
    CW_EACH (const cw_attempt, each, &attempts->list) {
        cw_symbols_copy(&used, &attempts->symbols, each->job);
        cw_symbols_copy(&used, &attempts->symbols, each->token);
    }
    cw_symbols_free(&attempts->symbols);
    attempts->symbols = used;
    attempts->removed = 0;
}

void cw_attempts_free(cw_attempts *attempts)
{
    cw_array_free(&attempts->list);
    cw_symbols_free(&attempts->symbols);
}
