#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/phrase.h"
#include "aggregator/data/select.h"
#include "aggregator/views/card_operators.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/incidents/pointers.h"
#include "aggregator/views/op_name.h"
#include "aggregator/views/values.h"

static const cw_column columns[] = {
    {"group", CW_VALUE_TEXT, "", "the communicator"},
    {"rank", CW_VALUE_INT, "", "a card that arrives late in it"},
    {"host", CW_VALUE_TEXT, "", "its node"},
    {"device", CW_VALUE_INT, "", "its device's index there"},
    {"elapsed_ms", CW_VALUE_REAL, "ms", "its time in the group's operations; the late spend least"},
    {"difference_ms", CW_VALUE_REAL, "ms", "how much longer the fastest card spent in them"},
    {"fastest_rank", CW_VALUE_INT, "", "the card that arrives first and waits most"},
    {"own_excess_ms", CW_VALUE_REAL, "ms",
     "how much longer than its peers it is busy; near 0 if it is itself a victim"},
    {"came_last", CW_VALUE_INT, "", "operations in which it spent the least time of all members"},
    {"compared_ops", CW_VALUE_INT, "", "out of these, which every reporting member has completed"},
    {"operators", CW_VALUE_LIST, "",
     "its largest differences: name, difference_ms, current_ms, fastest_ms, seq, step"},
};

static cw_error *write_card(cw_request *request, const cw_slow_card *card,
                            const cw_card_operators *operators, const cw_symbols *symbols)
{
    enum {
        FIELDS = 6
    };
    cw_value fields[CW_KEPT_LEADS][FIELDS], objects[CW_KEPT_LEADS];
    char *names[CW_KEPT_LEADS];
    size_t count = 0;
    for (; count < CW_KEPT_LEADS && operators->leads[count].lead_ns != CW_NULL; count++) {
        const cw_lead *lead = &operators->leads[count];
        cw_value *field = fields[count];
        names[count] = cw_op_name(symbols, lead->name, lead->type, lead->seq);
        field[0] = cw_keyed("name", cw_text(names[count]));
        field[1] = cw_keyed("difference_ms", cw_ms(lead->lead_ns));
        field[2] = cw_keyed("current_ms", cw_ms(lead->elapsed_ns - lead->lead_ns));
        field[3] = cw_keyed("fastest_ms", cw_ms(lead->elapsed_ns));
        field[4] = cw_keyed("seq", cw_int(lead->seq));
        field[5] = cw_keyed("step", cw_int(lead->step));
        objects[count] = cw_object(field, FIELDS);
    }
    cw_process process = cw_catalog_process(&request->data.catalog, card->rank);
    cw_error *error = CW_ROW(
        request, columns, cw_request_text(request, card->group), cw_int(card->rank),
        cw_request_text(request, process.host), cw_int(process.device), cw_ms(card->elapsed_ns),
        cw_ms(card->difference_ns), cw_int(card->fastest_rank), cw_ms(card->own_excess_ns),
        cw_int(card->came_last), cw_int(card->compared_ops), cw_list(objects, count));
    while (count)
        free(names[--count]);
    return error;
}

static int by_text(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* "groups a, b, c and 4 more" */
static cw_phrase groups_phrase(const cw_request *request, const cw_array *groups)
{
    enum {
        MOST_NAMED = 3
    };
    cw_array ids = {0};
    CW_EACH (const cw_symbol, group, groups)
        *CW_PUSH(&ids, const char *) = cw_request_text(request, *group).text;
    cw_array_sort(&ids, sizeof(const char *), by_text);
    cw_phrase phrase = cw_phrase_of("group%s", ids.count > 1 ? "s" : "");
    for (size_t i = 0; i < ids.count && i < MOST_NAMED; i++)
        phrase = cw_phrase_of("%s%s %s", phrase.text, i ? "," : "", *CW_AT(&ids, const char *, i));
    if (ids.count > MOST_NAMED)
        phrase = cw_phrase_of("%s and %zu more", phrase.text, ids.count - MOST_NAMED);
    cw_array_free(&ids);
    return phrase;
}

static cw_error *note_exemptions(cw_request *request, const cw_slow_cards *found)
{
    static const char *const reasons[CW_EXEMPTIONS] = {
        [CW_HAS_ONE_RANK] = "it needs the same operations from at least two ranks",
        [CW_HAS_ALLTOALLV] =
            "in an alltoallv each rank moves another amount, so a short time is no "
            "sign of coming late; --op compares another type alone",
        [CW_HAS_MESSAGES] = "point-to-point (P2P) sends and receives do not end together on all "
                            "members; --op all_reduce compares one type alone",
        [CW_IS_PIPELINE] = "the stages of a pipeline do different work, and their point-to-point "
                           "(P2P) messages do not end together",
    };
    for (int exemption = CW_EXEMPTIONS - 1; exemption > CW_APPLIES; exemption--) {
        if (found->exempt[exemption].count)
            CW_TRY(cw_request_note(request, "the rule does not apply to %s: %s",
                                   groups_phrase(request, &found->exempt[exemption]).text,
                                   reasons[exemption]));
    }
    return NULL;
}

static cw_error *write_notes(cw_request *request, const cw_slow_cards *found, bool partial)
{
    CW_TRY(cw_note_no_ops(request));
    CW_TRY(note_exemptions(request, found));
    if (found->partial_groups)
        CW_TRY(cw_request_note(request,
                               "members that were not captured cannot be listed; with wait "
                               "tasks, 'report' and 'ops' name them if they are waited for"));
    if (found->uncompared_ops)
        CW_TRY(cw_request_note(request,
                               "operations left out because not every member has reported them, or "
                               "members disagree: %ld",
                               (long)found->uncompared_ops));
    if (found->unmatched_ops)
        CW_TRY(cw_request_note(request,
                               "operations that have no match on some member, and count because "
                               "those in the range have equally many of each type: %ld",
                               (long)found->unmatched_ops));
    if (found->scaled_groups)
        CW_TRY(cw_request_note(request, "the range holds fewer operations on some members, whose "
                                        "times are scaled up to the same count"));
    return partial
               ? cw_request_note(request, "over this many operations, a card's operators are only "
                                          "those in which it came last; --step gives them all")
               : NULL;
}

static cw_error *write_cards(cw_request *request, const cw_filter *filter, cw_summary *operations,
                             cw_slow_cards *found)
{
    size_t kept = 0;
    CW_EACH (const cw_slow_card, card, &found->cards) {
        if (cw_passes(request->filter.rank, card->rank))
            *CW_AT(&found->cards, cw_slow_card, kept++) = *card;
    }
    found->cards.count = kept;
    cw_card_operators *operators = cw_alloc(kept * sizeof *operators);
    bool partial;
    cw_error *error =
        cw_find_card_operators(request, filter, operations, &found->cards, operators, &partial);
    for (size_t i = 0; i < kept && !error; i++)
        error = write_card(request, CW_AT(&found->cards, cw_slow_card, i), &operators[i],
                           &operations->symbols);
    free(operators);
    return error ? error : write_notes(request, found, partial);
}

static cw_error *list_slow_cards(cw_request *request)
{
    cw_filter all_ranks = request->filter, period = cw_period_of(&request->filter);
    all_ranks.rank = CW_NULL;
    cw_summary operations, activity;
    cw_summary_init(&operations, CW_WANT_OPS);
    cw_summary_init(&activity, CW_WANT_OPS | CW_WANT_RANKS);
    cw_slow_cards found = {0};
    cw_error *error = cw_select_two(&request->data, (const cw_filter *[]){&all_ranks, &period},
                                    (cw_summary *[]){&operations, &activity});
    if (!error) {
        cw_find_slow_cards(&request->data.catalog, &operations, &activity, CW_CARDS_WHOLE_GROUPS,
                           &found);
        error = write_cards(request, &all_ranks, &operations, &found);
    }
    cw_slow_cards_free(&found);
    cw_summary_free(&operations);
    cw_summary_free(&activity);
    return error ? error : cw_note_incidents(request);
}

const cw_view cw_slow_cards_view = {
    .name = "slow-cards",
    .summary = "the cards that the others wait for, the likeliest cause first",
    .example = "commwatch slow-cards llama --step 100:200",
    .needs_job = true,
    .awaits_detectors = true,
    CW_PARAMETERS(CW_FILTERS),
    CW_COLUMNS(columns),
    .run = list_slow_cards,
};
