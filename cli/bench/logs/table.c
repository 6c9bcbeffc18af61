#include "cli/bench/logs/table.h"

#include <ctype.h>
#include <string.h>

#include "aggregator/analysis/bench/sizes.h"
#include "common/memory.h"

enum {
    OTHER,
    SIZE,
    COUNT,
    TYPE,
    REDOP,
    ROOT,
    TIME,
    CPU_TIME,
    ALGBW,
    BUSBW,
    WRONG,
    ERROR, /* The largest difference, for which only the footer knows the limit. */
    SLOWEST,
    STATISTIC,
};

enum {
    LEAST_PIECE = 3 /* A time and two bandwidths. */
};

static int kind_named(const char *name)
{
    static const struct {
        const char *name;
        int kind;
    } kinds[] = {{"size", SIZE},    {"bytes", SIZE},       {"count", COUNT}, {"N", COUNT},
                 {"type", TYPE},    {"redop", REDOP},      {"op", REDOP},    {"root", ROOT},
                 {"time", TIME},    {"cputime", CPU_TIME}, {"algbw", ALGBW}, {"busbw", BUSBW},
                 {"#wrong", WRONG}, {"error", ERROR},      {"res", ERROR},   {"delta", ERROR},
                 {"i_max", SLOWEST}};
    for (size_t i = 0; i < CW_COUNT(kinds); i++) {
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i].kind;
    }
    return strncmp(name, "i_", 2) == 0 ? STATISTIC : OTHER;
}

bool cw_table_read_placements(cw_result_table *table, const cw_line *line)
{
    bool in = cw_words_after(line, "in-place"), out = cw_words_after(line, "out-of-place");
    const char *const *words = cw_words_after(line, "#");
    if (!(in || out) || !words)
        return false;
    /* Not a sentence that mentions them. */
    for (; *words; words++) {
        if (!strstr(*words, "-place") && !strpbrk(*words, "()"))
            return false;
    }
    table->is_only_in_place = !out;
    return true;
}

static const char *const *heading_of(const cw_line *line)
{
    const char *const *names = cw_words_after(line, "#");
    return names && *names && kind_named(*names) == SIZE && cw_words_after(line, "busbw") ? names
                                                                                          : NULL;
}

bool cw_line_is_heading(const cw_line *line)
{
    return heading_of(line) != NULL;
}

bool cw_table_read_heading(cw_result_table *table, const cw_line *line, cw_run_draft *draft)
{
    const char *const *names = heading_of(line);
    if (!names)
        return false;
    table->units_per_s = strcmp(*names, "bytes") == 0 ? 1e3 : 1e6;
    table->count = table->filled = 0;
    size_t blocks = 0;
    for (size_t i = 0; names[i] && i < CW_MOST_TABLE_COLUMNS; i++) {
        int kind = kind_named(names[i]);
        blocks += kind == TIME || kind == CPU_TIME;
        table->columns[i] = (struct cw_table_column){kind, blocks > 1 || table->is_only_in_place};
        table->count = kind == OTHER ? table->count : i + 1;
        draft->is_old_layout |= kind == ERROR;
        draft->has_redop_column |= kind == REDOP;
        if (kind == CPU_TIME)
            cw_log_reading_warn(draft->reading, "its times are the CPU's (-C 1), and no latencies");
    }
    return true;
}

static bool is_figure(const char *word)
{
    static const char *const odd[] = {"N/A", "nan", "-nan", "inf"};
    for (size_t i = 0; i < CW_COUNT(odd); i++) {
        if (strcmp(word, odd[i]) == 0)
            return true;
    }
    return !isnan(cw_real_number(word));
}

static bool is_name(const char *word)
{
    return islower((unsigned char)*word) &&
           !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static bool is_redop(const char *word)
{
    static const char *const names[] = {"sum", "prod", "max", "min", "avg", "mulsum", "none"};
    for (size_t i = 0; i < CW_COUNT(names); i++) {
        if (strcmp(word, names[i]) == 0)
            return true;
    }
    return false;
}

static bool is_value(int kind, const char *word)
{
    switch (kind) {
    case SIZE:
    case COUNT:
        return cw_whole_number(word) != CW_NULL;
    case TYPE:
    case REDOP:
        return is_name(word);
    case ROOT:
        return cw_whole_number(word + (*word == '-')) != CW_NULL;
    case OTHER:
        return true;
    default:
        return is_figure(word);
    }
}

/* The value at the start of a word to which other output is glued, or "". NCCL's messages begin
 * with HOST:PID:TID, and a host's name can begin with digits. */
static cw_phrase unglue(const cw_run_draft *draft, int kind, const char *word)
{
    cw_phrase value = cw_phrase_of("%.*s", (int)strcspn(word, ":"), word);
    for (char *host = value.text; *host; host++) {
        if (cw_map_find(&draft->hosts, &(cw_symbol){cw_symbol_of(host)})) {
            *host = '\0';
            return is_value(kind, value.text) ? value : cw_phrase_of("%s", "");
        }
    }
    for (size_t length = strlen(value.text); length; value.text[--length] = '\0') {
        if (kind == TYPE    ? cw_bench_dtype_size(value.text) != CW_NULL
            : kind == REDOP ? is_redop(value.text)
                            : is_value(kind, value.text))
            break;
    }
    return value;
}

static void fill_figure(cw_result_table *table, struct cw_table_column column, const char *word)
{
    cw_bench_timing *timing = column.is_in_place ? &table->row.in_place : &table->row.out_of_place;
    double number = cw_real_number(word);
    if (column.kind == TIME)
        timing->latency_s = number / table->units_per_s;
    else if (column.kind == BUSBW)
        timing->busbw_gb_s = number;
    else if (column.kind == WRONG)
        timing->wrong = number;
    else if (column.kind == SLOWEST)
        timing->slowest_iteration_s = number / table->units_per_s;
}

static void fill_cell(cw_result_table *table, const cw_run_draft *draft, const char *word)
{
    struct cw_table_column column = table->columns[table->filled++];
    cw_bench_row *row = &table->row;
    if (column.kind == SIZE)
        row->size_bytes = cw_whole_number(word);
    else if (column.kind == COUNT)
        row->count = cw_whole_number(word);
    else if (column.kind == TYPE)
        row->dtype = cw_draft_text(draft, word);
    else if (column.kind == REDOP)
        row->redop = cw_draft_text(draft, word);
    else if (column.kind == ROOT)
        row->root = cw_whole_number(word);
    else
        fill_figure(table, column, word);
}

/* srun's "12:", where it lands in the middle of a row. */
static bool is_label(const char *word)
{
    return isdigit((unsigned char)*word) && strcmp(word + strspn(word, "0123456789"), ":") == 0;
}

/* Returns whether the line goes on with cells. */
static bool take_word(cw_result_table *table, cw_run_draft *draft, const char *word)
{
    if (table->columns[table->filled].kind == REDOP && !isalpha((unsigned char)*word)) {
        draft->has_blank_redop = true;
        if (++table->filled == table->count)
            return false;
    }
    int kind = table->columns[table->filled].kind;
    bool is_clean = is_value(kind, word);
    /* No piece of a row ends with these, so this is other output that begins with a digit. */
    if (!is_clean && kind >= TIME && kind <= BUSBW)
        return false;
    cw_phrase value = is_clean ? cw_phrase_of("%s", word) : unglue(draft, kind, word);
    if (*value.text)
        fill_cell(table, draft, value.text);
    if (is_clean || kind != ERROR || strcmp(word + strlen(value.text), "*") != 0)
        return is_clean;
    draft->verdict = CW_VERDICT_FAILED; /* That is how rccl-tests mark too large an error. */
    return true;
}

static bool begins_row(const char *const *words)
{
    return words[1] && words[2] && islower((unsigned char)*words[2]) && is_value(COUNT, words[1]) &&
           cw_whole_number(words[0]) >= cw_whole_number(words[1]);
}

static bool begins_piece(const char *const *words)
{
    for (size_t i = 0; i < LEAST_PIECE; i++) {
        if (!words[i] || !is_figure(words[i]))
            return false;
    }
    return true;
}

/* Where the line's cells begin, or NULL. It begins a new row if they are one's first. */
static const char *const *find_cells(cw_result_table *table, const cw_line *line,
                                     cw_run_draft *draft)
{
    for (size_t i = 0; i < line->count; i++) {
        const char *const *words = line->words + i;
        if (table->filled && i >= table->prefix_to_number && i <= table->prefix_words &&
            begins_piece(words))
            return words;
        if (!begins_row(words) ||
            (cw_bench_dtype_size(unglue(draft, TYPE, words[2]).text) == CW_NULL &&
             line->count - i < table->count))
            continue;
        if (table->filled)
            cw_log_reading_warn(draft->reading, "a row is damaged, and left out");
        table->row = cw_draft_blank_row();
        table->filled = 0;
        table->prefix_words = i;
        for (table->prefix_to_number = i;
             table->prefix_to_number && !is_figure(line->words[table->prefix_to_number - 1]);)
            table->prefix_to_number--;
        return words;
    }
    return NULL;
}

bool cw_table_read_cells(cw_result_table *table, const cw_line *line, cw_run_draft *draft)
{
    const char *const *words = table->count ? find_cells(table, line, draft) : NULL;
    if (!words)
        return false;
    for (; *words && table->filled < table->count; words++) {
        if (!is_label(*words) && strcmp(*words, "*") != 0 && !take_word(table, draft, *words))
            break;
    }
    if (table->filled == table->count) {
        if (table->row.size_bytes != CW_NULL)
            cw_draft_add_row(draft, table->row);
        table->filled = 0;
    }
    return true;
}
