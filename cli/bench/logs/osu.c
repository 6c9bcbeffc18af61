#include "cli/bench/logs/osu.h"

#include <ctype.h>
#include <string.h>

#include "aggregator/analysis/phrase.h"
#include "cli/bench/logs/reader.h"
#include "common/memory.h"

/* It has no footer, so only its launcher can tell that it died. */
static const char *const deaths[] = {
    "srun: error",        "slurmstepd: error",  "MPI_ABORT was invoked", "exited on signal",
    "non-zero exit code", "non-zero status",    "BAD TERMINATION",       "Segmentation fault",
    "Fatal error in",     "Could Not Allocate", "died from signal",
};

const char *cw_osu_collective(const cw_line *line)
{
    const char *const *words = cw_words_after(line, "OSU");
    if (!words || !words[0] || !words[1] || !strstr(line->text, " Latency Test"))
        return NULL;
    return strcmp(words[1], "Reduce_scatter_block") == 0 ? "reduce_scatter"
                                                         : cw_bench_collective_named(words[1]);
}

void cw_osu_begin(cw_osu_table *table, const cw_line *title, cw_run_draft *draft)
{
    cw_bench_run *run = &draft->run;
    run->suite = "osu";
    run->collective = cw_osu_collective(title);
    run->mask = 0;
    /* With buffers on a device it is MPI-CUDA, MPI-ROCM or the like. */
    if (cw_bench_is(cw_word_after(title, "OSU"), "MPI"))
        run->memory = CW_BENCH_HOST_MEMORY;
    cw_draft_set(draft, &run->versions, "suite", cw_word_after(title, "Test"));
    /* Releases that do not name their type have only these. */
    *table = (cw_osu_table){.dtype = strstr(run->collective, "reduce") ? "float" : "char"};
}

static void read_datatype(cw_osu_table *table, const char *name, const cw_run_draft *draft)
{
    name += strncmp(name, "MPI_", 4) == 0 ? 4 : 0;
    cw_phrase dtype = cw_phrase_of("%.*s", (int)strcspn(name, "."), name);
    for (char *c = dtype.text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    table->dtype = cw_draft_text(draft, dtype.text);
}

/* A column's name is one word, or ends with its unit: "Avg Latency(us)", "P99 Tail Lat(us)". */
static void read_heading(cw_osu_table *table, const char *const *names, cw_run_draft *draft)
{
    *table = (cw_osu_table){table->dtype, 1};
    for (const char *first = *names; *names; names++) {
        size_t *place = strcmp(first, "Avg") == 0          ? &table->mean
                        : strcmp(first, "Max") == 0        ? &table->max
                        : strcmp(first, "Iterations") == 0 ? &table->iterations
                        : strcmp(first, "Validation") == 0 ? &table->validation
                                                           : NULL;
        if (!strchr(*names, '(') && place != &table->iterations && place != &table->validation)
            continue;
        if (place)
            *place = table->count;
        table->count++;
        first = names[1];
    }
    draft->run.aggregation = table->max ? CW_BENCH_MAX : CW_BENCH_MEAN;
    draft->run.status = table->max ? CW_BENCH_OK : CW_BENCH_AVG_ONLY;
    draft->run.validates = table->validation != 0;
}

static size_t decimals_of(const char *word)
{
    return strlen(word + strcspn(word, "."));
}

static void read_row(cw_osu_table *table, const cw_line *line, cw_run_draft *draft)
{
    const char *const *cells = line->words + table->prefix_words;
    size_t count = line->count - table->prefix_words;
    cw_bench_row row = cw_draft_blank_row();
    const char *colon = table->has_glued_prefix ? strrchr(cells[0], ':') : NULL;
    row.size_bytes = cw_whole_number(colon ? colon + 1 : cells[0]);
    if (row.size_bytes == CW_NULL || (count > 1 && isnan(cw_real_number(cells[1]))))
        return;
    if (count < table->count ||
        (!line->is_whole && decimals_of(cells[table->count - 1]) < table->decimals)) {
        if (!line->is_whole)
            cw_draft_fail(draft, "its last row is cut short");
        return;
    }
    table->decimals = decimals_of(cells[table->count - 1]);
    row.dtype = table->dtype;
    row.in_place.latency_s = cw_real_number(cells[table->max ? table->max : table->mean]) / 1e6;
    cw_draft_add_row(draft, row);
    if (table->iterations)
        draft->run.iterations =
            cw_min(draft->run.iterations, cw_whole_number(cells[table->iterations]));
    if (table->validation && strncmp(cells[table->validation], "Fail", 4) == 0)
        draft->verdict = CW_VERDICT_FAILED;
    else if (!draft->verdict)
        draft->verdict = CW_VERDICT_OK;
}

void cw_osu_read(cw_osu_table *table, const cw_line *line, cw_run_draft *draft)
{
    const char *const *comment = cw_words_after(line, "#");
    const char *datatype = cw_word_after(line, "Datatype:");
    for (size_t i = 0; i < CW_COUNT(deaths); i++) {
        if (strstr(line->text, deaths[i]))
            cw_draft_fail(draft, line->text + strspn(line->text, " "));
    }
    if (strstr(line->text, "DATA VALIDATION ERROR")) {
        draft->verdict = CW_VERDICT_FAILED;
    } else if (comment && datatype) {
        read_datatype(table, datatype, draft);
    } else if (comment && cw_bench_is(*comment, "Size")) {
        read_heading(table, comment + 1, draft);
        table->prefix_words = (size_t)(comment - line->words) - 1;
        table->has_glued_prefix = table->prefix_words && strstr(line->text, ":# Size");
        table->prefix_words -= table->has_glued_prefix;
    } else if ((table->mean || table->max) && line->count > table->prefix_words) {
        read_row(table, line, draft);
    }
}
