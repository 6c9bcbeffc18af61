/* What nccl-tests write with -J. It holds their whole environment and command line, of which only
 * single settings are taken. */
#include <stdlib.h>
#include <string.h>

#include "agent/importers/json_stream.h"
#include "cli/bench/logs/environment.h"
#include "cli/bench/logs/formats.h"
#include "cli/bench/logs/reader.h"

enum {
    MOST_RANKS_IN_A_PROCESS = 256
};

typedef struct {
    cw_run_draft draft;
    int64_t threads, gpus;
    int64_t processes;
} json_reader;

static const char *text_of(const cw_json *object, const char *key)
{
    return object && object->type == CW_JSON_OBJECT ? cw_json_text(cw_json_field(object, key))
                                                    : NULL;
}

static const char *trimmed(const char *text)
{
    return text ? text + strspn(text, " ") : NULL;
}

/* Every option but -h has a value, and getopt_long takes any unique start of a long one. */
static const char *average_option(const cw_json *args)
{
    const char *value = "1";
    bool is_next = false;
    CW_JSON_EACH (arg, args) {
        const char *word = cw_json_text(arg);
        if (!word)
            continue;
        size_t length = strcspn(word, "=");
        bool is_long = length > 3 && strncmp(word, "--average", length) == 0;
        if (is_next)
            value = word;
        else if (is_long && word[length])
            value = word + length + 1;
        else if (strncmp(word, "-a", 2) == 0 && word[2])
            value = word + 2;
        is_next = !is_next && (strcmp(word, "-a") == 0 || (is_long && !word[length]));
    }
    return value;
}

static void take_args(cw_run_draft *draft, const cw_json *args)
{
    if (args->type != CW_JSON_ARRAY || args->span < 2 || !cw_json_text(args + 1))
        return;
    draft->run.collective = cw_bench_collective_named(cw_json_text(args + 1));
    int64_t average = cw_whole_value(average_option(args));
    if (average >= 0 && average <= CW_BENCH_MAX - CW_BENCH_RANK_0)
        draft->run.aggregation = (cw_bench_aggregation)(CW_BENCH_RANK_0 + average);
}

static void take_device(json_reader *self, const cw_json *device)
{
    cw_run_draft *draft = &self->draft;
    int64_t each = cw_min(self->threads * self->gpus, MOST_RANKS_IN_A_PROCESS);
    draft->ranks_per_process = each;
    for (int64_t i = 0; i < each; i++) {
        cw_rank_place place = {self->processes * each + i,
                               cw_whole_value(text_of(device, "group"))};
        cw_draft_add_rank(draft, place, text_of(device, "hostname"),
                          text_of(device, "device_info"));
    }
    self->processes++;
}

static void take_setting(json_reader *self, const char *key, const cw_json *value)
{
    cw_bench_run *run = &self->draft.run;
    int64_t number = cw_whole_value(cw_json_text(value));
    if (strcmp(key, "devices") == 0 && value->type == CW_JSON_OBJECT)
        take_device(self, value);
    else if (strcmp(key, "nthreads") == 0)
        self->threads = cw_min(cw_max(number, 1), MOST_RANKS_IN_A_PROCESS);
    else if (strcmp(key, "ngpus") == 0)
        self->gpus = cw_min(cw_max(number, 1), MOST_RANKS_IN_A_PROCESS);
    else if (strcmp(key, "warmup_iters") == 0)
        run->warmups = number;
    else if (strcmp(key, "iterations") == 0)
        run->iterations = number;
    else if (strcmp(key, "validation") == 0 && number != CW_NULL)
        run->validates = number > 0;
    else if (strcmp(key, "step_factor") == 0)
        cw_draft_set(&self->draft, &run->facts, "step-factor", cw_json_text(value));
}

static cw_bench_timing timing_of(cw_run_draft *draft, const cw_json *result, const char *placement)
{
    const cw_json *figures = cw_json_field(result, placement);
    const cw_json *iterations = cw_json_field(result, cw_phrase_of("%s_per_iter", placement).text);
    if (text_of(figures, "cpu_time"))
        cw_log_reading_warn(draft->reading, "its times are the CPU's (-C 1), and no latencies");
    return (cw_bench_timing){cw_real_number(text_of(figures, "time")) / 1e6,
                             cw_real_number(text_of(figures, "bus_bw")),
                             cw_real_number(text_of(figures, "nwrong")),
                             cw_real_number(text_of(iterations, "max_us")) / 1e6};
}

static void take_result(cw_run_draft *draft, const cw_json *result)
{
    cw_bench_row row = {.size_bytes = cw_whole_value(text_of(result, "size"))};
    if (row.size_bytes == CW_NULL)
        return;
    row.count = cw_whole_value(text_of(result, "count"));
    row.dtype = trimmed(text_of(result, "type"));
    row.redop = trimmed(text_of(result, "redop"));
    row.root = cw_whole_value(trimmed(text_of(result, "root")));
    row.in_place = timing_of(draft, result, "in_place");
    row.out_of_place = timing_of(draft, result, "out_of_place");
    draft->has_blank_redop |= row.redop && !*row.redop;
    cw_draft_add_row(draft, row);
}

static void take_verdict(cw_run_draft *draft, const cw_json *verdict)
{
    if (verdict->type != CW_JSON_OBJECT)
        return;
    const cw_json *okay = cw_json_field(verdict, "okay");
    bool is_okay = okay && (okay->type == CW_JSON_TRUE || cw_bench_is(cw_json_text(okay), "true"));
    draft->verdict = is_okay && !(cw_real_number(text_of(verdict, "count")) > 0)
                         ? CW_VERDICT_OK
                         : CW_VERDICT_FAILED;
}

static cw_json_choice choose(void *context, const cw_json_path *path, cw_json_type type)
{
    (void)context;
    if (!path->depth)
        return CW_JSON_ENTER;
    const char *key = path->keys[path->depth - 1];
    bool is_long = path->depth == 1 ? strcmp(key, "args") != 0 && strcmp(key, "out_of_bounds") != 0
                                    : path->depth == 2 && strcmp(key, "devices") == 0;
    return is_long && type >= CW_JSON_ARRAY ? CW_JSON_ENTER : CW_JSON_TAKE;
}

static cw_error *take(void *context, const cw_json_path *path, const cw_json *value)
{
    json_reader *self = context;
    cw_run_draft *draft = &self->draft;
    const char *key = path->depth ? path->keys[0] : "", *text = cw_json_text(value);
    if (strcmp(key, "args") == 0)
        take_args(draft, value);
    else if (strcmp(key, "env") == 0 && text)
        cw_keep_variable(draft->reading, &draft->run.environment, text);
    else if (strcmp(key, "nccl_version") == 0)
        cw_draft_set(draft, &draft->run.versions, "nccl", cw_library_version(text).text);
    else if (strcmp(key, "start_time") == 0)
        cw_draft_set(draft, &draft->run.facts, "started", text);
    else if (strcmp(key, "config") == 0 && path->depth > 1)
        take_setting(self, path->keys[1], value);
    else if (strcmp(key, "results") == 0 && !cw_log_reading_is_full(draft->reading))
        take_result(draft, value);
    else if (strcmp(key, "out_of_bounds") == 0)
        take_verdict(draft, value);
    else if (strcmp(key, "errors") == 0 && text && *text)
        cw_draft_fail(draft, "it reports an error");
    return NULL;
}

static void read_json(cw_input *input, cw_log_reading *reading)
{
    json_reader self = {cw_draft_new(reading, "nccl-tests"), 1, 1};
    cw_run_draft *draft = &self.draft;
    cw_error *damage;
    cw_error_free(cw_json_stream(input, &(cw_json_reader){&self, choose, take}, &damage));
    /* Its own message could quote the environment. */
    if (damage)
        cw_draft_fail(draft, "its JSON is cut short or damaged");
    cw_error_free(damage);
    draft->declared_mask =
        cw_mask_number(cw_bench_fact_of(&draft->run.environment, "NCCL_TESTS_SPLIT_MASK"));
    cw_array *versions = &draft->run.versions;
    if (cw_bench_is(draft->run.suite, "rccl-tests")) {
        cw_bench_set_fact(versions, "rccl", cw_bench_fact_of(versions, "nccl"));
        cw_bench_set_fact(versions, "nccl", NULL);
    }
    cw_draft_finish(draft);
}

cw_format_reader *cw_nccl_json_reader(cw_bytes head)
{
    if (cw_first_sign(head) != '{')
        return NULL;
    return (cw_head_has(head, "\"args\"") && cw_head_has(head, "\"start_time\"")) ||
                   cw_head_has(head, "\"nccl_version\"") || cw_head_has(head, "\"bus_bw\"")
               ? read_json
               : NULL;
}
