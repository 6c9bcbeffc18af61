/* Says a card is slow only on two separate grounds: others wait for it, and the time is its own. */
#include <string.h>

#include "aggregator/analysis/slow_cards.h"
#include "aggregator/views/report.h"

/* As shares of the time that a card's records cover. Below these, some card is always last. */
#define MATERIAL_OWN_SHARE 0.05
#define MATERIAL_WAIT_SHARE 0.02

enum {
    MOST_NAMED = 3
};

static double share(int64_t ns, const cw_slow_card *card)
{
    return (double)ns / (double)cw_max(1, card->span_ns);
}

static bool is_waited_for(const cw_slow_card *card)
{
    return share(card->difference_ns, card) >= MATERIAL_WAIT_SHARE;
}

static bool is_slow(const cw_slow_card *card)
{
    return is_waited_for(card) && share(card->own_excess_ns, card) >= MATERIAL_OWN_SHARE;
}

/* "world.1-0 (dp)" */
static cw_phrase group_phrase(const cw_report *report, const cw_slow_card *card)
{
    const cw_request *request = report->request;
    const cw_group *group = cw_map_find(&request->data.catalog.groups, &card->group);
    const char *id = cw_request_text(request, group->group).text;
    const char *role = cw_request_text(request, group->role).text;
    return role && !strstr(id, role) ? cw_phrase_of("%s (%s)", id, role) : cw_phrase_of("%s", id);
}

static int by_own_excess(const void *left, const void *right)
{
    const cw_slow_card *a = left, *b = right;
    return a->own_excess_ns != b->own_excess_ns ? cw_compare(b->own_excess_ns, a->own_excess_ns)
                                                : cw_compare(a->rank, b->rank);
}

typedef struct {
    int64_t rank;
    const cw_slow_card *card;
} rank_card;

/* For each rank that passes the test, its card with the largest difference; by own excess. */
static void choose(const cw_array *cards, bool (*test)(const cw_slow_card *), int64_t rank,
                   cw_array *chosen)
{
    cw_map best = CW_MAP(rank_card, 1);
    CW_EACH (const cw_slow_card, card, cards) {
        if (!test(card) || !cw_passes(rank, card->rank))
            continue;
        rank_card *kept = cw_map_insert(&best, &card->rank, NULL);
        if (!kept->card || card->difference_ns > kept->card->difference_ns)
            kept->card = card;
    }
    CW_EACH (const rank_card, kept, &best.items)
        *CW_PUSH(chosen, cw_slow_card) = *kept->card;
    cw_array_sort(chosen, sizeof(cw_slow_card), by_own_excess);
    cw_map_free(&best);
}

static void name_slow_cards(cw_report *report, const cw_array *slow)
{
    for (size_t i = 0; i < slow->count && i < MOST_NAMED; i++) {
        const cw_slow_card *card = CW_AT(slow, cw_slow_card, i);
        cw_report_line(report, card->rank,
                       "Rank %s is %s. It is busy %s longer than its peers, %.0f%% of the job's "
                       "time, and group %s waits for it.%s",
                       cw_rank_phrase(report, card->rank).text,
                       slow->count == 1 ? "the slow card" : "a slow card",
                       cw_time_phrase((double)card->own_excess_ns).text,
                       100 * share(card->own_excess_ns, card), group_phrase(report, card).text,
                       cw_catalog_dropped(&report->request->data.catalog, card->rank)
                           ? " Some of its records were lost, which overstates its busy time."
                           : "");
    }
    if (slow->count > MOST_NAMED)
        cw_report_line(report, CW_NULL, "More slow cards: %zu; 'slow-cards' lists them.",
                       slow->count - MOST_NAMED);
}

static void name_others(cw_report *report, const cw_array *late, const cw_array *slow)
{
    size_t named = 0;
    CW_EACH (const cw_slow_card, card, late) {
        bool is_named = false;
        CW_EACH (const cw_slow_card, other, slow)
            is_named |= other->rank == card->rank;
        if (!is_named && named++ < MOST_NAMED)
            cw_report_line(report, card->rank, "Rank %s arrives late in group %s, but %s.",
                           cw_rank_phrase(report, card->rank).text, group_phrase(report, card).text,
                           card->own_excess_ns == CW_NULL
                               ? "the others there are other pipeline stages"
                               : "is not much busier than its peers");
    }
}

void cw_report_verdict(cw_report *report)
{
    const cw_request *request = report->request;
    cw_slow_cards found = {0};
    cw_find_slow_cards(&request->data.catalog, &report->selected, &report->period,
                       CW_CARDS_SYNCHRONISING, &found);
    cw_array slow = {0}, late = {0};
    choose(&found.cards, is_slow, request->filter.rank, &slow);
    choose(&found.cards, is_waited_for, request->filter.rank, &late);

    report->section = "Verdict";
    if (slow.count)
        name_slow_cards(report, &slow);
    else if (!found.compared_groups)
        cw_report_line(report, CW_NULL,
                       "No verdict: no synchronising collective has been reported "
                       "by two or more of its members.");
    else if (request->filter.rank != CW_NULL)
        cw_report_line(report, CW_NULL, "Rank %ld is not a slow card.", (long)request->filter.rank);
    else if (late.count)
        cw_report_line(report, CW_NULL,
                       "No slow card: some ranks arrive late, but none is much "
                       "busier than its peers.");
    else
        cw_report_line(report, CW_NULL, "No slow card: no rank keeps the others waiting for long.");
    report->section = "Also late";
    name_others(report, &late, &slow);
    cw_array_free(&slow);
    cw_array_free(&late);
    cw_slow_cards_free(&found);
}
