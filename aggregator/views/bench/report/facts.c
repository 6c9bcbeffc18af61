/* The reporting list. An item is what `bench describe` was told, or else what every run that the
 * report rests on says, or else missing. */
#include <stdlib.h>
#include <string.h>

#include "aggregator/views/bench/report/report.h"
#include "aggregator/views/document/markup.h"

#define PROJECTED "projected-"

enum {
    MOST_VALUES = 12 /* That are listed where runs differ. */
};

/* Appends what a run says of an item to `text`, or nothing. */
typedef void reader(const cw_bench_run *run, const char *name, cw_array *text);

typedef struct {
    const char *name, *label;
    /* What to tell `bench describe`. If it begins with "--", the flags of `bench import` instead,
     * since the item bears on the cells; then nothing else can answer it. */
    const char *question;
    reader *read;
    bool is_of_unit;        /* It is taken from runs on the whole unit alone. */
    bool is_of_measurement; /* A projected system has none of its own. */
} item;

static void add(cw_array *text, const char *words)
{
    if (words)
        cw_array_append_text(text, words);
}

static void add_count(cw_array *text, int64_t count)
{
    add(text, count == CW_NULL ? NULL : cw_count_phrase(count).text);
}

static void read_fact(const cw_bench_run *run, const char *name, cw_array *text)
{
    add(text, cw_bench_fact_of(&run->facts, name));
}

static void read_count(const cw_bench_run *run, const char *name, cw_array *text)
{
    if (!strcmp(name, "nodes"))
        add_count(text, run->hosts);
    else if (!strcmp(name, "iterations"))
        add_count(text, run->iterations);
    else if (!strcmp(name, "warmups"))
        add_count(text, run->warmups);
    else if (!strcmp(name, "accelerators") && run->memory == CW_BENCH_HOST_MEMORY)
        add(text, "none were used");
    else if (strcmp(name, "ranks-per-node") != 0)
        add_count(text, run->ranks); /* The suites give each rank an accelerator. */
    else if (run->ranks > 0 && run->hosts > 0)
        add(text, cw_phrase_of("%g", (double)run->ranks / (double)run->hosts).text);
}

static cw_phrase grouping_phrase(int64_t mask, int64_t groups, int64_t ranks)
{
    cw_bench_mask_text name;
    if (!mask)
        return cw_phrase_of("0x0: one group of %ld ranks", (long)ranks);
    if (mask == 1)
        return cw_phrase_of("0x1: the even and the odd ranks, %ld in the first group", (long)ranks);
    return cw_phrase_of("%s: %s groups, %ld ranks in the first",
                        mask == CW_NULL ? "no mask" : cw_bench_mask_name(mask, name),
                        cw_count_phrase(groups).text, (long)ranks);
}

static void read_grouping(const cw_bench_run *run, const char *name, cw_array *text)
{
    (void)name;
    int64_t ranks = cw_or(run->group_ranks, run->mask ? CW_NULL : run->ranks);
    if (ranks != CW_NULL && (run->mask != CW_NULL || run->groups > 1))
        add(text, grouping_phrase(run->mask, run->groups, ranks).text);
}

static bool is_library(const cw_bench_run *run, const char *version)
{
    if (cw_bench_is(run->suite, "osu") || cw_bench_is(run->suite, "commwatch"))
        return !strcmp(version, "mpi");
    return strstr(version, "ccl") != NULL;
}

static void read_library(const cw_bench_run *run, const char *name, cw_array *text)
{
    (void)name;
    CW_EACH (const cw_bench_fact, version, &run->versions) {
        if (is_library(run, version->name))
            cw_markup(text, "%s%s %s", text->count ? ", " : "", version->name, version->value);
    }
}

static void read_suite(const cw_bench_run *run, const char *name, cw_array *text)
{
    const char *version = cw_bench_fact_of(&run->versions, name);
    if (!version && cw_bench_is(run->suite, "commwatch"))
        version = cw_bench_fact_of(&run->versions, run->suite);
    if (version && run->suite && !strncmp(version, run->suite, strlen(run->suite)))
        add(text, version);
    else if (version && run->suite)
        cw_markup(text, "%s %s", run->suite, version);
}

static void read_environment(const cw_bench_run *run, const char *name, cw_array *text)
{
    (void)name;
    CW_EACH (const cw_bench_fact, variable, &run->environment) {
        if (strncmp(variable->name, "NCCL_TESTS_SPLIT", strlen("NCCL_TESTS_SPLIT")) != 0)
            cw_markup(text, "%s%s=%s", text->count ? " " : "", variable->name, variable->value);
    }
    /* A script of ours records every variable that is set. */
    if (!text->count && run->purpose)
        add(text, "no variable that tunes communication was set");
}

static void read_buffer_mode(const cw_bench_run *run, const char *name, cw_array *text)
{
    (void)name;
    add(text, cw_buffer_mode_of(run));
}

static void read_aggregation(const cw_bench_run *run, const char *name, cw_array *text)
{
    (void)name;
    add(text, cw_bench_aggregation_name(run->aggregation));
}

/* What a log says that bears on the item, without answering it. */
static void read_hint(const cw_bench_run *run, const char *name, cw_array *text)
{
    if (!strcmp(name, "hardware"))
        read_fact(run, "device", text);
    if (!strcmp(name, "suite"))
        add(text, run->suite);
    CW_EACH (const cw_bench_fact, version, &run->versions) {
        if (!strcmp(name, "system-software") && !is_library(run, version->name) &&
            !cw_bench_is(version->name, "suite") && !cw_bench_is(version->name, "commwatch"))
            cw_markup(text, "%s%s %s", text->count ? ", " : "", version->name, version->value);
    }
}

static const item items[] = {
    {"nodes", "Nodes", "--nodes N", read_count, true},
    {"accelerators", "Accelerators", "--ranks N", read_count, true},
    {"ranks-per-node", "Ranks per node", "--nodes N --ranks N", read_count, true},
    {"ranks", "Ranks in all", "--ranks N", read_count, true},
    {"mapping", "Rank-to-accelerator mapping", "which rank runs on which accelerator", read_fact},
    {"grouping", "Communicators", "--ranks N --mask HEX", read_grouping, true},
    {"hardware", "Hardware", "accelerators, hosts and network", read_fact},
    {"system-software", "System software", "system, driver and compiler versions", read_fact},
    {"library", "Communication library", "its name and version", read_library},
    {"suite", "Test suite", "its name and version or commit", read_suite},
    {"build-options", "Build options", "how the library and the suite were built", read_fact},
    {"environment", "Execution environment", "launcher and variables", read_environment},
    {"buffer-mode", "Buffer mode", "in place or out of place", read_buffer_mode, false, true},
    {"iterations", "Timed iterations", "--iterations N", read_count, false, true},
    {"warmups", "Warm-up iterations", "--warmups N", read_count, false, true},
    {"aggregation", "Timing aggregation", "--aggregation mean|max", read_aggregation, false, true},
    {"source-changes", "Source-code modifications", "none, or each as baseline or optimized",
     read_fact},
};

static bool is_described(const item *asked)
{
    return asked->question[0] != '-';
}

static bool rests_on(const cw_bench_report *report, const item *asked, const cw_bench_run *run)
{
    if (!cw_bench_run_is_sound(run) || run->memory != report->scope.memory || !run->rows.count)
        return false;
    return !asked->is_of_unit ||
           (run->hosts == report->scope.nodes && run->ranks == report->scope.ranks);
}

typedef struct {
    char *text; /* Owned; "" if nothing is known. */
    const char *source;
    size_t runs, silent_runs;
} answer;

static answer ask_logs(const cw_bench_report *report, const item *asked, reader *read)
{
    answer found = {.source = "logs"};
    cw_symbols seen = {0};
    cw_array joined = {0}, text = {0};
    size_t values = 0;
    CW_EACH (const cw_bench_run, run, &report->system->runs) {
        if (!rests_on(report, asked, run))
            continue;
        text.count = 0;
        read(run, asked->name, &text);
        if (!is_described(asked) && cw_bench_fact_of(&run->facts, "stated"))
            found.source = "logs, and flags of their import";
        found.runs++;
        found.silent_runs += !text.count;
        cw_array_append(&text, "", 1);
        size_t before = seen.texts.items.count;
        const char *value = cw_bench_text(&seen, text.items);
        if (*value && seen.texts.items.count > before && values++ < MOST_VALUES)
            cw_markup(&joined, "%s%s", joined.count ? "; " : "", value);
    }
    if (values > MOST_VALUES)
        cw_markup(&joined, "; and %zu more", values - MOST_VALUES);
    cw_array_append(&joined, "", 1);
    found.text = joined.items;
    cw_array_free(&text);
    cw_symbols_free(&seen);
    return found;
}

static char *projected_grouping(const cw_projection *projection)
{
    int64_t ranks = projection->target.nodes * projection->target.ranks_per_node;
    return cw_format("%s; %s", grouping_phrase(0, 1, ranks).text,
                     grouping_phrase(1, 2, ranks - ranks / 2).text);
}

/* The projected system's shape follows from the request. The rest only its user knows. */
static answer ask_projection(const cw_projection *projection, const item *asked)
{
    const cw_projection_target *target = &projection->target;
    cw_bench_run shape = {.memory = target->memory,
                          .hosts = target->nodes,
                          .ranks = target->nodes * target->ranks_per_node};
    if (asked->read == read_grouping)
        return (answer){projected_grouping(projection), "request"};
    cw_array text = {0};
    if (asked->is_of_unit)
        asked->read(&shape, asked->name, &text);
    cw_array_append(&text, "", 1);
    return (answer){text.items, "request"};
}

static cw_phrase name_of(const item *asked, bool is_projected)
{
    return cw_phrase_of("%s%s", is_projected ? PROJECTED : "", asked->name);
}

static answer ask(const cw_bench_report *report, const item *asked, bool is_projected)
{
    const char *told = cw_bench_fact_of(&report->system->facts, name_of(asked, is_projected).text);
    if (told && (is_projected || is_described(asked)))
        return (answer){cw_strdup(told), "stated"};
    return is_projected ? ask_projection(report->projection, asked)
                        : ask_logs(report, asked, asked->read);
}

static bool is_missing(const answer *found)
{
    return !*found->text || found->silent_runs;
}

/* For a shell. The caller frees it. */
static char *quoted(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (!word[strspn(word, plain)])
        return cw_strdup(word);
    cw_array text = {0};
    for (const char *c = word; *c; c++)
        cw_array_append(&text, *c == '\'' ? "'\\''" : c, *c == '\'' ? 4 : 1);
    char *whole = cw_format("'%.*s'", (int)text.count, (const char *)text.items);
    cw_array_free(&text);
    return whole;
}

static void write_question(cw_bench_report *report, const item *asked, bool is_projected,
                           const answer *found)
{
    cw_document *document = &report->document;
    answer hint = is_projected ? (answer){cw_strdup("")} : ask_logs(report, asked, read_hint);
    if (*found->text)
        cw_document_cell(document, CW_TONE_MISSING, "missing for %zu of %zu runs; the others: %s",
                         found->silent_runs, found->runs, found->text);
    else
        cw_document_cell(document, CW_TONE_MISSING, "missing%s%s",
                         *hint.text ? "; the logs only say: " : "", hint.text);
    char *system = quoted(report->system->name);
    if (is_described(asked))
        cw_document_cell(document, CW_TONE_CODE, "commwatch bench describe %s %s='%s'", system,
                         name_of(asked, is_projected).text, asked->question);
    else
        cw_document_cell(document, CW_TONE_CODE, "commwatch bench import LOG... --system %s %s",
                         system, asked->question);
    free(system);
    free(hint.text);
}

static void write_list(cw_bench_report *report, bool is_projected)
{
    static const char *const headings[] = {"Item", "Value", "Source, or how to supply it", NULL};
    cw_document *document = &report->document;
    cw_document_heading(document, 3, is_projected ? "The projected system" : "The measured system");
    cw_document_begin_table(document, headings);
    for (const item *asked = items; asked < items + CW_COUNT(items); asked++) {
        if (is_projected && asked->is_of_measurement)
            continue;
        answer found = ask(report, asked, is_projected);
        cw_document_cell(document, CW_TONE_PLAIN, "%s", asked->label);
        if (is_missing(&found)) {
            write_question(report, asked, is_projected, &found);
        } else {
            cw_document_cell(document, CW_TONE_PLAIN, "%s", found.text);
            cw_document_cell(document, CW_TONE_PLAIN, "%s", found.source);
        }
        free(found.text);
    }
    cw_document_end_table(document);
}

static bool is_listed(const char *name)
{
    bool is_projected = !strncmp(name, PROJECTED, strlen(PROJECTED));
    for (const item *each = items; each < items + CW_COUNT(items); each++) {
        if (!strcmp(name, name_of(each, is_projected).text))
            return is_projected ? !each->is_of_measurement : is_described(each);
    }
    return false;
}

void cw_report_facts(cw_bench_report *report)
{
    cw_document_heading(&report->document, 2, "Configuration");
    cw_document_paragraph(&report->document, CW_TONE_PLAIN,
                          "Where runs differ, their values are listed with semicolons, and the "
                          "last table has each run's. To supply what is missing, run the command "
                          "beside it with your own words, and make the report again.");
    write_list(report, false);
    if (report->projection)
        write_list(report, true);
    CW_EACH (const cw_bench_fact, fact, &report->system->facts) {
        if (!is_listed(fact->name))
            cw_document_paragraph(&report->document, CW_TONE_PLAIN, "Also stated, %s: %s",
                                  fact->name, fact->value);
    }
}

void cw_report_missing_facts(const cw_bench_report *report, cw_array *names)
{
    for (int is_projected = 0; is_projected <= (report->projection != NULL); is_projected++) {
        for (const item *asked = items; asked < items + CW_COUNT(items); asked++) {
            if (is_projected && asked->is_of_measurement)
                continue;
            answer found = ask(report, asked, is_projected);
            if (is_missing(&found))
                *CW_PUSH(names, cw_phrase) = name_of(asked, is_projected);
            free(found.text);
        }
    }
}
