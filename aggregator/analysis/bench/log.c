#include "aggregator/analysis/bench/log.h"

#include <inttypes.h>
#include <string.h>

#include "aggregator/analysis/phrase.h"

typedef struct {
    cw_bench_run *run;
    cw_symbols *texts;
    cw_array *warnings;
} settling;

void cw_bench_statement_inherit(cw_bench_statement *statement, const cw_bench_statement *earlier)
{
    if (!statement->collective)
        statement->collective = earlier->collective;
    if (!statement->aggregation)
        statement->aggregation = earlier->aggregation;
    statement->ranks = cw_or(statement->ranks, earlier->ranks);
    statement->hosts = cw_or(statement->hosts, earlier->hosts);
    statement->mask = cw_or(statement->mask, earlier->mask);
    statement->iterations = cw_or(statement->iterations, earlier->iterations);
    statement->warmups = cw_or(statement->warmups, earlier->warmups);
}

static bool lists(const char *list, const char *word)
{
    return strstr(cw_phrase_of(",%s,", list).text, cw_phrase_of(",%s,", word).text);
}

static void contradict(const settling *self, const char *what, const char *shown)
{
    if (self->warnings)
        *CW_PUSH(self->warnings, const char *) = cw_bench_text(
            self->texts, cw_phrase_of("--%s is not applied to run %" PRId64 ", which shows %s",
                                      what, self->run->number, shown)
                             .text);
}

static void mark_stated(const settling *self, const char *what)
{
    cw_bench_add_to_list(&self->run->facts, "stated", what, self->texts);
}

static void settle_number(const settling *self, const char *what, int64_t *own, int64_t stated)
{
    if (stated == CW_NULL || stated == *own)
        return;
    if (*own != CW_NULL) {
        contradict(self, what, cw_phrase_of("%" PRId64, *own).text);
        return;
    }
    *own = stated;
    mark_stated(self, what);
}

static void settle_collective(const settling *self, const char *stated)
{
    cw_bench_run *run = self->run;
    const char *candidates = cw_bench_fact_of(&run->facts, "candidates");
    if (!stated || cw_bench_is(run->collective, stated))
        return;
    /* Only one that was inferred has candidates too. */
    if (run->collective && !(candidates && lists(candidates, stated))) {
        contradict(self, "collective", run->collective);
    } else if (!candidates || lists(candidates, stated)) {
        run->collective = stated;
        mark_stated(self, "collective");
    }
}

/* CW_NULL if the ranks are unknown. */
static int64_t groups_made_by(int64_t mask, int64_t ranks)
{
    int64_t groups = ranks > 0 ? 1 : CW_NULL;
    for (int bit = 0; bit < 31 && INT64_C(1) << bit < ranks; bit++)
        groups <<= mask >> bit & 1;
    return groups;
}

static void settle_mask(const settling *self, int64_t stated)
{
    cw_bench_run *run = self->run;
    cw_bench_mask_text text;
    if (stated == CW_NULL || stated == run->mask)
        return;
    const char *inferred = cw_bench_fact_of(&run->facts, "inferred");
    int64_t groups = groups_made_by(stated, run->ranks);
    if (run->mask != CW_NULL) {
        contradict(self, "mask", cw_bench_mask_name(run->mask, text));
    } else if (run->groups > 1 && !(inferred && lists(inferred, "groups"))) {
        contradict(self, "mask", "groups that no mask makes");
    } else if (run->groups > 1 && run->groups != groups) {
        contradict(self, "mask", cw_phrase_of("%" PRId64 " groups", run->groups).text);
    } else {
        settle_number(self, "mask", &run->mask, stated);
        if (groups > 1) {
            run->groups = groups;
            run->group_ranks = cw_or(run->group_ranks, (run->ranks - 1) / groups + 1);
        }
    }
}

static void settle_run(const settling *self, const cw_bench_statement *stated)
{
    cw_bench_run *run = self->run;
    settle_collective(self, stated->collective);
    if (stated->aggregation && !run->aggregation) {
        run->aggregation = stated->aggregation;
        mark_stated(self, "aggregation");
    } else if (stated->aggregation && stated->aggregation != run->aggregation) {
        contradict(self, "aggregation", cw_bench_aggregation_name(run->aggregation));
    }
    settle_number(self, "ranks", &run->ranks, stated->ranks);
    settle_number(self, "nodes", &run->hosts, stated->hosts);
    settle_number(self, "iterations", &run->iterations, stated->iterations);
    settle_number(self, "warmups", &run->warmups, stated->warmups);
    settle_mask(self, stated->mask);
    if (run->mask == 0)
        run->group_ranks = cw_or(run->group_ranks, run->ranks);
}

void cw_bench_log_settle(cw_bench_log *log, cw_symbols *texts, cw_array *warnings)
{
    int64_t number = 0;
    CW_EACH (cw_bench_run, run, &log->runs) {
        run->file = log->file;
        run->number = ++number;
        settle_run(&(settling){run, texts, warnings}, &log->stated);
    }
}

cw_error *cw_bench_log_check(const cw_bench_log *log)
{
    CW_EACH (const cw_bench_run, run, &log->runs) {
        if (run->collective || !run->rows.count)
            continue;
        const char *candidates = cw_bench_fact_of(&run->facts, "candidates");
        cw_phrase choice = cw_phrase_of("%s", candidates ? candidates : "NAME");
        for (char *comma = choice.text; (comma = strchr(comma, ','));)
            *comma = '|';
        return cw_error_new(CW_USAGE,
                            "run %" PRId64 " does not name its collective, and its rows %s; "
                            "say which it was with --collective %s",
                            run->number, candidates ? "fit only these" : "do not tell",
                            choice.text);
    }
    return NULL;
}

static bool number_stays(int64_t earlier, int64_t later)
{
    return earlier == CW_NULL || earlier == later;
}

static bool text_stays(const char *earlier, const char *later)
{
    return !earlier || cw_bench_is(earlier, later);
}

static bool time_stays(const cw_bench_timing *earlier, const cw_bench_timing *later)
{
    return isnan(earlier->latency_s) || earlier->latency_s == later->latency_s;
}

static bool lists_continue(const cw_bench_run *later, const cw_bench_run *earlier)
{
    bool same = earlier->rows.count <= later->rows.count &&
                earlier->host_names.count <= later->host_names.count;
    for (size_t i = 0; same && i < earlier->host_names.count; i++)
        same = cw_bench_is(*CW_AT(&earlier->host_names, const char *, i),
                           *CW_AT(&later->host_names, const char *, i));
    for (size_t i = 0; same && i < earlier->rows.count; i++) {
        const cw_bench_row *a = CW_AT(&earlier->rows, cw_bench_row, i);
        const cw_bench_row *b = CW_AT(&later->rows, cw_bench_row, i);
        same = a->size_bytes == b->size_bytes && text_stays(a->dtype, b->dtype) &&
               time_stays(&a->in_place, &b->in_place) &&
               time_stays(&a->out_of_place, &b->out_of_place);
    }
    return same;
}

static bool run_continues(const cw_bench_run *later, const cw_bench_run *earlier)
{
    if (earlier->status != CW_BENCH_INCOMPLETE && earlier->status != later->status)
        return false;
    /* Before its first row, the list of its ranks may have been cut. */
    if (earlier->rows.count &&
        (earlier->ranks != later->ranks || !number_stays(earlier->mask, later->mask) ||
         earlier->aggregation != later->aggregation || earlier->memory != later->memory))
        return false;
    return text_stays(earlier->collective, later->collective) &&
           number_stays(earlier->iterations, later->iterations) &&
           number_stays(earlier->warmups, later->warmups) && lists_continue(later, earlier);
}

bool cw_bench_log_continues(const cw_bench_log *later, const cw_bench_log *earlier)
{
    bool same = earlier->runs.count <= later->runs.count;
    for (size_t i = 0; same && i < earlier->runs.count; i++)
        same = run_continues(CW_AT(&later->runs, cw_bench_run, i),
                             CW_AT(&earlier->runs, cw_bench_run, i));
    return same;
}

size_t cw_bench_log_rows(const cw_bench_log *log)
{
    size_t rows = 0;
    CW_EACH (const cw_bench_run, run, &log->runs)
        rows += run->rows.count;
    return rows;
}

void cw_bench_add_to_list(cw_array *facts, const char *name, const char *word, cw_symbols *texts)
{
    const char *list = cw_bench_fact_of(facts, name);
    cw_phrase longer = cw_phrase_of("%s%s%s", list ? list : "", list ? "," : "", word);
    cw_bench_set_fact(facts, name, cw_bench_text(texts, longer.text));
}
