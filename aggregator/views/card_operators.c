#include "aggregator/views/card_operators.h"

#include "aggregator/analysis/grid.h"
#include "aggregator/data/select.h"
#include "aggregator/views/filters.h"

/* Up to this many operations are read in a fraction of a second. */
enum {
    MOST_PAIRED_OPS = 500000
};

typedef struct {
    int64_t rank;
    cw_symbol group;
    int64_t seq;
    cw_symbol type;
    int64_t epoch;
    int64_t elapsed_ns, step;
    cw_symbol name;
} timed_op;

/* A rank in a group whose operations are needed. */
typedef struct {
    int64_t rank;
    cw_symbol group;
    bool counts_all;
    cw_array cards; /* Indexes (size_t) of those for which it is the fastest card. */
} party;

typedef struct {
    cw_map parties, ops;
    cw_symbols *symbols;
} pairing;

static cw_error *keep_op(void *context, const cw_resolved_op *resolved)
{
    pairing *p = context;
    const cw_op *op = resolved->op;
    const party *owner = cw_map_find(&p->parties, (int64_t[]){op->rank, op->group});
    if (!owner || !resolved->match ||
        !(owner->counts_all || cw_match_is_comparable(resolved->match, resolved->group)))
        return NULL;
    timed_op timed = {op->rank, op->group, op->seq, op->type, op->epoch, op->end_ns - op->start_ns,
                      op->step, op->name};
    *(timed_op *)cw_map_insert(&p->ops, &timed, NULL) = timed;
    cw_symbols_copy(p->symbols, resolved->symbols, op->name);
    return NULL;
}

static cw_error *read_ops(cw_request *request, const cw_filter *filter, pairing *p)
{
    cw_map_sort(&p->parties);
    const party *parties = p->parties.items.items;
    for (size_t i = 0; i < p->parties.items.count;) {
        int64_t band = cw_band_of(parties[i].rank);
        uint32_t ranks = 0;
        for (; i < p->parties.items.count && cw_band_of(parties[i].rank) == band; i++)
            ranks |= UINT32_C(1) << parties[i].rank % CW_BAND_RANKS;
        CW_TRY(cw_select_band_ops(&request->data, band, ranks, filter,
                                  &(cw_op_visitor){keep_op, NULL, p}));
    }
    return NULL;
}

static void pair_op(const pairing *p, const timed_op *fastest, const cw_slow_card *card,
                    cw_card_operators *operators)
{
    timed_op wanted = *fastest;
    wanted.rank = card->rank;
    const timed_op *own = cw_map_find(&p->ops, &wanted);
    if (own && own->elapsed_ns < fastest->elapsed_ns)
        cw_leads_offer(operators->leads, &(cw_lead){fastest->rank, card->group, 0,
                                                    fastest->elapsed_ns - own->elapsed_ns,
                                                    fastest->elapsed_ns, card->rank, fastest->seq,
                                                    fastest->step, fastest->type, fastest->name});
}

static cw_error *pair_from_raw(cw_request *request, const cw_filter *filter, cw_summary *summary,
                               const cw_array *cards, cw_card_operators *operators)
{
    pairing p = {CW_MAP(party, 2), CW_MAP(timed_op, 5), &summary->symbols};
    for (size_t i = 0; i < cards->count; i++) {
        const cw_slow_card *card = CW_AT(cards, cw_slow_card, i);
        party *late = cw_map_insert(&p.parties, (int64_t[]){card->rank, card->group}, NULL);
        late->counts_all = card->counts_all;
        party *fastest =
            cw_map_insert(&p.parties, (int64_t[]){card->fastest_rank, card->group}, NULL);
        fastest->counts_all = card->counts_all;
        *CW_PUSH(&fastest->cards, size_t) = i;
    }
    cw_error *error = read_ops(request, filter, &p);
    CW_EACH (const timed_op, op, &p.ops.items) {
        const party *owner = cw_map_find(&p.parties, op);
        CW_EACH (const size_t, index, &owner->cards)
            pair_op(&p, op, CW_AT(cards, cw_slow_card, *index), &operators[*index]);
    }
    CW_EACH (party, each, &p.parties.items)
        cw_array_free(&each->cards);
    cw_map_free(&p.parties);
    cw_map_free(&p.ops);
    return error;
}

/* The fastest card's lead over any card is at most its lead over the last to arrive. So if this
 * card came last in all of the longest leads, they are exactly its largest differences. */
static bool take_leads(const cw_summary *summary, const cw_filter *filter, const cw_slow_card *card,
                       cw_card_operators *operators)
{
    bool exact = true;
    for (int64_t place = 0; place < CW_KEPT_LEADS; place++) {
        const cw_lead *lead =
            cw_map_find(&summary->leads, (int64_t[]){card->fastest_rank, card->group, place});
        if (lead && lead->last_rank == card->rank && cw_passes(filter->type, lead->type) &&
            cw_passes(filter->name, lead->name) && cw_passes(filter->seq, lead->seq))
            cw_leads_offer(operators->leads, lead);
        else if (lead)
            exact = false;
    }
    return exact;
}

static cw_error *pair_from_leads(cw_request *request, const cw_filter *filter, cw_symbols *symbols,
                                 const cw_array *cards, cw_card_operators *operators, bool *partial)
{
    cw_filter all_calls = cw_period_of(filter);
    all_calls.group = filter->group;
    cw_summary leads;
    cw_summary_init(&leads, CW_WANT_LEADS);
    cw_error *error = cw_select(&request->data, &all_calls, &leads);
    for (size_t i = 0; i < cards->count; i++)
        *partial |= !take_leads(&leads, filter, CW_AT(cards, cw_slow_card, i), &operators[i]);
    cw_symbols_copy_all(symbols, &leads.symbols);
    cw_summary_free(&leads);
    return error;
}

cw_error *cw_find_card_operators(cw_request *request, const cw_filter *filter, cw_summary *summary,
                                 const cw_array *cards, cw_card_operators *operators, bool *partial)
{
    int64_t op_count = 0;
    CW_EACH (const cw_op_total, total, &summary->ops.items)
        op_count = cw_sum(op_count, total->count);
    *partial = false;
    for (size_t i = 0; i < cards->count; i++) {
        for (int place = 0; place < CW_KEPT_LEADS; place++)
            operators[i].leads[place].lead_ns = CW_NULL;
    }
    return op_count > MOST_PAIRED_OPS
               ? pair_from_leads(request, filter, &summary->symbols, cards, operators, partial)
               : pair_from_raw(request, filter, summary, cards, operators);
}
