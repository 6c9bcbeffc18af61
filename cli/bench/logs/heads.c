#include "cli/bench/logs/heads.h"

#include <string.h>

#include "aggregator/analysis/phrase.h"
#include "cli/bench/logs/environment.h"
#include "cli/bench/logs/reader.h"
#include "common/memory.h"

static cw_phrase first_word(const char *text)
{
    return cw_phrase_of("%.*s", text ? (int)strcspn(text, " ") : 0, text ? text : "");
}

static bool is_rank_line(const cw_line *line)
{
    const char *const *words = cw_words_after(line, "#");
    return words && cw_bench_is(words[0], "Rank") && cw_whole_number(words[1]) != CW_NULL &&
           cw_word_after(line, "on") && cw_words_after(line, "device");
}

cw_run_part cw_part_of(const cw_line *line)
{
    const char *text = line->text;
    if (strstr(text, "Out of bounds values"))
        return CW_PART_VERDICT;
    if (!strchr(text, '#'))
        return CW_PART_NONE;
    return strstr(text, "ccl-tests version ")            ? CW_PART_BANNER
           : strstr(text, "# Collective test starting:") ? CW_PART_NAME
           : strstr(text, "# nThread")                   ? CW_PART_SETTINGS
           : strstr(text, "# Using devices")             ? CW_PART_DEVICES
           : is_rank_line(line)                          ? CW_PART_RANK
                                                         : CW_PART_NONE;
}

static void read_banner(const cw_line *line, cw_run_draft *draft)
{
    bool is_rccl = strstr(line->text, "rccl-tests");
    cw_array *versions = &draft->run.versions;
    draft->run.suite = is_rccl ? "rccl-tests" : "nccl-tests";
    cw_draft_set(draft, versions, "suite", cw_word_after(line, "version"));
    cw_draft_set(draft, versions, is_rccl ? "rccl" : "nccl",
                 cw_library_version(first_word(cw_text_after(line->text, "-library=")).text).text);
}

static void read_name(const cw_line *line, cw_run_draft *draft)
{
    const char *name = cw_word_after(line, "starting:");
    if (!name)
        return;
    const char *known = cw_bench_collective_named(name), *suffix = strstr(name, "_perf");
    int length = (int)(suffix ? (size_t)(suffix - name) : strlen(name));
    draft->run.collective =
        known ? known : cw_draft_text(draft, cw_phrase_of("%.*s", length, name).text);
}

/* The number after the one or the other spelling. */
static int64_t setting_of(const char *text, const char *name, const char *other_name)
{
    const char *value = cw_text_after(text, name);
    value = value || !other_name ? value : cw_text_after(text, other_name);
    return cw_whole_number(first_word(value).text);
}

static void read_settings(const cw_line *line, cw_run_draft *draft)
{
    cw_bench_run *run = &draft->run;
    const char *text = line->text, *warmups = cw_text_after(text, "warmup iters:");
    if (strstr(text, "nThreads:"))
        run->suite = "rccl-tests";
    int64_t threads = setting_of(text, "nThreads:", "nThread "),
            gpus = setting_of(text, "nGpus:", "nGpus ");
    if (threads > 0 && gpus > 0 && threads <= INT16_MAX && gpus <= INT16_MAX)
        draft->ranks_per_process = threads * gpus;
    run->warmups = cw_or(setting_of(text, "warmup iters:", "warmupIters:"), run->warmups);
    run->iterations = cw_or(setting_of(warmups ? warmups : text, " iters:", NULL), run->iterations);
    int64_t validations = setting_of(text, "validation:", NULL);
    run->validates = validations == CW_NULL ? CW_NULL : validations > 0;
    cw_phrase step = first_word(cw_text_after(text, "step:"));
    char *unit = strstr(step.text, "(factor)");
    if (unit) {
        *unit = '\0';
        cw_draft_set(draft, &run->facts, "step-factor", step.text);
    }
}

static void read_rank(const cw_line *line, cw_run_draft *draft)
{
    const char *bus = strstr(line->text, "device"), *device = cw_text_after(bus, "]");
    /* Only rccl-tests give the bus id with its function, and they may not name the device. */
    if (strstr(bus, ".0]") && cw_bench_is(draft->run.suite, "nccl-tests"))
        draft->run.suite = "rccl-tests";
    cw_rank_place place = {cw_whole_number(cw_word_after(line, "Rank")),
                           cw_whole_number(cw_word_after(line, "Group"))};
    cw_draft_add_rank(draft, place, cw_word_after(line, "on"), device);
    if (cw_bench_is(device, "host-memory"))
        draft->run.memory = CW_BENCH_HOST_MEMORY;
}

static void read_verdict(const cw_line *line, cw_run_draft *draft)
{
    const char *verdict = cw_text_after(line->text, "Out of bounds values");
    if (strstr(verdict, "FAILED") || setting_of(verdict, ":", NULL) > 0)
        draft->verdict = CW_VERDICT_FAILED;
    else if (strstr(verdict, " OK") && !draft->verdict)
        draft->verdict = CW_VERDICT_OK;
}

void cw_read_part(cw_run_part part, const cw_line *line, cw_run_draft *draft)
{
    if (part == CW_PART_BANNER)
        read_banner(line, draft);
    else if (part == CW_PART_NAME)
        read_name(line, draft);
    else if (part == CW_PART_SETTINGS)
        read_settings(line, draft);
    else if (part == CW_PART_RANK)
        read_rank(line, draft);
    else if (part == CW_PART_VERDICT)
        read_verdict(line, draft);
}

void cw_read_remark(const cw_line *line, cw_run_draft *draft)
{
    const char *text = line->text, *test = strstr(text, ": Test ");
    if (test && (strstr(test, " failure") || strstr(test, "Test timeout"))) {
        while (test > text && test[-1] != ' ')
            test--;
        cw_draft_fail(draft, test);
    }
    if (strstr(text, "# Errors with asterisks"))
        draft->run.suite = "rccl-tests";
    int64_t largest = setting_of(text, "# Reducing maxBytes to", NULL);
    if (largest != CW_NULL && !draft->run.skips.count)
        *CW_PUSH(&draft->run.skips, cw_bench_skip) =
            (cw_bench_skip){NULL, cw_sum(largest, 1), "the suite had too little memory"};
}

static void read_variable(const char *text, cw_log_reading *reading, cw_array *environment)
{
    const char *exported = cw_text_after(text, "+ export ");
    const char *logged = cw_text_after(text, " set by environment to ");
    if (exported) {
        exported += *exported == '\'';
        cw_keep_variable(reading, environment,
                         cw_phrase_of("%.*s", (int)strcspn(exported, "'"), exported).text);
    } else if (logged) {
        cw_phrase value = cw_phrase_of("%s", logged);
        size_t length = strlen(value.text);
        if (length && value.text[length - 1] == '.')
            value.text[length - 1] = '\0';
        cw_keep_variable(
            reading, environment,
            cw_phrase_of("%s=%s", first_word(cw_text_after(text, "NCCL INFO")).text, value.text)
                .text);
    }
}

void cw_read_surroundings(const cw_line *line, cw_log_reading *reading, cw_bench_run *run)
{
    static const struct {
        const char *marker, *name;
        bool is_of_rccl;
    } versions[] = {
        {"rccl-tests: Version ", "suite", true}, {"RCCL version", "rccl", true},
        {"HIP version", "hip", false},           {"ROCm version", "rocm", false},
        {"NCCL version ", "nccl", false},        {"cudaDriverVersion ", "cuda-driver", false},
    };
    read_variable(line->text, reading, &run->environment);
    for (size_t i = 0; strstr(line->text, "ersion") && i < CW_COUNT(versions); i++) {
        const char *text = cw_text_after(line->text, versions[i].marker);
        cw_phrase version = first_word(text ? text + strspn(text, ": ") : NULL);
        if (!*version.text)
            continue;
        cw_bench_set_fact(&run->versions, versions[i].name,
                          cw_bench_text(reading->texts, version.text));
        if (versions[i].is_of_rccl && (!run->suite || cw_bench_is(run->suite, "nccl-tests")))
            run->suite = "rccl-tests";
    }
}
