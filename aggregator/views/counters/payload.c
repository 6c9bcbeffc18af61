#include "aggregator/views/counters/payload.h"

#include <stdlib.h>

#include "aggregator/analysis/matrix.h"
#include "aggregator/views/values.h"

enum {
    SENT,
    RECEIVED,
};

/* One rank's operations of one type. */
typedef struct {
    int64_t rank;
    cw_symbol type;
    double bytes[2];
    int64_t basis[2]; /* 0 if nothing is known to have moved that way. */
    int64_t calls;
    int64_t own_calls; /* Messages to itself, */
    double own_bytes;
    int64_t posted_bytes; /* and what its receives say that they took. */
    bool has_calls;
    cw_symbol names[2];
} payload;

typedef struct {
    cw_map payloads;
    cw_matrix matrix; /* Holds one total at a time. */
    cw_symbols types;
    cw_symbol receive;
} gatherer;

static payload *payload_of(gatherer *g, int64_t rank, cw_symbol type)
{
    return cw_map_insert(&g->payloads, (int64_t[]){rank, type}, NULL);
}

static void add_bytes(payload *to, int way, double bytes, int basis)
{
    to->bytes[way] += bytes;
    to->basis[way] |= basis;
}

static void add_own(payload *to, double bytes, int64_t calls)
{
    to->own_bytes += bytes;
    to->own_calls = cw_sum(to->own_calls, calls);
}

static void add_cell(gatherer *g, cw_symbol type, const cw_cell *cell)
{
    double bytes = (double)cw_or(cell->known_bytes, 0) + cell->modelled_bytes;
    bool is_message = cw_op_type_of(type) == CW_SEND;
    if (cell->key.src == cell->key.dst) {
        if (is_message) {
            add_own(payload_of(g, cell->key.src, type), bytes, cell->count);
            add_own(payload_of(g, cell->key.src, g->receive), bytes, cell->count);
        }
    } else if (cell->known_bytes != CW_NULL || cell->patterns) {
        add_bytes(payload_of(g, cell->key.src, type), SENT, bytes, cell->basis);
        if (cell->key.dst != CW_NULL)
            add_bytes(payload_of(g, cell->key.dst, is_message ? g->receive : type), RECEIVED, bytes,
                      cell->basis);
    }
}

static void add_calls(gatherer *g, const cw_catalog *catalog, const cw_op_total *total)
{
    const cw_group *group = cw_map_find(&catalog->groups, &total->group);
    if (group && group->size < 2 && !cw_op_type_is_p2p(cw_op_type_of(total->type)))
        return;
    payload *to = payload_of(g, total->rank, total->type);
    to->has_calls = true;
    to->calls = cw_sum(to->calls, total->count);
    if (total->type == g->receive)
        to->posted_bytes = cw_sum(to->posted_bytes, total->bytes);
}

static cw_error *add_band(cw_request *request, cw_summary *summary, void *context)
{
    gatherer *g = context;
    cw_map_sort(&summary->links); /* Sums of reals depend on their order. */
    CW_EACH (const cw_link_total, total, &summary->links.items) {
        cw_symbols_copy(&g->types, &summary->symbols, total->type);
        cw_matrix_add(&g->matrix, total);
        CW_EACH (const cw_cell, cell, &g->matrix.cells.items)
            add_cell(g, total->type, cell);
        cw_matrix_clear(&g->matrix);
    }
    CW_EACH (const cw_op_total, total, &summary->ops.items)
        add_calls(g, &request->data.catalog, total);
    return NULL;
}

static void finish(payload *p, const gatherer *g, cw_symbols *symbols)
{
    /* A rank's receives also know of senders that were not captured. */
    double unseen = (double)p->posted_bytes - p->own_bytes - p->bytes[RECEIVED];
    if (unseen > 0)
        add_bytes(p, RECEIVED, unseen, CW_MEASURED);
    const char *type = cw_symbols_text(&g->types, p->type);
    for (int way = SENT; way <= RECEIVED; way++) {
        if (!p->basis[way])
            continue;
        char *name = cw_format("%s-payload-%s", type ? type : "other", way ? "recv" : "send");
        p->names[way] = cw_symbols_add(symbols, name);
        free(name);
    }
}

cw_error *cw_payloads_gather(cw_request *request, cw_symbols *symbols, cw_payloads *payloads)
{
    *payloads = (cw_payloads){0};
    CW_TRY(cw_dataset_load_routes(&request->data));
    gatherer g = {CW_MAP(payload, 2)};
    g.receive = cw_symbols_add(&g.types, cw_op_type_name(CW_RECV));
    cw_matrix_init(&g.matrix, &request->data.catalog,
                   (cw_matrix_scope){request->filter.rank, .inner = true});
    cw_filter senders = request->filter;
    senders.rank = CW_NULL;
    cw_error *error =
        cw_request_each_band(request, &senders, CW_WANT_OPS | CW_WANT_LINKS, add_band, &g);
    cw_map_sort(&g.payloads);
    CW_EACH (payload, each, &g.payloads.items) {
        finish(each, &g, symbols);
        if (cw_passes(request->filter.type, each->type))
            *CW_PUSH(&payloads->totals, payload) = *each;
    }
    payloads->patternless = g.matrix.patternless;
    cw_matrix_free(&g.matrix);
    cw_map_free(&g.payloads);
    cw_symbols_free(&g.types);
    return error;
}

void cw_payloads_free(cw_payloads *payloads)
{
    cw_array_free(&payloads->totals);
}

static void add_statistic(const payload *p, int way, int64_t active_ns, cw_map *statistics)
{
    cw_amount amount = cw_no_amount;
    amount.count = p->has_calls ? cw_max(0, p->calls - p->own_calls) : CW_NULL;
    amount.sum = p->bytes[way];
    cw_statistic statistic = cw_statistic_of(p->rank, p->names[way], amount);
    statistic.style = CW_STYLE_TOTAL;
    statistic.unit = cw_symbol_of("B");
    statistic.basis = p->basis[way];
    if (active_ns > 0) {
        statistic.span_s = (double)active_ns / 1e9;
        statistic.count_per_s = cw_double(amount.count) / statistic.span_s;
        statistic.sum_per_s = amount.sum / statistic.span_s;
    }
    bool added;
    cw_statistic *place = cw_map_insert(statistics, &statistic, &added);
    if (added)
        *place = statistic;
}

void cw_payloads_take(cw_payloads *payloads, const cw_period *period, cw_map *statistics)
{
    for (; payloads->next < payloads->totals.count; payloads->next++) {
        const payload *p = CW_AT(&payloads->totals, payload, payloads->next);
        if (p->rank > period->rank)
            return;
        for (int way = SENT; way <= RECEIVED; way++) {
            if (p->rank == period->rank && p->basis[way])
                add_statistic(p, way, period->active_ns, statistics);
        }
    }
}
