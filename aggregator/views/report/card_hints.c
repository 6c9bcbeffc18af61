/* What `report` says of cards where there is no incident. A profiler's capture is often too short
 * for the detectors, so it hints at a slow card on three grounds together: others wait for it, the
 * time is its own, and it is not all in a few operations. */
#include <string.h>

#include "aggregator/analysis/slow_cards.h"
#include "aggregator/views/report/report.h"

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

static const cw_activity *totals_of(const cw_report *report, const cw_slow_card *card)
{
    return cw_map_find(&report->period.ranks, (int64_t[]){CW_NULL, card->rank});
}

/* It is nearly always last, and what that costs is unknown since most of its records are lost. */
static bool is_unweighed(const cw_report *report, const cw_slow_card *card)
{
    return card->compared_ops >= CW_STEPS_FOR_A_VERDICT &&
           card->came_last * 10 >= card->compared_ops * 9 &&
           cw_catalog_dropped(&report->prose.request->data.catalog, card->rank) >
               totals_of(report, card)->ops;
}

static bool is_waited_for(const cw_report *report, const cw_slow_card *card)
{
    return share(card->difference_ns, card) >= MATERIAL_WAIT_SHARE || is_unweighed(report, card);
}

static bool is_material(const cw_slow_card *card, int64_t excused_ns)
{
    return share(card->difference_ns - excused_ns, card) >= MATERIAL_WAIT_SHARE &&
           share(cw_minus(card->own_excess_ns, excused_ns), card) >= MATERIAL_OWN_SHARE;
}

static bool is_never_last(const cw_slow_card *card)
{
    return card->compared_ops > 0 && card->came_last == 0;
}

/* A late start or a checkpoint makes a healthy card late once or twice. So its few longest delays
 * are excused, as long as they are at most a tenth of its operations. */
static bool is_slow(const cw_report *report, const cw_slow_card *card)
{
    const cw_activity *totals = totals_of(report, card);
    int64_t excused_ns = 0;
    for (int64_t place = 0; place < CW_KEPT_LEADS && place < cw_or(totals->ops, 0) / 10; place++) {
        const cw_lead *lead =
            cw_map_find(&report->period.leads, (int64_t[]){card->fastest_rank, card->group, place});
        if (lead && lead->last_rank == card->rank)
            excused_ns = cw_sum(excused_ns, lead->lead_ns);
    }
    return is_material(card, excused_ns);
}

static const char *why_not_slow(const cw_report *report, const cw_slow_card *card)
{
    if (is_unweighed(report, card))
        return "most of its records were lost; in the rest it is nearly always last";
    if (card->own_excess_ns == CW_NULL)
        return "the others there are other pipeline stages";
    if (is_material(card, 0) && is_never_last(card))
        return "never last";
    return is_material(card, 0) ? "only in a few operations" : "is not much busier than its peers";
}

/* "world.1-0 (dp)" */
static cw_phrase group_phrase(const cw_report *report, const cw_slow_card *card)
{
    const cw_request *request = report->prose.request;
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
static void choose(const cw_report *report, const cw_array *cards,
                   bool (*test)(const cw_report *, const cw_slow_card *), cw_array *chosen)
{
    cw_map best = CW_MAP(rank_card, 1);
    CW_EACH (const cw_slow_card, card, cards) {
        if (!test(report, card) || !cw_passes(report->prose.request->filter.rank, card->rank))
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

/* A slow card is busier than its peers in every group that waits for it. One that is not has been
 * cleared by that group, whose card then stands for it among the late. */
static void clear_victims(const cw_report *report, const cw_array *cards, cw_array *slow,
                          cw_array *late)
{
    cw_map cleared = CW_MAP(rank_card, 1);
    CW_EACH (const cw_slow_card, card, cards) {
        if (card->own_excess_ns != CW_NULL && is_waited_for(report, card) && !is_material(card, 0))
            ((rank_card *)cw_map_insert(&cleared, &card->rank, NULL))->card = card;
    }
    size_t kept = 0;
    CW_EACH (const cw_slow_card, card, slow) {
        if (!cw_map_find(&cleared, &card->rank))
            *CW_AT(slow, cw_slow_card, kept++) = *card;
    }
    slow->count = kept;
    CW_EACH (cw_slow_card, card, late) {
        const rank_card *clearing = cw_map_find(&cleared, &card->rank);
        if (clearing && is_material(card, 0))
            *card = *clearing->card;
    }
    cw_map_free(&cleared);
}

/* A group does not wait for a card that always comes before a slower one. `slow` has the slowest
 * first. */
static void clear_runners_up(cw_array *slow)
{
    cw_map groups = CW_MAP(cw_symbol, 1);
    size_t kept = 0;
    CW_EACH (const cw_slow_card, card, slow) {
        bool is_first;
        cw_map_insert(&groups, &card->group, &is_first);
        if (is_first || !is_never_last(card))
            *CW_AT(slow, cw_slow_card, kept++) = *card;
    }
    slow->count = kept;
    cw_map_free(&groups);
}

static void name_slow_card(cw_report *report, const cw_slow_card *card)
{
    const cw_catalog *catalog = &report->prose.request->data.catalog;
    const cw_group *group = cw_map_find(&catalog->groups, &card->group);
    const cw_activity *totals = totals_of(report, card);
    cw_phrase needed = totals->unplaced > 0
                           ? cw_phrase_of("its operations' start times")
                           : cw_phrase_of("more than %d steps", CW_STEPS_FOR_A_VERDICT);
    cw_prose_line(&report->prose, cw_int(card->rank),
                  "Rank %s may be a slow card. It is busy %s longer than its peers, %.0f%% of the "
                  "job's time, and group %s waits for it: it came last to %ld of %ld collectives "
                  "there.%s%s This is a hint and no incident: "
                  "capture %s before you drain it.",
                  cw_rank_phrase(report, card->rank).text,
                  cw_time_phrase((double)card->own_excess_ns).text,
                  100 * share(card->own_excess_ns, card), group_phrase(report, card).text,
                  (long)card->came_last, (long)card->compared_ops,
                  group->reporting < group->size
                      ? " Not all of that group was captured, and the others may be later still."
                      : "",
                  cw_catalog_dropped(catalog, card->rank)
                      ? " Some of its records were lost, which makes this less certain."
                      : "",
                  needed.text);
}

static void name_slow_cards(cw_report *report, const cw_array *slow)
{
    for (size_t i = 0; i < slow->count && i < MOST_NAMED; i++)
        name_slow_card(report, CW_AT(slow, cw_slow_card, i));
    if (slow->count > MOST_NAMED)
        cw_prose_line(&report->prose, CW_NO_VALUE, "More such cards: %zu; 'slow-cards' lists them.",
                      slow->count - MOST_NAMED);
}

/* Waits that the detectors have seen and let pass are stated, with no card called slow. */
static void name_busy_cards(cw_report *report, const cw_array *busy)
{
    for (size_t i = 0; i < busy->count && i < MOST_NAMED; i++) {
        const cw_slow_card *card = CW_AT(busy, cw_slow_card, i);
        cw_prose_line(&report->prose, cw_int(card->rank),
                      "Rank %s arrives late in group %s, and is busy %s longer than its peers in "
                      "all. Step by step that made no incident: it may have more work to do.",
                      cw_rank_phrase(report, card->rank).text, group_phrase(report, card).text,
                      cw_time_phrase((double)card->own_excess_ns).text);
    }
}

static void name_others(cw_report *report, const cw_array *late, const cw_array *slow)
{
    size_t named = 0;
    CW_EACH (const cw_slow_card, card, late) {
        bool is_named = false;
        CW_EACH (const cw_slow_card, other, slow)
            is_named |= other->rank == card->rank;
        if (!is_named && named++ < MOST_NAMED)
            cw_prose_line(&report->prose, cw_int(card->rank),
                          "Rank %s arrives late in group %s, but %s.",
                          cw_rank_phrase(report, card->rank).text, group_phrase(report, card).text,
                          why_not_slow(report, card));
    }
}

/* NULL if cards could be compared. */
static const char *why_incomparable(const cw_slow_cards *found)
{
    if (!found->compared_groups)
        return "no synchronising collective has been timed on two or more of its members";
    return found->groups_with_peers
               ? NULL
               : "every rank is a pipeline stage of its own, with no peer to compare it to";
}

static void say_none_found(cw_report *report, const cw_slow_cards *found, const cw_array *late)
{
    const char *why = why_incomparable(found);
    CW_EACH (const cw_slow_card, card, late) {
        if (!why && is_unweighed(report, card))
            why = "too many records were lost to weigh the late arrivals";
    }
    if (why)
        cw_prose_line(&report->prose, CW_NO_VALUE, "No verdict on cards: %s.", why);
    else if (!cw_report_is_judged(report))
        cw_prose_line(&report->prose, CW_NO_VALUE, "No slow card: %s.",
                      report->prose.request->filter.rank != CW_NULL
                          ? "this rank keeps no others waiting by its own work"
                      : late->count
                          ? "some ranks arrive late, but none is steadily busier than its peers"
                          : "no rank keeps the others waiting for long");
}

void cw_report_card_hints(cw_report *report)
{
    const cw_catalog *catalog = &report->prose.request->data.catalog;
    cw_slow_cards found = {0};
    cw_find_slow_cards(catalog, &report->selected, &report->period, CW_CARDS_SYNCHRONISING, &found);
    cw_find_slow_cards(catalog, &report->selected, &report->period, CW_CARDS_BLOCKED, &found);
    cw_array slow = {0}, late = {0};
    choose(report, &found.cards, is_slow, &slow);
    choose(report, &found.cards, is_waited_for, &late);
    clear_victims(report, &found.cards, &slow, &late);
    clear_runners_up(&slow);

    if (!cw_report_is_judged(report))
        name_slow_cards(report, &slow);
    bool blames_uncaptured = cw_report_uncaptured_wait(report);
    if (!slow.count && !blames_uncaptured)
        say_none_found(report, &found, &late);
    report->prose.section = "Late arrivals";
    if (cw_report_is_judged(report))
        name_busy_cards(report, &slow);
    name_others(report, &late, &slow);
    cw_array_free(&slow);
    cw_array_free(&late);
    cw_slow_cards_free(&found);
}
