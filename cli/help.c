#include "cli/help.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/render/text.h"

enum {
    PAGE_WIDTH = 100,
    COMMAND_COLUMN = 14,
    FLAG_COLUMN = 24,
};

static const char overview_examples[] = "commwatch run --job melt -- mpirun -np 8 lmp -in in.melt\n"
                                        "commwatch top\n"
                                        "commwatch incidents melt\n"
                                        "commwatch report melt\n"
                                        "commwatch matrix melt --op send\n"
                                        "commwatch analyze events.jsonl.gz";

static size_t page_width(const cw_terminal *terminal)
{
    return terminal->width && terminal->width < PAGE_WIDTH ? terminal->width : PAGE_WIDTH;
}

static void write_heading(const cw_terminal *terminal, const char *heading)
{
    fputc('\n', terminal->stream);
    cw_style_begin(terminal, CW_STYLE_BOLD);
    fputs(heading, terminal->stream);
    cw_style_end(terminal);
    fputc('\n', terminal->stream);
}

static void write_entry(const cw_terminal *terminal, const char *term, const char *meaning,
                        size_t column)
{
    size_t at = 2 + cw_text_width(term);
    fprintf(terminal->stream, "  %s", term);
    if (at + 2 > column) {
        fputc('\n', terminal->stream);
        at = 0;
    }
    cw_write_spaces(terminal->stream, column - at);
    cw_write_wrapped(terminal->stream, meaning, column, column, page_width(terminal));
}

static void write_paragraphs(const cw_terminal *terminal, const char *text)
{
    char *copy = cw_strdup(text), *rest = copy;
    while (rest) {
        fputc('\n', terminal->stream);
        cw_write_wrapped(terminal->stream, strsep(&rest, "\n"), 0, 0, page_width(terminal));
    }
    free(copy);
}

static char *sentence_of(const char *summary)
{
    char *sentence = cw_format("%s.", summary);
    *sentence = (char)toupper((unsigned char)*sentence);
    return sentence;
}

static void write_examples(const cw_terminal *terminal, const char *examples)
{
    write_heading(terminal, "Examples");
    char *copy = cw_strdup(examples), *rest = copy;
    while (rest)
        fprintf(terminal->stream, "  %s\n", strsep(&rest, "\n"));
    free(copy);
}

static char *term_of(const char *flag, const char *argument)
{
    return argument ? cw_format("--%s %s", flag, argument) : cw_format("--%s", flag);
}

static void write_flags(const cw_terminal *terminal, const char *heading, const cw_flag *flags,
                        const cw_flag *written)
{
    write_heading(terminal, heading);
    for (const cw_flag *flag = flags; flag->name; flag++) {
        if (cw_flags_have(written, flag->name))
            continue;
        char *term = term_of(flag->name, flag->argument);
        char *meaning = flag->variable ? cw_format("%s [%s]", flag->help, flag->variable)
                                       : cw_strdup(flag->help);
        write_entry(terminal, term, meaning, FLAG_COLUMN);
        free(meaning);
        free(term);
    }
}

static void write_columns(const cw_terminal *terminal, const cw_view *view)
{
    for (size_t i = 0; i < view->column_count; i++) {
        const cw_column *column = &view->columns[i];
        cw_array text = {0};
        cw_text_add(&text, column->help ? column->help : "");
        if (column->unit && *column->unit)
            cw_text_addf(&text, " (%s)",
                         strcmp(column->unit, "time") == 0 ? "ns since 1970 in JSON and CSV"
                                                           : column->unit);
        cw_text_add(&text, column->wide ? " [--wide]" : "");
        char *meaning = cw_text_finish(&text);
        write_entry(terminal, column->name, meaning + (*meaning == ' '), FLAG_COLUMN);
        free(meaning);
    }
}

static bool has_same_columns(const cw_view *a, const cw_view *b)
{
    bool same = a->column_count == b->column_count;
    for (size_t i = 0; same && i < a->column_count; i++)
        same = strcmp(a->columns[i].name, b->columns[i].name) == 0;
    return same;
}

static void write_variant(const cw_terminal *terminal, const cw_variant *variant)
{
    const cw_parameter *parameter = variant->parameter;
    char *term = term_of(parameter->name, variant->value ? variant->value : parameter->argument);
    char *heading = cw_format("Columns with %s", term);
    write_heading(terminal, heading);
    char *sentence = sentence_of(variant->view->summary);
    cw_write_spaces(terminal->stream, 2);
    cw_write_wrapped(terminal->stream, sentence, 2, 2, page_width(terminal));
    write_columns(terminal, variant->view);
    free(sentence);
    free(heading);
    free(term);
}

static void write_view(const cw_terminal *terminal, const cw_view *view)
{
    if (view->column_count)
        write_heading(terminal, "Columns");
    write_columns(terminal, view);
    for (const cw_variant *variant = view->variants; variant && variant->parameter; variant++) {
        bool is_repeat = variant > view->variants && variant[-1].view == variant->view;
        if (!is_repeat && !has_same_columns(view, variant->view))
            write_variant(terminal, variant);
    }
}

static void write_commands(const cw_menu *menu, const cw_terminal *terminal, bool views)
{
    write_heading(terminal, views ? "Views" : "Other commands");
    CW_EACH (cw_command, command, &menu->commands) {
        if (views == (command->view != NULL) && cw_name_in_group(command, NULL))
            write_entry(terminal, command->name, command->summary, COMMAND_COLUMN);
    }
}

void cw_write_overview(const cw_menu *menu, const cw_terminal *terminal)
{
    fputs("usage: commwatch COMMAND [ARGUMENTS] [FLAGS]\n", terminal->stream);
    write_paragraphs(terminal, "Shows which card, host or link is costing a distributed job time.");
    write_commands(menu, terminal, true);
    write_commands(menu, terminal, false);
    write_flags(terminal, "Flags of every command", cw_common_flags, NULL);
    write_examples(terminal, overview_examples);
    write_paragraphs(terminal, "'commwatch help COMMAND' gives a command's flags and columns.");
}

static void write_group(const cw_menu *menu, const cw_command *group, const cw_terminal *terminal)
{
    write_heading(terminal, "Commands");
    CW_EACH (cw_command, command, &menu->commands) {
        if (cw_name_in_group(command, group))
            write_entry(terminal, cw_name_in_group(command, group), command->summary,
                        COMMAND_COLUMN);
    }
}

void cw_write_help(const cw_menu *menu, const cw_command *command, const cw_terminal *terminal)
{
    const char *operands = cw_operand_rule_of(command)->synopsis;
    fprintf(terminal->stream, "usage: commwatch %s [FLAGS]%s%s\n", command->name,
            *operands ? " " : "", operands);
    char *sentence = sentence_of(command->summary);
    write_paragraphs(terminal, sentence);
    free(sentence);
    if (command->details)
        write_paragraphs(terminal, command->details);
    if (command->operands == CW_TAKES_SUBCOMMAND)
        write_group(menu, command, terminal);
    if (command->flags)
        write_flags(terminal, "Flags", command->flags, NULL);
    write_flags(terminal, "Flags of every command", cw_common_flags, command->flags);
    if (command->view)
        write_view(terminal, command->view);
    if (command->examples)
        write_examples(terminal, command->examples);
}
