#include "aggregator/views/counters/quotes.h"

#include <string.h>

#include "aggregator/analysis/counters/entries.h"
#include "aggregator/analysis/counters/names.h"
#include "aggregator/analysis/counters/outliers.h"
#include "aggregator/data/counter_history.h"

enum {
    MOST_PEERS = 64, /* The nearest ranks, which are the likeliest to do the same work. */
    MOST_CULPRITS = 8,
    MOST_QUOTES = 4,
};

#define UNUSUAL 2.0
#define LEAST_BYTES (1024.0 * 1024)
#define LEAST_SECONDS 0.01
#define LEAST_EVENTS 3.0

typedef enum {
    TOTAL,
    MEAN,
    MISSES,
} measure;

typedef struct {
    const cw_statistic *statistic;
    const char *name;
    measure of;
    cw_outlier outlier;
    bool is_telling; /* It is known to mean a lack of memory, or more work. */
} quote;

typedef struct {
    cw_dataset data; /* Nothing of it is loaded. */
    const cw_incident *incident;
    int64_t since_ns, until_ns;
    cw_symbols symbols;
    cw_array peers; /* cw_map: the statistics of each. */
} comparison;

static cw_error *read_rank(comparison *c, int64_t rank, cw_map *statistics)
{
    cw_counter_history history = cw_counter_history_of(&c->data, rank, &c->symbols);
    cw_error *error = cw_counter_history_read(&history, c->since_ns, c->until_ns, statistics);
    cw_counter_history_free(&history);
    return error;
}

static bool is_culprit(const cw_incident *incident, int64_t rank)
{
    CW_EACH (const cw_culprit, culprit, &incident->culprits) {
        if (culprit->rank == rank)
            return true;
    }
    return false;
}

static cw_error *read_peers(comparison *c)
{
    int64_t rank = CW_AT(&c->incident->culprits, cw_culprit, 0)->rank - MOST_PEERS / 2;
    for (int count = 0; count < MOST_PEERS; rank++) {
        CW_TRY(cw_counters_next_rank(&c->data, rank, &rank));
        if (rank == CW_NULL)
            break;
        if (is_culprit(c->incident, rank))
            continue;
        count++;
        cw_map *statistics = CW_PUSH(&c->peers, cw_map);
        *statistics = CW_STATISTIC_MAP;
        CW_TRY(read_rank(c, rank, statistics));
    }
    return NULL;
}

/* A rank that lacks a counter has had no sample of it. */
static cw_share share_of(int64_t rank, const cw_statistic *statistic, measure of)
{
    if (!statistic)
        return (cw_share){rank, of == MEAN ? NAN : 0, of == TOTAL ? 0 : NAN};
    const cw_amount *amount = &statistic->amount;
    if (of == TOTAL)
        return (cw_share){rank, cw_amount_size(amount), statistic->sum_per_s, statistic->span_s};
    double misses = amount->count == CW_NULL ? NAN : (double)amount->count - amount->sum;
    return (cw_share){rank, of == MEAN ? cw_amount_mean(amount) : misses, NAN};
}

static double least_excess_of(const cw_statistic *statistic, double amount)
{
    if (statistic->unit == cw_symbol_of("bytes"))
        return LEAST_BYTES;
    if (statistic->unit == cw_symbol_of("seconds"))
        return LEAST_SECONDS;
    return amount == floor(amount) ? LEAST_EVENTS : 0;
}

static void weigh(const comparison *c, int64_t rank, const cw_statistic *statistic, measure of,
                  cw_array *quotes)
{
    cw_share own = share_of(rank, statistic, of);
    if (!isfinite(own.amount))
        return;
    cw_array shares = {0}, outliers = {0};
    *CW_PUSH(&shares, cw_share) = own;
    CW_EACH (const cw_map, peer, &c->peers) {
        cw_share share = share_of(CW_NULL, cw_map_find(peer, statistic), of);
        if (peer->items.count && isfinite(share.amount))
            *CW_PUSH(&shares, cw_share) = share;
    }
    cw_outlier_test test = {UNUSUAL, least_excess_of(statistic, own.amount), true};
    cw_find_outliers(&shares, &test, &outliers);
    const char *name = cw_symbols_text(&c->symbols, statistic->name);
    CW_EACH (const cw_outlier, outlier, &outliers) {
        if (outlier->rank == rank)
            *CW_PUSH(quotes, quote) =
                (quote){statistic, name, of, *outlier, cw_topic_of(name) > CW_OF_NO_CONCERN};
    }
    cw_array_free(&shares);
    cw_array_free(&outliers);
}

static int by_weight(const void *left, const void *right)
{
    const quote *a = left, *b = right;
    double x = a->outlier.median / a->outlier.amount, y = b->outlier.median / b->outlier.amount;
    const int orders[] = {b->is_telling - a->is_telling, (x > y) - (x < y),
                          strcmp(a->name, b->name), (int)a->of - (int)b->of};
    return cw_first_order(orders, CW_COUNT(orders));
}

static void word_quote(const comparison *c, const quote *q, cw_array *text)
{
    cw_symbol unit = q->statistic->unit;
    const char *what = q->of == MEAN                              ? " on average"
                       : q->of == MISSES                          ? " misses"
                       : q->statistic->style == CW_STYLE_HIT_RATE ? " hits"
                                                                  : "";
    cw_phrase usual = cw_figure_phrase(q->outlier.median, unit, &c->symbols);
    cw_array_append_text(text, q->name);
    cw_array_append_text(text,
                         cw_phrase_of(" %s%s against %s",
                                      cw_figure_phrase(q->outlier.amount, unit, &c->symbols).text,
                                      what, q->outlier.median ? usual.text : "none")
                             .text);
}

static void word_quotes(const comparison *c, int64_t rank, cw_array *quotes, cw_array *text)
{
    cw_array_sort(quotes, sizeof(quote), by_weight);
    const quote *all = quotes->items;
    cw_array_append_text(
        text, cw_phrase_of(" Rank %ld's counters stand out from the median of its peers%s: ",
                           (long)rank, all->statistic->is_growth ? " since the onset" : "")
                  .text);
    for (size_t i = 0; i < quotes->count && i < MOST_QUOTES; i++) {
        cw_array_append_text(text, i ? "; " : "");
        word_quote(c, &all[i], text);
    }
    if (quotes->count > MOST_QUOTES)
        cw_array_append_text(text,
                             cw_phrase_of("; and %zu more", quotes->count - MOST_QUOTES).text);
    cw_array_append_text(text, ".");
}

static cw_error *quote_rank(comparison *c, int64_t rank, cw_array *text)
{
    cw_map statistics = CW_STATISTIC_MAP;
    cw_array quotes = {0};
    cw_error *error = read_rank(c, rank, &statistics);
    if (!error && statistics.items.count && !c->peers.count)
        error = read_peers(c);
    CW_EACH (cw_statistic, statistic, &statistics.items) {
        if (error || statistic->is_scope)
            continue;
        cw_statistic_interpret(statistic, &c->symbols);
        weigh(c, rank, statistic, statistic->style == CW_STYLE_GAUGE ? MEAN : TOTAL, &quotes);
        /* Whether a hit is good depends on the counter. */
        if (statistic->style == CW_STYLE_HIT_RATE)
            weigh(c, rank, statistic, MISSES, &quotes);
    }
    if (quotes.count)
        word_quotes(c, rank, &quotes, text);
    cw_array_free(&quotes);
    cw_map_free(&statistics);
    return error;
}

/* Of a slow host's ranks, the first that has anything speaks for all. */
static cw_error *quote_period(comparison c, cw_array *text)
{
    const cw_array *culprits = &c.incident->culprits;
    cw_error *error = NULL;
    for (size_t i = 0; i < culprits->count && i < MOST_CULPRITS && !text->count && !error; i++)
        error = quote_rank(&c, CW_AT(culprits, cw_culprit, i)->rank, text);
    CW_EACH (cw_map, peer, &c.peers)
        cw_map_free(peer);
    cw_array_free(&c.peers);
    cw_symbols_free(&c.symbols);
    return error;
}

static void append_evidence(cw_incident *incident, const cw_array *more)
{
    const char *evidence = cw_symbols_text(&incident->symbols, incident->facts.evidence);
    cw_array text = {0};
    cw_array_append_text(&text, evidence ? evidence : "");
    cw_array_append(&text, more->items, more->count);
    incident->facts.evidence = cw_symbols_add_bytes(&incident->symbols, text.items, text.count);
    cw_array_free(&text);
}

cw_error *cw_quote_counters(cw_request *request, cw_listed_incident *listed)
{
    cw_incident *incident = &listed->incident;
    const cw_incident_facts *facts = &incident->facts;
    if (!incident->culprits.count || cw_incident_kind_stops(facts->kind))
        return NULL;
    comparison c = {{.reader = request->reader, .attempt = listed->attempt->id},
                    incident,
                    facts->onset_ns,
                    listed->closure == CW_CLOSED_BY_DETECTOR ? facts->closed_ns : CW_NULL};
    cw_array text = {0};
    cw_error *error = quote_period(c, &text);
    /* Counters may lack times, or be sampled too seldom for the incident. */
    c.since_ns = c.until_ns = CW_NULL;
    if (!error && !text.count)
        error = quote_period(c, &text);
    if (!error && text.count)
        append_evidence(incident, &text);
    cw_array_free(&text);
    return error;
}
