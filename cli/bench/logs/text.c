/* Cuts a job's output into runs, and hands each line to the reader of its kind. */
#include <string.h>
#include <xxhash.h>

#include "cli/bench/logs/annotations.h"
#include "cli/bench/logs/formats.h"
#include "cli/bench/logs/heads.h"
#include "cli/bench/logs/osu.h"
#include "cli/bench/logs/table.h"

enum {
    LONGEST_LINE = 1 << 20
};

typedef struct {
    cw_log_reading *reading;
    cw_line line;
    /* What was said outside any run: the suite, versions and variables of those that follow. */
    cw_bench_run surroundings;

    bool is_open;
    bool awaits_exit; /* An annotation began it, so another must end it. */
    bool is_osu;
    cw_run_part reached;
    cw_run_draft draft;
    cw_result_table table;
    cw_osu_table osu;
} text_reader;

static void close_run(text_reader *self)
{
    if (!self->is_open)
        return;
    if (self->awaits_exit)
        cw_draft_fail(&self->draft, "its exit status is missing");
    cw_draft_finish(&self->draft);
    self->is_open = false;
}

static void copy_facts(cw_array *to, const cw_array *from)
{
    CW_EACH (const cw_bench_fact, fact, from)
        *CW_PUSH(to, cw_bench_fact) = *fact;
}

static void open_run(text_reader *self)
{
    close_run(self);
    cw_bench_run *around = &self->surroundings;
    self->draft = cw_draft_new(self->reading, around->suite ? around->suite : "nccl-tests");
    copy_facts(&self->draft.run.versions, &around->versions);
    copy_facts(&self->draft.run.environment, &around->environment);
    around->suite = NULL;
    around->versions.count = 0;
    self->table = (cw_result_table){0};
    self->reached = CW_PART_NONE;
    self->is_open = true;
    self->awaits_exit = self->is_osu = false;
}

/* A part that cannot follow what has been read begins another run. */
static void reach(text_reader *self, cw_run_part part)
{
    bool may_repeat = part == CW_PART_RANK || part == CW_PART_TABLE;
    if (!self->is_open || self->is_osu || part < self->reached ||
        (part == self->reached && !may_repeat))
        open_run(self);
    self->reached = part;
}

static void read_annotation(text_reader *self, const char *text)
{
    size_t length = strcspn(text, ":");
    if (!text[length])
        return;
    cw_phrase key = cw_phrase_of("%.*s", (int)length, text);
    const char *value = text + length + 1 + strspn(text + length + 1, " ");
    if (strcmp(key.text, "begin") == 0) {
        open_run(self);
        self->awaits_exit = true;
        cw_draft_set(&self->draft, &self->draft.run.facts, "label", value);
    } else if (self->is_open && strcmp(key.text, "exit-status") == 0) {
        if (strcmp(value, "0") != 0)
            cw_draft_fail(&self->draft, cw_phrase_of("its exit status is %s", value).text);
        self->awaits_exit = false;
        close_run(self);
    } else if (self->is_open && self->awaits_exit && self->line.is_whole) {
        cw_annotate(&self->draft, key.text, value);
    }
}

static void read_osu_title(text_reader *self)
{
    if (!cw_osu_collective(&self->line)) {
        close_run(self);
        cw_log_reading_warn(self->reading,
                            cw_phrase_of("left out, as no collective that is read: %s",
                                         strstr(self->line.text, "OSU "))
                                .text);
        return;
    }
    if (!self->is_open || self->is_osu || self->reached)
        open_run(self);
    self->is_osu = true;
    cw_osu_begin(&self->osu, &self->line, &self->draft);
}

static bool read_table(text_reader *self)
{
    const cw_line *line = &self->line;
    if (cw_line_is_heading(line) || cw_table_read_placements(&(cw_result_table){0}, line)) {
        reach(self, CW_PART_TABLE);
        return cw_table_read_heading(&self->table, line, &self->draft) ||
               cw_table_read_placements(&self->table, line);
    }
    return self->is_open && self->reached == CW_PART_TABLE &&
           cw_table_read_cells(&self->table, line, &self->draft);
}

static void read_part(text_reader *self, cw_run_part part)
{
    if (part == CW_PART_VERDICT) {
        /* A footer alone is no run. */
        if (!self->is_open || self->is_osu || self->reached == CW_PART_VERDICT)
            return;
        if (self->table.filled)
            cw_log_reading_warn(self->reading, "a row is damaged, and left out");
    }
    reach(self, part);
    /* A number or a name at the very end of the file may be cut. */
    if (self->line.is_whole || part == CW_PART_VERDICT)
        cw_read_part(part, &self->line, &self->draft);
}

static void read_other(text_reader *self)
{
    bool is_in_run = self->is_open && !self->is_osu && self->reached != CW_PART_VERDICT;
    if (is_in_run)
        cw_read_remark(&self->line, &self->draft);
    bool is_traced = strstr(self->line.text, "+ export ");
    cw_read_surroundings(&self->line, self->reading,
                         is_in_run && !is_traced ? &self->draft.run : &self->surroundings);
}

static void read_line(text_reader *self)
{
    cw_line *line = &self->line;
    const char *annotation = cw_text_after(line->text, "# commwatch ");
    if (annotation) {
        read_annotation(self, annotation);
        return;
    }
    cw_line_split(line);
    cw_run_part part = cw_part_of(line);
    if (part)
        read_part(self, part);
    else if (strstr(line->text, "# OSU "))
        read_osu_title(self);
    else if (!read_table(self) && self->is_open && self->is_osu)
        cw_osu_read(&self->osu, line, &self->draft);
    if (!part)
        read_other(self);
}

uint64_t cw_read_text_log(cw_input *input, cw_log_reading *reading)
{
    text_reader self = {reading};
    uint64_t digest = 0;
    cw_bytes bytes;
    while (!cw_log_reading_is_full(reading) && cw_input_line(input, LONGEST_LINE, &bytes)) {
        if (!bytes.data)
            continue;
        cw_line_set(&self.line, bytes);
        if (!*self.line.text)
            continue;
        digest = XXH3_64bits_withSeed(self.line.text, strlen(self.line.text), digest);
        read_line(&self);
    }
    if (self.is_open && self.is_osu && cw_input_trouble(input))
        cw_draft_fail(&self.draft, "its file is damaged");
    close_run(&self);
    cw_bench_run_free(&self.surroundings);
    cw_line_free(&self.line);
    return digest;
}
