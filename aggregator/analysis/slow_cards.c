#include "aggregator/analysis/slow_cards.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/digest.h"
#include "aggregator/analysis/median.h"
#include "aggregator/analysis/overlap.h"
#include "aggregator/analysis/stages.h"
#include "common/memory.h"
#include "proto/op_types.h"

enum {
    MOST_LISTED = 3
};

/* Figures in which a card that is busier than its peers stands above them. */
enum {
    LESS_EXPOSED,   /* It is held up less by communication. */
    LESS_IN_FLIGHT, /* Its operations are in flight for less: peers that poll are not held up. */
    MORE_COMPUTE,
    ELSEWHERE, /* Its time in other groups, which tells against the first two. */
    SIGNS,
};

typedef struct {
    cw_symbol group;
    int64_t rank;
    int64_t count;
    int64_t elapsed_ns;
    int64_t uncompared, uncompared_ns;
    int64_t compared, came_last;
    uint64_t calls; /* A digest of how many operations of each type it has completed. */
    cw_exemption exemption;
    int64_t in_group_ns;   /* All its time in the group, whatever the rule or the filter takes. */
    double busy_ns[SIGNS]; /* Up to a constant that peers share; NAN if unknown. */
    int64_t span_ns;
    uint64_t stage;
} member_time;

typedef struct {
    const cw_catalog *catalog;
    const cw_summary *period;
    cw_card_rule rule;
    cw_map stages;
    cw_slow_cards *found;
    cw_array listings;
} judge;

/* One group's cards. */
typedef struct {
    const char *id;
    cw_slow_card cards[MOST_LISTED];
    size_t count;
} listing;

static cw_exemption exemption_for(const char *type)
{
    if (strcasestr(type, "send") || strcasestr(type, "receive") || strcasestr(type, "recv"))
        return CW_HAS_MESSAGES;
    return strcasestr(type, "alltoallv") || strcasestr(type, "all2allv") ? CW_HAS_ALLTOALLV
                                                                         : CW_APPLIES;
}

static void gather_times(const cw_summary *operations, const cw_summary *period, cw_card_rule rule,
                         cw_map *times)
{
    CW_EACH (const cw_op_total, total, &operations->ops.items) {
        if (rule != CW_CARDS_WHOLE_GROUPS && !cw_op_type_synchronises(cw_op_type_of(total->type)))
            continue;
        member_time *time = cw_map_insert(times, (int64_t[]){total->group, total->rank}, NULL);
        time->count = time->compared = cw_sum(time->count, total->comparable);
        time->came_last = cw_sum(time->came_last, total->came_last);
        time->elapsed_ns =
            cw_sum(time->elapsed_ns,
                   rule == CW_CARDS_BLOCKED ? total->comparable_blocked_ns : total->comparable_ns);
        int64_t timed = cw_timed_count(total);
        time->uncompared += timed - cw_or(total->comparable, 0);
        time->uncompared_ns = cw_sum(time->uncompared_ns,
                                     cw_or(total->elapsed_ns, 0) - cw_or(total->comparable_ns, 0));
        time->calls += timed ? cw_digest((uint64_t)total->type, timed) : 0;
        time->exemption = (cw_exemption)cw_max(
            time->exemption, exemption_for(cw_symbols_text(&operations->symbols, total->type)));
    }
    CW_EACH (const cw_op_total, total, &period->ops.items) {
        member_time *time = cw_map_find(times, (int64_t[]){total->group, total->rank});
        if (time)
            time->in_group_ns = cw_sum(time->in_group_ns, total->elapsed_ns);
    }
    cw_map_sort(times);
}

/* Ranks have reported up to different moments, and may have lost records. So times are scaled to
 * `count` of the group's operations. Time before or after all communication is no sign of anything.
 */
static void add_signs(const judge *j, member_time *time, int64_t count)
{
    time->stage = cw_stage_of(&j->stages, time->rank);
    const cw_activity *totals = cw_map_find(&j->period->ranks, (int64_t[]){CW_NULL, time->rank});
    cw_overlap overlap = cw_overlap_of(totals, j->catalog, true);
    double scale = (double)count / (double)(time->count + time->uncompared);
    /* Operations of which only the lengths are known are taken to run one after another. */
    double in_flight_ns = (double)cw_or(overlap.communication_ns, totals->elapsed_ns);
    time->span_ns = overlap.communication_ns == CW_NULL
                        ? cw_max(overlap.span_ns, totals->elapsed_ns)
                        : overlap.span_ns;
    time->busy_ns[LESS_EXPOSED] =
        -scale *
        (overlap.not_overlapped_ns == CW_NULL ? in_flight_ns : (double)overlap.not_overlapped_ns);
    time->busy_ns[LESS_IN_FLIGHT] = -scale * in_flight_ns;
    time->busy_ns[ELSEWHERE] = scale * (double)(totals->elapsed_ns - time->in_group_ns);
    bool is_measured = cw_has_flag(overlap.basis, CW_MEASURED | CW_REPORTED_BASIS) &&
                       overlap.computing_ns != CW_NULL;
    time->busy_ns[MORE_COMPUTE] = is_measured ? scale * (double)overlap.computing_ns : NAN;
}

/* NAN if no peer has the figure. */
static double peers_median(const member_time *card, const member_time *members, size_t count,
                           int sign)
{
    cw_array values = {0};
    for (const member_time *peer = members; peer < members + count; peer++) {
        if (peer != card && peer->stage == card->stage && !isnan(peer->busy_ns[sign]))
            *CW_PUSH(&values, double) = peer->busy_ns[sign];
    }
    double median = cw_median(&values);
    cw_array_free(&values);
    return median;
}

static int64_t own_excess(const member_time *card, const member_time *members, size_t count)
{
    double above[SIGNS];
    for (int sign = 0; sign < SIGNS; sign++)
        above[sign] = card->busy_ns[sign] - peers_median(card, members, count, sign);
    /* Peers whose operations wait in flight while they compute make a victim look busy too. But it
     * has waited at least that much more than they have in other groups. */
    double less_communication = fmax(above[LESS_EXPOSED], above[LESS_IN_FLIGHT]);
    if (less_communication > 0)
        less_communication = fmax(0, less_communication - fmax(0, above[ELSEWHERE]));
    double most = fmax(less_communication, above[MORE_COMPUTE]);
    return fabs(most) < (double)CW_MAX_TIME_NS ? llround(most) : CW_NULL;
}

static bool has_peers(const member_time *members, size_t count)
{
    cw_map stages = CW_MAP(uint64_t, 1);
    for (size_t i = 0; i < count; i++)
        cw_map_insert(&stages, &members[i].stage, NULL);
    bool shared = stages.items.count < count;
    cw_map_free(&stages);
    return shared;
}

static int by_elapsed(const void *left, const void *right)
{
    const member_time *a = left, *b = right;
    return a->elapsed_ns != b->elapsed_ns ? cw_compare(a->elapsed_ns, b->elapsed_ns)
                                          : cw_compare(a->rank, b->rank);
}

static bool is_first_as_text(int64_t a, int64_t b)
{
    char left[24], right[24];
    snprintf(left, sizeof left, "%ld", (long)a);
    snprintf(right, sizeof right, "%ld", (long)b);
    return strcmp(left, right) < 0;
}

/* The edge of a range of steps or time can fall at different operations on different ranks. Fewer
 * operations must not read as less waiting. Returns whether any sum was changed. */
static bool scale_to_same_count(member_time *members, size_t count, int64_t most)
{
    bool scaled = false;
    for (member_time *member = members; member < members + count; member++) {
        if (member->count == most)
            continue;
        double sum = (double)member->elapsed_ns * (double)most / (double)member->count;
        member->elapsed_ns = sum < (double)CW_MAX_TIME_NS ? (int64_t)sum : CW_MAX_TIME_NS;
        scaled = true;
    }
    return scaled;
}

/* Leaving out unmatched operations guards against a member that lacks some. Where none has fewer
 * than another there is nothing to guard against, and plain sums are the vendor's rule. Returns how
 * many operations this adds. */
static int64_t count_all_if_even(member_time *members, size_t count)
{
    uint64_t calls = 0;
    for (size_t i = 0; i < count; i++) {
        if (calls && members[i].calls && members[i].calls != calls)
            return 0;
        calls = calls ? calls : members[i].calls;
    }
    int64_t added = 0;
    for (member_time *member = members; member < members + count; member++) {
        added += member->uncompared;
        member->count += member->uncompared;
        member->elapsed_ns = cw_sum(member->elapsed_ns, member->uncompared_ns);
        member->uncompared = 0;
    }
    return added;
}

static void list_cards(member_time *members, size_t count, bool counts_all, listing *listed)
{
    qsort(members, count, sizeof *members, by_elapsed);
    const member_time *fastest = &members[count - 1];
    for (size_t i = 0; i < count; i++) {
        if (members[i].elapsed_ns == fastest->elapsed_ns &&
            is_first_as_text(members[i].rank, fastest->rank))
            fastest = &members[i];
    }
    for (const member_time *card = members; card < members + count && listed->count < MOST_LISTED;
         card++) {
        int64_t difference_ns = fastest->elapsed_ns - card->elapsed_ns;
        if (difference_ns <= (fastest->elapsed_ns - 1) / 10) /* Under a tenth, or nothing. */
            break;
        int64_t own_ns = own_excess(card, members, count);
        /* The records of a card that is late for its first operation begin that much later. */
        int64_t span_ns = cw_min(cw_sum(card->span_ns, difference_ns), fastest->span_ns);
        listed->cards[listed->count++] = (cw_slow_card){
            card->group, card->rank, card->elapsed_ns, difference_ns,   fastest->rank,
            own_ns,      span_ns,    card->compared,   card->came_last, counts_all};
    }
}

/* Reorders and overwrites `members`. */
static void judge_group(judge *j, member_time *members, size_t count)
{
    const cw_catalog *catalog = j->catalog;
    cw_slow_cards *found = j->found;
    const cw_group *group = cw_map_find(&catalog->groups, &members->group);
    cw_exemption exemption = group->role == cw_symbol_of("pp") ? CW_IS_PIPELINE : CW_APPLIES;
    int64_t unmatched = j->rule == CW_CARDS_WHOLE_GROUPS ? count_all_if_even(members, count) : 0;
    int64_t uncompared = 0;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        exemption = (cw_exemption)cw_max(exemption, members[i].exemption);
        uncompared += members[i].uncompared;
        if (members[i].count)
            members[kept++] = members[i];
    }
    found->uncompared_ops += exemption ? 0 : uncompared;
    if (exemption || kept < 2) {
        *CW_PUSH(&found->exempt[exemption ? exemption : CW_HAS_ONE_RANK], cw_symbol) = group->group;
        return;
    }
    found->compared_groups++;
    found->partial_groups += (int64_t)kept < group->size;
    found->unmatched_ops += unmatched;
    int64_t most = 0;
    for (size_t i = 0; i < kept; i++)
        most = cw_max(most, members[i].count);
    found->scaled_groups += scale_to_same_count(members, kept, most);
    for (size_t i = 0; i < kept; i++)
        add_signs(j, &members[i], most);
    found->groups_with_peers += has_peers(members, kept);
    listing listed = {cw_symbols_text(&catalog->symbols, group->group)};
    list_cards(members, kept, unmatched > 0, &listed);
    if (listed.count)
        *CW_PUSH(&j->listings, listing) = listed;
}

static int likeliest_cause_first(const void *left, const void *right)
{
    const listing *a = left, *b = right;
    if (a->cards[0].own_excess_ns != b->cards[0].own_excess_ns)
        return cw_compare(b->cards[0].own_excess_ns, a->cards[0].own_excess_ns);
    if (a->cards[0].difference_ns != b->cards[0].difference_ns)
        return cw_compare(b->cards[0].difference_ns, a->cards[0].difference_ns);
    return strverscmp(a->id, b->id);
}

void cw_find_slow_cards(const cw_catalog *catalog, const cw_summary *operations,
                        const cw_summary *period, cw_card_rule rule, cw_slow_cards *found)
{
    cw_map times = CW_MAP(member_time, 2);
    gather_times(operations, period, rule, &times);
    judge j = {.catalog = catalog, .period = period, .rule = rule, .found = found};
    cw_find_stages(catalog, period, &j.stages);
    member_time *all = times.items.items;
    for (size_t first = 0, end; first < times.items.count; first = end) {
        for (end = first; end < times.items.count && all[end].group == all[first].group; end++)
            continue;
        judge_group(&j, all + first, end - first);
    }
    cw_array_sort(&j.listings, sizeof(listing), likeliest_cause_first);
    CW_EACH (const listing, listed, &j.listings) {
        for (size_t i = 0; i < listed->count; i++)
            *CW_PUSH(&found->cards, cw_slow_card) = listed->cards[i];
    }
    cw_array_free(&j.listings);
    cw_map_free(&j.stages);
    cw_map_free(&times);
}

void cw_slow_cards_free(cw_slow_cards *found)
{
    cw_array_free(&found->cards);
    for (int exemption = 0; exemption < CW_EXEMPTIONS; exemption++)
        cw_array_free(&found->exempt[exemption]);
}
