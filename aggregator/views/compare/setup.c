#include "aggregator/views/compare/setup.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/phrase.h"
#include "aggregator/data/select.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/raw_scan.h"

enum {
    SAMPLED_OPS = 5000
};

typedef struct {
    cw_setup *setup;
    cw_map seen; /* The symbols of each name and value. */
    int64_t sampled;
    bool stopped;
} collector;

int cw_compare_facts(const void *left, const void *right)
{
    const cw_fact *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strverscmp(a->value, b->value);
}

static void add_fact(collector *c, int kind, const char *name, const char *value)
{
    bool is_new = false;
    if (value)
        cw_map_insert(&c->seen, (cw_symbol[]){cw_symbol_of(name), cw_symbol_of(value)}, &is_new);
    if (!is_new)
        return;
    *CW_PUSH(&c->setup->facts, cw_fact) = (cw_fact){cw_strdup(name), cw_strdup(value), kind};
    c->setup->known |= kind;
}

static void add_lines(collector *c, int kind, const char *prefix, const char *lines)
{
    char *copy = cw_strdup(lines ? lines : ""), *rest = copy;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, "=");
        if (*name)
            add_fact(c, kind, cw_phrase_of("%s %s", prefix, name).text, line ? line : "");
    }
    free(copy);
}

static void add_process(collector *c, const cw_request *request, int64_t rank)
{
    cw_process p = cw_catalog_process(&request->data.catalog, rank);
    add_fact(c, CW_HOST_FACTS, "hosts", cw_request_text(request, p.host).text);
    add_fact(c, CW_OTHER_FACTS, "collector", cw_request_text(request, p.collector).text);
    if (p.world_size != CW_NULL)
        add_fact(c, CW_OTHER_FACTS, "world size", cw_phrase_of("%ld", (long)p.world_size).text);
    add_lines(c, CW_VERSION_FACTS, "version", cw_request_text(request, p.versions).text);
    add_lines(c, CW_SETTING_FACTS, "setting", cw_request_text(request, p.settings).text);
}

static cw_error *add_algorithm(void *context, const cw_resolved_op *resolved)
{
    collector *c = context;
    const cw_op *op = resolved->op;
    const char *type = cw_symbols_text(resolved->symbols, op->type);
    if (op->algorithm != CW_NULL)
        add_fact(c, CW_ALGORITHM_FACTS, cw_phrase_of("algorithm of %s", type).text,
                 cw_symbols_text(resolved->symbols, op->algorithm));
    return ++c->sampled < SAMPLED_OPS ? NULL : cw_stop_scan(&c->stopped);
}

cw_error *cw_setup_of(cw_run *run, cw_setup *setup)
{
    cw_request *request = &run->side->request;
    collector c = {setup, CW_MAP(cw_symbol[2], 2)};
    cw_filter sample = cw_period_of(&run->filter);
    CW_EACH (const cw_rank, rank, &request->data.catalog.ranks.items) {
        if (!cw_passes(run->filter.rank, rank->rank))
            continue;
        add_process(&c, request, rank->rank);
        if (rank->op_origin != CW_NULL)
            sample.rank = cw_min(sample.rank, rank->rank);
    }
    cw_error *error = NULL;
    if (sample.rank != CW_NULL)
        error = cw_select_band_ops(&request->data, cw_band_of(sample.rank), CW_ALL_RANKS, &sample,
                                   &(cw_op_visitor){add_algorithm, NULL, &c});
    cw_map_free(&c.seen);
    cw_array_sort(&setup->facts, sizeof(cw_fact), cw_compare_facts);
    return cw_scan_result(error, &c.stopped);
}

void cw_setup_free(cw_setup *setup)
{
    CW_EACH (cw_fact, fact, &setup->facts) {
        free(fact->name);
        free(fact->value);
    }
    cw_array_free(&setup->facts);
}
