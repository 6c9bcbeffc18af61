#include "aggregator/analysis/slow/words.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/rank_list.h"
#include "common/memory.h"

#define MATERIAL_LACK 0.2   /* Of its steps. */
#define MATERIAL_MISFIT 0.1 /* Of their time. */
#define CLEAR_OF_NOISE 2
#define CLEAR_SIDE 0.75 /* Of its excess. */

typedef struct {
    const cw_slow_state *state;
    const cw_open_case *open;
    cw_incident *incident;
    double ratio;
    /* The parts of the three texts. */
    cw_phrase summary, finding, advice;
} wording;

static const char *text_of(const wording *w, cw_symbol symbol)
{
    return cw_symbols_text(&w->incident->symbols, symbol);
}

static cw_phrase compared_with(const wording *w, const char *one, const char *many)
{
    const cw_signal *latest = &w->open->latest;
    cw_phrase took = cw_time_phrase(latest->took_ns);
    cw_phrase usual = cw_time_phrase(latest->took_ns / exp(latest->score));
    cw_phrase others = latest->peers == 0   ? cw_phrase_of("it did before")
                       : latest->peers == 1 ? cw_phrase_of("on the only %s", one)
                                            : cw_phrase_of("on %ld %s", (long)latest->peers, many);
    return cw_phrase_of("%.2f times as long as %s (%s against %s in step %ld)", w->ratio,
                        others.text, took.text, usual.text, (long)w->incident->facts.seen_step);
}

static cw_phrase placed(const wording *w, int64_t rank, cw_symbol host, int64_t device)
{
    if (host == CW_NULL)
        return cw_phrase_of("%ld", (long)rank);
    return device == CW_NULL
               ? cw_phrase_of("%ld (%s)", (long)rank, text_of(w, host))
               : cw_phrase_of("%ld (%s, device %ld)", (long)rank, text_of(w, host), (long)device);
}

static void word_card(wording *w)
{
    const cw_culprit *first = w->incident->culprits.items;
    bool is_host = w->incident->facts.kind == CW_SLOW_HOST;
    int64_t side = w->incident->facts.side;
    w->summary = is_host ? cw_phrase_of("All %zu ranks of host %s are slow.",
                                        w->incident->culprits.count, text_of(w, first->host))
                         : cw_phrase_of("Rank %s is slow.",
                                        placed(w, first->rank, first->host, first->device).text);
    bool are_many = w->incident->culprits.count > 1;
    if (are_many && !is_host)
        w->summary =
            cw_phrase_of("Ranks %ld-%ld are slow, and may share a host.", (long)first->rank,
                         (long)first[w->incident->culprits.count - 1].rank);
    w->finding = cw_phrase_of(
        "%s own work takes %s.%s", are_many ? "Their" : "Its",
        compared_with(w, "rank with the same work", "ranks with the same work").text,
        side == CW_SIDE_HOST     ? " The device idles meanwhile, so the delay is on the host."
        : side == CW_SIDE_DEVICE ? " The delay is on the device."
                                 : "");
    const char *check =
        side == CW_SIDE_HOST ? "the host's input pipeline, CPU load, memory and storage"
        : are_many           ? "the host's power, cooling and CPU load"
        : side == CW_SIDE_DEVICE
            ? "the card's clocks, temperature, power limit and errors, and for other processes on "
              "it"
            : "the card's clocks, temperature and errors, and the process's input and CPU";
    w->advice = cw_phrase_of("Check %s. If it stays slow, restart the job without this %s.", check,
                             are_many || side == CW_SIDE_HOST ? "host" : "card");
}

static bool all_cross(const cw_array *links, cw_symbol host)
{
    bool all = host != CW_NULL;
    CW_EACH (const cw_blamed_link, link, links)
        all &= (link->src_host == host) != (link->dst_host == host);
    return all;
}

/* The one host that all the links enter or leave, or CW_NULL. */
static cw_symbol common_host(const cw_array *links)
{
    const cw_blamed_link *first = links->items;
    bool src = all_cross(links, first->src_host), dst = all_cross(links, first->dst_host);
    return src == dst ? CW_NULL : src ? first->src_host : first->dst_host;
}

static cw_phrase network_advice(const char *host)
{
    return cw_phrase_of("Check the network adapters of %s, their cables and their switch ports for "
                        "errors and a lowered speed. No card is accused.",
                        host);
}

static void word_network(wording *w, const char *host)
{
    w->summary = cw_phrase_of("The network of host %s is slow.", host);
    w->finding = cw_phrase_of(
        "%zu links between %s and different hosts are slow. Their transfers take %s.",
        w->incident->links.count, host, compared_with(w, "like link", "like links").text);
    w->advice = network_advice(host);
}

static void word_link(wording *w)
{
    cw_symbol host = common_host(&w->incident->links);
    if (host != CW_NULL) {
        word_network(w, text_of(w, host));
        return;
    }
    const cw_blamed_link *link = w->incident->links.items;
    size_t more = w->incident->links.count - 1;
    w->summary = cw_phrase_of("The %s%slink from rank %s to rank %s is slow%s.",
                              link->transport == CW_NULL ? "" : text_of(w, link->transport),
                              link->transport == CW_NULL ? "" : " ",
                              placed(w, link->src, link->src_host, CW_NULL).text,
                              placed(w, link->dst, link->dst_host, CW_NULL).text,
                              more ? cw_phrase_of(", with %zu more beside it", more).text : "");
    w->finding =
        cw_phrase_of("Its transfers take %s.", compared_with(w, "like link", "like links").text);
    w->advice = cw_phrase_of(
        "Check %s for errors and a lowered speed, and test the pair by itself. Either end may be "
        "healthy, so drain neither on this alone.",
        link->src_host != CW_NULL && link->src_host == link->dst_host
            ? "the connection between the two cards"
            : "the adapters, cables and switch ports between the two");
}

static void word_group(wording *w)
{
    w->summary =
        cw_phrase_of("Transfers in group %s are slow.", text_of(w, w->incident->facts.group));
    w->finding = cw_phrase_of("Once all members have arrived, its collectives take %s. No timing "
                              "by peer says which path is at fault.",
                              compared_with(w, "like group", "like groups").text);
    w->advice = cw_phrase_of("Check the network between the group's hosts for errors and "
                             "congestion, or test them in pairs. No card or host is accused.");
    if (w->open->shared_host == CW_NULL)
        return;
    const char *host = text_of(w, w->open->shared_host);
    w->summary =
        cw_phrase_of("Transfers in group %s are slow, and all the slow groups cross host %s.",
                     text_of(w, w->incident->facts.group), host);
    w->advice = network_advice(host);
}

static void word_stage(wording *w)
{
    int64_t stage = w->incident->facts.stage, last = 0;
    cw_array ranks = {0};
    cw_symbol host = CW_NULL;
    bool has_one_host = true;
    CW_EACH (const cw_rank_state, rank, &w->state->ranks.items) {
        last = cw_max(last, rank->stage);
        if (rank->stage != stage)
            continue;
        has_one_host &= !ranks.count || (rank->host == host && host != CW_NULL);
        host = rank->host;
        *CW_PUSH(&ranks, int64_t) = rank->rank;
    }
    cw_phrase name = cw_phrase_of("%s %ld%s",
                                  stage == last ? "The last stage, stage"
                                  : stage == 0  ? "The first stage, stage"
                                                : "Stage",
                                  (long)stage, stage == last || stage == 0 ? "," : "");
    w->summary = cw_phrase_of("%s has more work than the rest of the pipeline.", name.text);
    w->finding = cw_phrase_of("%s is on %s. Its work takes %s.", name.text,
                              ranks.count ? cw_ranks_phrase(&ranks).text : "no rank now",
                              compared_with(w, "other stage", "other stages").text);
    w->advice = cw_phrase_of("Move layers from this stage to others. %s",
                             has_one_host ? "It has no copy on another host to compare with, so if "
                                            "the layers are even, check its hardware."
                                          : "Its ranks are equally busy, so no card is at fault.");
    cw_array_free(&ranks);
}

static void word_data(wording *w)
{
    w->summary = cw_phrase_of("Ranks get unequal amounts of work.");
    w->finding = cw_phrase_of("The work of like ranks differs by about %.0f%%. The busiest changes "
                              "from step to step, or is the one with the most data.",
                              100 * (w->ratio - 1));
    w->advice =
        cw_phrase_of("Balance the batches by length, or the routing to experts. If the "
                     "data is even, look for other work on the hosts. No card is at fault.");
}

static void word_job(wording *w)
{
    w->summary = cw_phrase_of("The whole job has slowed down.");
    w->finding = cw_phrase_of("A step takes %s, and no rank, link or stage explains it.",
                              compared_with(w, "", "").text);
    w->advice = cw_phrase_of("Look for what all ranks share: storage, the network, power limits, "
                             "or a change in the workload. 'commwatch compare' shows what grew.");
}

/* Appends the sentences that give the reasons. */
static void set_confidence(const cw_open_case *open, cw_incident_facts *facts, char **evidence)
{
    const struct {
        bool holds;
        int64_t weight;
        const char *reason;
    } doubts[] = {
        {open->steps_lacking > MATERIAL_LACK * open->steps, 1, "Some records are missing."},
        {cw_incident_kind_blames(facts->kind) && open->latest.peers < 2, 1,
         "There is little to compare it with."},
        {open->misfit_ns > MATERIAL_MISFIT * open->tried_ns, 1,
         "The replay does not match the measured steps well, so the cost is rough."},
        {(facts->kind == CW_SLOW_RANK || facts->kind == CW_SLOW_HOST) &&
             open->score < CLEAR_OF_NOISE * open->noise,
         1, "Other ranks' work also varies much from step to step."},
        {open->latest.is_doubtful, 2,
         "Hosts or sizes are unknown, so it may just take a longer path or carry more."},
        {open->latest.is_untimed, 1,
         "Only the times of queuing are recorded, so the others' waits are inferred."},
        {open->has_twin, 2,
         "Another rank of its host is just as slow, so one may be waiting for the other in a group "
         "that is not recorded."},
    };
    facts->confidence = CW_HIGH_CONFIDENCE;
    for (size_t i = 0; i < CW_COUNT(doubts); i++) {
        if (!doubts[i].holds)
            continue;
        facts->confidence = cw_max(CW_LOW_CONFIDENCE, facts->confidence - doubts[i].weight);
        char *longer = cw_format("%s %s", *evidence, doubts[i].reason);
        free(*evidence);
        *evidence = longer;
    }
}

static int64_t side_of(const cw_open_case *open)
{
    if (open->subject.kind == CW_SLOW_LINK || open->subject.kind == CW_SLOW_TRANSFER)
        return CW_SIDE_NETWORK;
    if (open->on_host >= CLEAR_SIDE)
        return CW_SIDE_HOST;
    return open->on_host <= 1 - CLEAR_SIDE ? CW_SIDE_DEVICE : CW_NULL;
}

void cw_word_case(const cw_slow_state *state, const cw_open_case *open, cw_incident *incident)
{
    static void (*const wordings[CW_INCIDENT_KINDS])(wording *) = {
        [CW_SLOW_RANK] = word_card,        [CW_SLOW_HOST] = word_card,
        [CW_SLOW_LINK] = word_link,        [CW_SLOW_TRANSFER] = word_group,
        [CW_STAGE_IMBALANCE] = word_stage, [CW_DATA_IMBALANCE] = word_data,
        [CW_JOB_SLOWDOWN] = word_job,
    };
    cw_incident_facts *facts = &incident->facts;
    double affected_ns =
        fmax(1, open->affected_ns * (open->tried_ns > 0 ? open->mended_ns / open->tried_ns : 1));
    facts->affected_ns = (int64_t)fmin(affected_ns, (double)CW_MAX_TIME_NS);
    double share = fmin(1, open->correction * open->gain_ns / fmax(1, open->steps_tried) *
                               open->steps_affected / affected_ns);
    facts->recoverable_ns = (int64_t)(share * (double)facts->affected_ns);
    facts->side = side_of(open);
    wording w = {state, open, incident, exp(open->score / fmax(1, open->steps))};
    wordings[facts->kind](&w);
    cw_phrase cost =
        facts->kind == CW_JOB_SLOWDOWN
            ? cw_phrase_of("That is %.0f%% of their time", 100 * share)
            : cw_phrase_of("Without it%s, they would be %.0f%% shorter",
                           open->has_company ? ", and with other causes removed first" : "",
                           100 * share);
    char *evidence = cw_format("%s It was so in %.0f steps from step %ld on. %s.", w.finding.text,
                               open->steps, (long)facts->onset_step, cost.text);
    set_confidence(open, facts, &evidence);
    facts->summary = cw_symbols_add(&incident->symbols, w.summary.text);
    facts->evidence = cw_symbols_add(&incident->symbols, evidence);
    facts->next_step = cw_symbols_add(&incident->symbols, w.advice.text);
    free(evidence);
}
