#include <stdlib.h>

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/advice/advice.h"
#include "aggregator/views/advice/advice_remedies.h"
#include "aggregator/views/values.h"
#include "common/memory.h"

static void add_figure(cw_advice *advice, const char *key, cw_value value)
{
    *CW_PUSH(&advice->figures, cw_value) = cw_keyed(key, value);
}

static const char *where(cw_link_class link_class)
{
    return link_class == CW_LINK_SDMA ? "inside a node" : "between nodes";
}

static bool knows_links(const cw_advice_facts *facts)
{
    return facts->has_traffic[CW_LINK_SDMA] || facts->has_traffic[CW_LINK_RDMA];
}

static cw_phrase time_of(int64_t ns)
{
    return ns == CW_NULL ? cw_phrase_of("an unknown time") : cw_time_phrase((double)ns);
}

static void append(char **text, cw_phrase more)
{
    char *longer = cw_format("%s %s", *text, more.text);
    free(*text);
    *text = longer;
}

/* Takes `evidence` over. */
static void lack(cw_advice *advice, char *evidence, const char *how)
{
    advice->status = CW_ADVICE_NO_DATA;
    advice->evidence = evidence;
    advice->suggestion = cw_strdup(how);
}

/* Says why a rule could examine nothing. Links that were not used are a result, and no gap. */
static void explain_nothing(cw_advice *advice, const cw_advice_facts *facts, const char *needed)
{
    if (knows_links(facts) && !facts->has_traffic[advice->link_class])
        advice->evidence = cw_format("There is no traffic %s.", where(advice->link_class));
    else
        lack(advice, cw_format("The source does not give %s.", needed), cw_how_to_get_transfers);
}

/* Returns the cost in words. */
static cw_phrase set_cost(cw_advice *advice, cw_rank_cost cost, int64_t elapsed_ns)
{
    advice->cost = cost;
    double percent = advice->cost_percent = 100 * cw_double(cost.cost_ns) / cw_double(elapsed_ns);
    cw_phrase share = !isfinite(percent) ? cw_phrase_of("%s", "")
                      : percent < 0.1    ? cw_phrase_of(", under 0.1%% of its time in operations")
                                      : cw_phrase_of(", %.1f%% of its time in operations", percent);
    return cw_phrase_of("Up to %s on rank %ld%s", time_of(cost.cost_ns).text, (long)cost.rank,
                        share.text);
}

static void describe_spread(cw_advice *advice, const cw_advice_facts *facts)
{
    const cw_spread *spread = &facts->spreads[advice->link_class];
    double max = cw_spread_max(spread), min = cw_spread_min(spread);
    double mean = spread->sum / (double)spread->ranks,
           slowest = cw_load_bandwidth(&spread->slowest);
    double reference = spread->timed_bytes / spread->ideal_ns;
    add_figure(advice, "max_gb_s", cw_real(max));
    add_figure(advice, "min_gb_s", cw_real(min));
    add_figure(advice, "mean_gb_s", cw_real(mean));
    add_figure(advice, "difference_gb_s", cw_real(max - min));
    add_figure(advice, "reference_gb_s", cw_real(reference));
    add_figure(advice, "fastest_rank", cw_int(spread->fastest.rank));
    add_figure(advice, "slowest_rank", cw_int(spread->slowest.rank));
    add_figure(advice, "ranks_without_traffic", cw_int(spread->idle_ranks));
    advice->evidence = cw_format(
        "Ranks reach %.4g GB/s on average %s: at most %.4g (rank %ld) and at least %.4g%s, a "
        "difference of %.4g.",
        mean, where(advice->link_class), max, (long)spread->fastest.rank, min,
        spread->idle_ranks ? "" : cw_phrase_of(" (rank %ld)", (long)spread->slowest.rank).text,
        max - min);
    if (spread->idle_ranks)
        append(&advice->evidence,
               cw_phrase_of("Ranks without such traffic, %ld of %ld, count as 0; the slowest of "
                            "the others is rank %ld, at %.4g.",
                            (long)spread->idle_ranks, (long)spread->ranks,
                            (long)spread->slowest.rank, slowest));
    if (isfinite(reference))
        append(&advice->evidence, cw_phrase_of("The reference is %.4g.", reference));
    cw_rank_cost cost = {spread->slowest.rank, cw_spread_cost_ns(spread)};
    cw_phrase amount = set_cost(advice, cost, cw_elapsed_of(facts, cost.rank));
    if (cost.cost_ns)
        advice->cost_text =
            cw_format("%s: what it would save at the fastest rank's bandwidth.", amount.text);
    advice->suggestion = cw_bandwidth_remedy(spread, advice->link_class, facts->hardware);
}

cw_advice cw_describe_bandwidth(const cw_advice_facts *facts, cw_link_class link_class)
{
    cw_advice advice = {"bandwidth", link_class, CW_ADVICE_INFO, NULL, {CW_NULL, CW_NULL}, NAN};
    if (link_class == CW_LINK_UNKNOWN)
        lack(&advice, cw_strdup("The source does not give the time of transfers on links."),
             cw_how_to_get_transfers);
    else
        describe_spread(&advice, facts);
    return advice;
}

static void describe_alignment(cw_advice *advice, const cw_advice_facts *facts, const cw_finding *f)
{
    if (!f->examined) {
        explain_nothing(advice, facts, "the size of each transfer");
    } else if (!f->cases) {
        advice->evidence =
            cw_format("In %ld operations, every transfer above %d bytes is a multiple of that.",
                      (long)f->examined, CW_ALIGNMENT_BYTES);
    } else {
        advice->evidence = cw_format(
            "%ld of %ld operations have transfers above %d bytes that are no multiple of that, "
            "such as one of %ld bytes. Over all ranks, these transfers take %s.",
            (long)f->cases, (long)f->examined, CW_ALIGNMENT_BYTES,
            (long)f->worst[0].traffic.packet_bytes, time_of(f->time_ns).text);
    }
}

static void describe_retransmission(cw_advice *advice, const cw_advice_facts *facts,
                                    const cw_finding *f)
{
    cw_phrase limit = time_of(CW_RETRANSMISSION_NS);
    if (!f->examined) {
        explain_nothing(advice, facts, "the time of transfers between nodes");
        if (advice->status == CW_ADVICE_NO_DATA && facts->longest_ns != CW_NULL)
            append(&advice->evidence,
                   cw_phrase_of("The longest operation took %s; the rule looks for more than %s.",
                                time_of(facts->longest_ns).text, limit.text));
    } else if (!f->cases) {
        advice->evidence = cw_format("None of %ld operations both took %s on every member and "
                                     "spent more than that in transit between nodes.",
                                     (long)f->examined, limit.text);
    } else {
        advice->evidence = cw_format(
            "%ld of %ld operations spent more than %s in transit between nodes, and no member was "
            "done sooner. So they did not wait for a late rank, and a timeout followed by a "
            "resend is likely.",
            (long)f->cases, (long)f->examined, limit.text);
    }
}

static void describe_flags(cw_advice *advice, const cw_advice_facts *facts, const cw_finding *f)
{
    const cw_advisor *advisor = &facts->advisor;
    if (!f->examined) {
        lack(advice,
             cw_strdup("The source does not say whether operations were relayed or retried."),
             cw_how_to_get_flags);
        return;
    }
    add_figure(advice, "relayed", cw_int(advisor->relayed));
    add_figure(advice, "retried", cw_int(advisor->retried));
    advice->evidence =
        f->cases ? cw_format("Of %ld operations, the library sent %ld round a failed link and ran "
                             "%ld again after an error.",
                             (long)f->examined, (long)advisor->relayed, (long)advisor->retried)
                 : cw_format("None of %ld operations was relayed or retried.", (long)f->examined);
}

static void describe_sizes(cw_advice *advice, const cw_advice_facts *facts, const cw_finding *f)
{
    if (!f->examined) {
        explain_nothing(advice, facts, "what each operation sent over links");
        return;
    }
    int64_t least = advice->link_class == CW_LINK_SDMA ? CW_SMALL_SDMA_BYTES : CW_SMALL_RDMA_BYTES;
    cw_value share = cw_percent(f->cases, f->examined);
    add_figure(advice, "small_percent", share);
    advice->evidence =
        cw_format("%ld of %ld operations (%.1f%%) sent less than %ld MB in all %s; "
                  "more than %d%% is too many.",
                  (long)f->cases, (long)f->examined, share.real, (long)least / 1000000,
                  where(advice->link_class), CW_SMALL_PERCENT);
    if (f->time_ns != CW_NULL)
        append(&advice->evidence,
               cw_phrase_of("Over all ranks, their transfers take %s.", time_of(f->time_ns).text));
}

static void state_contention(cw_advice *advice, const cw_advisor *advisor, const cw_finding *f)
{
    cw_phrase limit =
        advisor->lowest_limit == advisor->highest_limit
            ? cw_phrase_of("%.4g", advisor->lowest_limit)
            : cw_phrase_of("%.4g to %.4g", advisor->lowest_limit, advisor->highest_limit);
    double bandwidth = cw_double(f->timed_bytes) / cw_double(f->time_ns);
    double apart = (double)advisor->apart_bytes / (double)advisor->apart_ns;
    add_figure(advice, "bandwidth_gb_s", cw_real(bandwidth));
    add_figure(advice, "apart_gb_s", cw_real(apart));
    advice->evidence =
        cw_format("%ld of the %ld operations that ran beside a matmul stayed below "
                  "%s GB/s, which is %d%% of the reference.",
                  (long)f->cases, (long)f->examined, limit.text, CW_CONTENTION_PERCENT);
    if (f->cases)
        append(&advice->evidence, cw_phrase_of("They reached %.4g GB/s.", bandwidth));
    if (f->cases && isfinite(apart))
        append(&advice->evidence,
               cw_phrase_of("Those that met no matmul reached %.4g%s.", apart,
                            apart < advisor->lowest_limit ? ", so contention may not be the cause"
                                                          : ""));
}

static void describe_contention(cw_advice *advice, const cw_advice_facts *facts,
                                const cw_finding *f)
{
    const cw_advisor *advisor = &facts->advisor;
    int64_t with = cw_advisor_count_ranks(advisor, true);
    int64_t without = cw_advisor_count_ranks(advisor, false);
    if (!with && !without)
        explain_nothing(advice, facts, "the time of transfers inside a node");
    else if (!with)
        lack(advice, cw_strdup("The source does not give the names and times of kernels."),
             cw_how_to_get_kernels);
    else if (f->examined)
        state_contention(advice, advisor, f);
    else
        advice->evidence =
            cw_strdup(advisor->matmuls ? "No operation with traffic inside a node met a matmul."
                                       : "No kernel has matmul in its name.");
    if (with && without)
        append(&advice->evidence,
               cw_phrase_of("%ld of %ld ranks have no kernels, and were not checked.",
                            (long)without, (long)(with + without)));
}

static char *explain_cost(cw_rule rule, int64_t cost_ns, cw_phrase amount)
{
    if (cost_ns == CW_NULL)
        return cw_strdup("Not known: the source does not time these transfers.");
    if (rule == CW_RULE_RELAY_RETRY)
        return cw_format("%s: the whole time of these operations.", amount.text);
    if (!cost_ns)
        return cw_strdup("None that shows: these transfers reach the reference bandwidth.");
    return cw_format("%s: the time of these transfers, less what they would take at the link's "
                     "reference, if it has one. Compute may hide some of it.",
                     amount.text);
}

static const struct {
    const char *name;
    cw_link_class link_class;
    void (*describe)(cw_advice *advice, const cw_advice_facts *facts, const cw_finding *finding);
} rules[CW_RULE_COUNT] = {
    [CW_RULE_ALIGNMENT] = {"byte_alignment", CW_LINK_SDMA, describe_alignment},
    [CW_RULE_RETRANSMISSION] = {"retransmission", CW_LINK_RDMA, describe_retransmission},
    [CW_RULE_RELAY_RETRY] = {"relay_and_retry", CW_LINK_UNKNOWN, describe_flags},
    [CW_RULE_SMALL_SDMA] = {"small_packets", CW_LINK_SDMA, describe_sizes},
    [CW_RULE_SMALL_RDMA] = {"small_packets", CW_LINK_RDMA, describe_sizes},
    [CW_RULE_CONTENTION] = {"bandwidth_contention", CW_LINK_SDMA, describe_contention},
};

cw_advice cw_describe_rule(const cw_advice_facts *facts, cw_rule rule)
{
    const cw_finding *finding = &facts->advisor.findings[rule];
    cw_advice advice = {
        rules[rule].name, rules[rule].link_class, CW_ADVICE_CLEAR, NULL, {CW_NULL, CW_NULL}, NAN};
    if (finding->examined) {
        add_figure(&advice, "examined", cw_int(finding->examined));
        add_figure(&advice, "cases", cw_int(finding->cases));
        add_figure(&advice, "time_ms", cw_ms(finding->time_ns));
    }
    rules[rule].describe(&advice, facts, finding);
    if (cw_rule_fires(&facts->advisor, rule)) {
        advice.status = CW_ADVICE_FOUND;
        advice.finding = finding;
        cw_rank_cost cost = cw_finding_cost(finding);
        int64_t elapsed_ns = facts->is_partial ? CW_NULL : cw_elapsed_of(facts, cost.rank);
        advice.cost_text = explain_cost(rule, cost.cost_ns, set_cost(&advice, cost, elapsed_ns));
        advice.suggestion = cw_rule_remedy(rule, facts->hardware);
    }
    return advice;
}

void cw_advice_free(cw_advice *advice)
{
    cw_array_free(&advice->figures);
    free(advice->evidence);
    free(advice->cost_text);
    free(advice->suggestion);
}
