#include "aggregator/views/counters/findings.h"

#include <stdlib.h>

#include "aggregator/analysis/counters/entries.h"
#include "aggregator/analysis/counters/names.h"
#include "aggregator/analysis/counters/outliers.h"
#include "aggregator/analysis/rank_list.h"
#include "aggregator/views/counters/survey.h"

/* Fewer bytes are not worth a word, and nor is a smaller share of a rank's shuffle. */
#define LEAST_BYTES (32.0 * 1024 * 1024)
#define LEAST_SHARE_OF_SHUFFLE 0.001

#define FAR_MORE 3.0
#define UNEVEN 1.5

typedef struct {
    const char *name;
    cw_topic topic;
    cw_topic time_topic; /* Of what it costs, or CW_OF_NO_CONCERN. */
    const char *verb;    /* These two stand round the amount. */
    const char *object;
    const char *nothing; /* What follows the verb if there is no amount. */
    const char *suggestion;
} rule;

static const rule rules[] = {
    {"spilling", CW_OF_SPILLED_BYTES, CW_OF_SPILLING_TIME, "spilled", " from device to host memory",
     "anything",
     "Its device is short of memory. If it also receives more of the shuffle, spread the keys or "
     "use more partitions. Otherwise look for another process on its device, or a lower memory "
     "limit."},
    {"reservation_timeouts", CW_OF_TIMEOUTS, CW_OF_TIMED_OUT_TIME, "had",
     " reservations of memory time out", "a reservation of memory time out",
     "Nothing released memory while they waited. Run fewer tasks at once on it, use smaller "
     "chunks, or raise its memory limit; a lower memory_reserve_timeout only shortens each wait."},
    {"overbooking", CW_OF_OVERBOOKED_BYTES, CW_OF_NO_CONCERN, "overbooked",
     " beyond its memory limit", "its memory",
     "It went on without the memory that it asked for, and may run out. Use smaller chunks, or "
     "give it less of the data."},
    {"host_receives", CW_OF_HOST_RECEIVED_BYTES, CW_OF_NO_CONCERN, "received", " into host memory",
     "into host memory",
     "Its device had no room when the data came, so that is copied again before use. Extract "
     "finished partitions sooner, or give it less of the data."},
    {"uneven_shuffle_receives", CW_OF_SHUFFLE_RECEIVED_BYTES, CW_OF_NO_CONCERN, "received",
     " of shuffle payload", "any shuffle payload",
     "Its partitions hold more rows than the others'. Look for a few very frequent keys, and salt "
     "them or use more partitions. This is no fault of its hardware."},
    {"uneven_shuffle_sends", CW_OF_SHUFFLE_SENT_BYTES, CW_OF_NO_CONCERN, "sent",
     " of shuffle payload", "any shuffle payload",
     "It starts with more of the input than the others. Divide the input by size, and not by "
     "number of files. This is no fault of its hardware."},
};

typedef struct {
    int64_t rank;
    bool has[CW_TOPIC_COUNT];
    double amount[CW_TOPIC_COUNT], per_s[CW_TOPIC_COUNT], span_s[CW_TOPIC_COUNT];
    cw_symbol name[CW_TOPIC_COUNT]; /* Of a counter that has most of the amount. */
} reading;

typedef struct {
    cw_symbol name;
    int64_t topic;
} known_topic;

typedef struct {
    cw_symbol set;
    int64_t rank;
} set_user;

typedef struct {
    cw_survey survey;
    cw_map topics;   /* known_topic */
    cw_map readings; /* Of the ranks that use the library. */
    cw_map sets;     /* cw_symbol: those that have any of its names. */
    cw_map users;    /* set_user */
    double least_bytes;
} advisor;

static cw_topic topic_of(advisor *a, cw_symbol name)
{
    bool added;
    known_topic *known = cw_map_insert(&a->topics, &name, &added);
    if (added)
        known->topic = cw_topic_of(cw_symbols_text(&a->survey.symbols, name));
    return (cw_topic)known->topic;
}

static cw_error *read_ranks(advisor *a)
{
    cw_map statistics = CW_STATISTIC_MAP;
    cw_error *error = NULL;
    for (size_t i = 0; i < a->survey.periods.count && !error; i++) {
        const cw_period *period = CW_AT(&a->survey.periods, cw_period, i);
        cw_map_clear(&statistics);
        error = cw_survey_read(&a->survey, period, &statistics);
        CW_EACH (const cw_statistic, statistic, &statistics.items) {
            cw_topic topic = topic_of(a, statistic->name);
            cw_map_insert(&a->users, &(set_user){statistic->set, period->rank}, NULL);
            if (statistic->is_scope || topic == CW_OF_ANOTHER_LIBRARY ||
                !isfinite(statistic->amount.sum))
                continue;
            cw_map_insert(&a->sets, &statistic->set, NULL);
            reading *own = cw_map_insert(&a->readings, &period->rank, NULL);
            if (!own->has[topic] || statistic->amount.sum > own->amount[topic])
                own->name[topic] = statistic->name;
            own->has[topic] = true;
            own->amount[topic] += statistic->amount.sum;
            own->per_s[topic] += statistic->sum_per_s;
            own->span_s[topic] = fmax(own->span_s[topic], statistic->span_s);
        }
    }
    /* A rank may so far have only names that its user made up. */
    CW_EACH (const set_user, user, &a->users.items) {
        if (cw_map_find(&a->sets, &user->set))
            cw_map_insert(&a->readings, &user->rank, NULL);
    }
    cw_map_free(&statistics);
    return error;
}

static bool is_of_shuffle(cw_topic topic)
{
    return topic == CW_OF_SHUFFLE_SENT_BYTES || topic == CW_OF_SHUFFLE_RECEIVED_BYTES;
}

/* The library lists a statistic only once it has had a sample, so a rank without one has had none.
 * But a rank without any payload takes no part in the shuffle, and is no peer there. */
static void list_shares(const advisor *a, cw_topic topic, cw_array *shares)
{
    CW_EACH (const reading, own, &a->readings.items) {
        if (!is_of_shuffle(topic) || own->has[CW_OF_SHUFFLE_SENT_BYTES] ||
            own->has[CW_OF_SHUFFLE_RECEIVED_BYTES])
            *CW_PUSH(shares, cw_share) =
                (cw_share){own->rank, own->amount[topic], own->per_s[topic], own->span_s[topic]};
    }
}

static double median_of(const advisor *a, cw_topic topic)
{
    cw_array shares = {0};
    list_shares(a, topic, &shares);
    cw_shares_sort(&shares);
    double median = cw_shares_median(&shares);
    cw_array_free(&shares);
    return median;
}

static cw_phrase amount_phrase(const rule *of, double amount)
{
    return of->topic == CW_OF_TIMEOUTS ? cw_phrase_of("%g", amount) : cw_binary_size_phrase(amount);
}

static void add_figure(cw_advice *advice, const char *key, double figure)
{
    *CW_PUSH(&advice->figures, cw_value) = cw_keyed(key, cw_real(figure));
}

static void describe_cost(const reading *own, const rule *of, cw_advice *advice)
{
    int64_t rank = own->rank;
    if (of->time_topic == CW_OF_NO_CONCERN || !own->has[of->time_topic])
        return;
    double seconds = own->amount[of->time_topic];
    advice->cost = (cw_rank_cost){rank, llround(fmax(0, fmin(seconds * 1e9, 0x1p62)))};
    advice->cost_text =
        cw_format("Up to %s on rank %ld: the time of %s. Other work may hide some of it.",
                  cw_seconds_phrase(seconds).text, (long)rank,
                  of->topic == CW_OF_TIMEOUTS ? "these waits" : "these copies, one way");
}

static void describe_outliers(const advisor *a, const rule *of, const cw_array *outliers,
                              size_t peers, cw_advice *advice)
{
    const cw_outlier *worst = outliers->items;
    cw_array others = {0};
    for (size_t i = 1; i < outliers->count; i++)
        *CW_PUSH(&others, int64_t) = worst[i].rank;
    cw_array_sort(&others, sizeof(int64_t), cw_by_integer);
    cw_phrase median = worst->median ? amount_phrase(of, worst->median) : cw_phrase_of("none");
    cw_phrase usual = peers == 1 ? cw_phrase_of("%s on its one peer", median.text)
                      : worst->median
                          ? cw_phrase_of("a median of %s on its %zu peers", median.text, peers)
                          : cw_phrase_of("none on most of its %zu peers", peers);
    advice->status = CW_ADVICE_FOUND;
    advice->evidence = cw_format(
        "Rank %ld %s %s%s, against %s.%s", (long)worst->rank, of->verb,
        amount_phrase(of, worst->amount).text, of->object, usual.text,
        others.count
            ? cw_phrase_of(" Also far above the rest: %s.", cw_ranks_phrase(&others).text).text
            : "");
    advice->suggestion = cw_strdup(of->suggestion);
    const reading *own = cw_map_find(&a->readings, &worst->rank);
    *CW_PUSH(&advice->figures, cw_value) =
        cw_keyed("counter", cw_text(cw_symbols_text(&a->survey.symbols, own->name[of->topic])));
    describe_cost(own, of, advice);
    cw_array_free(&others);
}

static void describe_none(const rule *of, const cw_array *shares, cw_advice *advice)
{
    double most = shares->count ? CW_AT(shares, cw_share, shares->count - 1)->amount : 0;
    cw_phrase amount = amount_phrase(of, most);
    if (most <= 0) {
        advice->evidence = cw_format("No rank %s %s.", of->verb, of->nothing);
    } else if (shares->count == 1) {
        advice->status = CW_ADVICE_NO_DATA;
        advice->evidence = cw_format("The one rank with statistics %s %s%s, and has no peers.",
                                     of->verb, amount.text, of->object);
        advice->suggestion = cw_strdup("Import the statistics of the other ranks too.");
    } else {
        advice->evidence = cw_format(
            "The median of %zu ranks %s %s%s, and the highest %s. None stands out.", shares->count,
            of->verb, amount_phrase(of, cw_shares_median(shares)).text, of->object, amount.text);
    }
}

static void keep_wanted(cw_array *outliers, int64_t rank)
{
    size_t kept = 0;
    CW_EACH (const cw_outlier, outlier, outliers) {
        if (cw_passes(rank, outlier->rank))
            *CW_AT(outliers, cw_outlier, kept++) = *outlier;
    }
    outliers->count = kept;
}

static cw_error *apply(const advisor *a, const rule *of, cw_advice_fn *emit, void *context)
{
    bool counts = of->topic == CW_OF_TIMEOUTS, is_shuffle = is_of_shuffle(of->topic);
    /* Payloads are what the data dictates, so even a wide scatter of them is a finding. */
    cw_outlier_test test = {is_shuffle ? UNEVEN : FAR_MORE, counts ? 0 : a->least_bytes,
                            !is_shuffle, counts};
    cw_array shares = {0}, outliers = {0};
    list_shares(a, of->topic, &shares);
    cw_find_outliers(&shares, &test, &outliers);
    int64_t wanted = a->survey.request->filter.rank;
    bool has_others = outliers.count > 0;
    keep_wanted(&outliers, wanted);

    cw_finding finding = {.ranks = CW_MAP(cw_rank_cost, 1)};
    cw_advice advice = {of->name, CW_LINK_UNKNOWN,    CW_ADVICE_CLEAR,
                        &finding, {CW_NULL, CW_NULL}, NAN};
    CW_EACH (const cw_outlier, outlier, &outliers)
        cw_map_insert(&finding.ranks, &outlier->rank, NULL);
    if (outliers.count)
        describe_outliers(a, of, &outliers, shares.count - 1, &advice);
    else if (has_others)
        advice.evidence = cw_format("Rank %ld does not stand out, but another does.", (long)wanted);
    else
        describe_none(of, &shares, &advice);
    if (shares.count) {
        add_figure(&advice, counts ? "most" : "most_bytes",
                   CW_AT(&shares, cw_share, shares.count - 1)->amount);
        add_figure(&advice, counts ? "median" : "median_bytes", cw_shares_median(&shares));
    }
    cw_error *error = emit(context, advice);
    cw_map_free(&finding.ranks);
    cw_array_free(&shares);
    cw_array_free(&outliers);
    return error;
}

static cw_error *advise(advisor *a, cw_request *request, cw_advice_fn *emit, void *context)
{
    cw_filter peers = request->filter;
    peers.rank = CW_NULL;
    CW_TRY(cw_survey_plan(&a->survey, request, &peers));
    CW_TRY(read_ranks(a));
    a->least_bytes =
        fmax(LEAST_BYTES, LEAST_SHARE_OF_SHUFFLE * median_of(a, CW_OF_SHUFFLE_RECEIVED_BYTES));
    for (size_t i = 0; i < CW_COUNT(rules) && a->readings.items.count; i++)
        CW_TRY(apply(a, &rules[i], emit, context));
    return cw_survey_note_gaps(&a->survey);
}

cw_error *cw_advise_on_counters(cw_request *request, cw_advice_fn *emit, void *context)
{
    int64_t first_rank;
    CW_TRY(cw_counters_next_rank(&request->data, 0, &first_rank));
    if (first_rank == CW_NULL || request->filter.type != CW_NULL)
        return NULL;
    advisor a = {.topics = CW_MAP(known_topic, 1),
                 .readings = CW_MAP(reading, 1),
                 .sets = CW_MAP(cw_symbol, 1),
                 .users = CW_MAP(set_user, 2)};
    cw_error *error = advise(&a, request, emit, context);
    cw_survey_free(&a.survey);
    cw_map_free(&a.topics);
    cw_map_free(&a.readings);
    cw_map_free(&a.sets);
    cw_map_free(&a.users);
    return error;
}
