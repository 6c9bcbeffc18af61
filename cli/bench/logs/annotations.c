#include "cli/bench/logs/annotations.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/phrase.h"
#include "cli/bench/logs/environment.h"
#include "cli/bench/logs/line.h"
#include "cli/bench/logs/reader.h"
#include "common/memory.h"

static const char *const plain_facts[] = {
    "round", "mapping", "hardware", "system-software", "build-options", "source-changes", "command",
};

/* Of "size=4096 type=half", the word after `name`, which ends in "=". */
static cw_phrase field_of(const char *text, const char *name)
{
    const char *value = cw_text_after(text, name);
    return cw_phrase_of("%.*s", value ? (int)strcspn(value, " ") : 0, value ? value : "");
}

static void add_group_time(cw_run_draft *draft, const char *text)
{
    const cw_array *rows = &draft->run.rows;
    cw_bench_row *row = rows->count ? CW_AT(rows, cw_bench_row, rows->count - 1) : NULL;
    if (!row || !cw_bench_is(row->dtype, field_of(text, "type=").text))
        return;
    *CW_PUSH(&row->group_times, cw_bench_group_time) =
        (cw_bench_group_time){cw_whole_number(field_of(text, "group=").text),
                              cw_whole_number(field_of(text, "ranks=").text),
                              cw_real_number(field_of(text, "time_us=").text) / 1e6};
    draft->reading->items++;
}

static void add_skip(cw_run_draft *draft, const char *text)
{
    cw_bench_skip skip = {cw_draft_text(draft, field_of(text, "type=").text),
                          cw_whole_number(field_of(text, "size=").text),
                          cw_draft_text(draft, cw_text_after(text, "reason="))};
    if (skip.size_bytes != CW_NULL)
        *CW_PUSH(&draft->run.skips, cw_bench_skip) = skip;
    draft->reading->items++;
}

static void add_version(cw_run_draft *draft, const char *text)
{
    int length = (int)strcspn(text, "=");
    if (text[length])
        cw_draft_set(draft, &draft->run.versions, cw_phrase_of("%.*s", length, text).text,
                     text + length + 1);
}

static void set_hosts(cw_run_draft *draft, const char *list)
{
    draft->run.host_names.count = 0;
    draft->has_given_hosts = false;
    cw_map_clear(&draft->hosts);
    char *copy = cw_strdup(list), *rest = copy;
    for (const char *host; (host = strsep(&rest, ", "));) {
        if (*host)
            cw_draft_add_host(draft, host);
    }
    draft->has_given_hosts = draft->run.host_names.count > 0;
    free(copy);
}

static bool set_number(cw_run_draft *draft, const char *key, const char *value)
{
    cw_bench_run *run = &draft->run;
    int64_t *number = strcmp(key, "warmups") == 0      ? &run->warmups
                      : strcmp(key, "iterations") == 0 ? &run->iterations
                      : strcmp(key, "nodes") == 0      ? &run->hosts
                      : strcmp(key, "ranks") == 0      ? &run->ranks
                                                       : NULL;
    if (number)
        *number = cw_whole_number(value);
    return number != NULL;
}

void cw_annotate(cw_run_draft *draft, const char *key, const char *value)
{
    cw_bench_run *run = &draft->run;
    for (size_t i = 0; i < CW_COUNT(plain_facts); i++) {
        if (strcmp(key, plain_facts[i]) == 0)
            cw_draft_set(draft, &run->facts, key, value);
    }
    if (!*value || set_number(draft, key, value))
        return;
    if (strcmp(key, "suite") == 0)
        run->suite = cw_draft_text(draft, value);
    else if (strcmp(key, "memory") == 0)
        run->memory = strcmp(value, "accelerator") == 0 ? run->memory : CW_BENCH_HOST_MEMORY;
    else if (strcmp(key, "collective") == 0)
        run->collective = run->collective ? run->collective : cw_bench_collective_named(value);
    else if (strcmp(key, "purpose") == 0)
        run->purpose = cw_draft_text(draft, value);
    else if (strcmp(key, "mask") == 0)
        draft->declared_mask = cw_mask_number(value);
    else if (strcmp(key, "aggregation") == 0)
        run->aggregation = cw_bench_aggregation_named(value);
    else if (strcmp(key, "hosts") == 0)
        set_hosts(draft, value);
    else if (strcmp(key, "version") == 0)
        add_version(draft, value);
    else if (strcmp(key, "env") == 0)
        cw_keep_variable(draft->reading, &run->environment, value);
    else if (strcmp(key, "group-time") == 0)
        add_group_time(draft, value);
    else if (strcmp(key, "skipped") == 0)
        add_skip(draft, value);
}
