#include "cli/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "cli/render/text.h"
#include "common/hang_after.h"
#include "common/suggest.h"

#define USUAL_INTERVAL_S 2.0
#define SHORTEST_INTERVAL_S 0.1
#define LONGEST_INTERVAL_S 3600.0

typedef struct {
    const cw_flag *flag;
    const char *value;
    bool from_variable;
} setting;

static const setting *find_setting(const cw_invocation *invocation, const char *name)
{
    CW_EACH (setting, found, &invocation->settings) {
        if (strcmp(found->flag->name, name) == 0)
            return found;
    }
    return NULL;
}

static void add_flags(cw_array *list, const cw_flag *flags)
{
    for (; flags && flags->name; flags++)
        *CW_PUSH(list, const cw_flag *) = flags;
}

/* Of const cw_flag *. Until the command is known, any command's flag may be meant. */
static cw_array usable_flags(const cw_invocation *invocation)
{
    cw_array list = {0};
    CW_EACH (cw_command, command, &invocation->menu->commands) {
        if (!invocation->command || command == invocation->command)
            add_flags(&list, command->flags);
    }
    add_flags(&list, cw_common_flags);
    return list;
}

static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

static bool names_flag(const char *word, const cw_flag *flag)
{
    size_t length = strcspn(word, "=");
    if (strcmp(word, "-h") == 0 || strcmp(word, "-V") == 0)
        return strcmp(flag->name, word[1] == 'h' ? "help" : "version") == 0;
    return word[1] == '-' && length == 2 + strlen(flag->name) &&
           strncmp(word + 2, flag->name, length - 2) == 0;
}

static cw_error *unknown_flag(const cw_invocation *invocation, const char *word)
{
    const cw_command *command = invocation->command;
    cw_array flags = usable_flags(invocation), names = {0};
    for (size_t i = 0; i < flags.count; i++) {
        const cw_flag *flag = *CW_AT(&flags, const cw_flag *, i);
        bool repeated = false;
        for (size_t j = 0; j < i; j++)
            repeated |= strcmp(flag->name, (*CW_AT(&flags, const cw_flag *, j))->name) == 0;
        if (!repeated)
            *CW_PUSH(&names, char *) = cw_format("--%s", flag->name);
    }
    char *wanted = cw_format("%.*s", (int)strcspn(word, "="), word);
    char *hint = cw_suggest(wanted, names.items, names.count);
    cw_error *error = cw_error_new(CW_USAGE, "%s has no flag '%s'; %s",
                                   command ? command->name : "commwatch", wanted, hint);
    free(hint);
    free(wanted);
    cw_texts_free(&names);
    cw_array_free(&flags);
    return error;
}

static const cw_flag *find_flag(const cw_invocation *invocation, const char *word)
{
    cw_array flags = usable_flags(invocation);
    const cw_flag *flag = NULL;
    for (size_t i = 0; i < flags.count && !flag; i++) {
        if (names_flag(word, *CW_AT(&flags, const cw_flag *, i)))
            flag = *CW_AT(&flags, const cw_flag *, i);
    }
    cw_array_free(&flags);
    return flag;
}

/* A later flag replaces an earlier one, as an alias needs, but a filter is not dropped unseen. */
static cw_error *add_setting(cw_invocation *invocation, setting added)
{
    setting *earlier = (setting *)find_setting(invocation, added.flag->name);
    if (earlier && added.flag->kind == CW_FLAG_QUERY && strcmp(earlier->value, added.value) != 0)
        return cw_error_new(CW_USAGE, "--%s is given twice: '%s' and '%s'", added.flag->name,
                            earlier->value, added.value);
    *(earlier ? earlier : CW_PUSH(&invocation->settings, setting)) = added;
    return NULL;
}

/* Reads the flag at `**words`, and moves on to its value if that is the next word. */
static cw_error *read_flag(cw_invocation *invocation, char *const **words)
{
    const char *word = **words, *equals = strchr(word, '=');
    const cw_flag *flag = find_flag(invocation, word);
    if (!flag)
        return unknown_flag(invocation, word);
    if (!flag->argument && equals)
        return cw_error_new(CW_USAGE, "--%s takes no value", flag->name);
    const char *value = !flag->argument ? "true" : equals ? equals + 1 : *++*words;
    if (!value || !*value || (!equals && strncmp(value, "--", 2) == 0))
        return cw_error_new(CW_USAGE, "--%s needs a value: %s", flag->name, flag->argument);
    return add_setting(invocation, (setting){flag, value, false});
}

/* Moves on to the first word that is neither a flag nor a flag's value, if there is one. */
static cw_error *skip_flags(cw_invocation *invocation, char *const **words)
{
    for (; **words && is_flag(**words); ++*words)
        CW_TRY(read_flag(invocation, words));
    invocation->settings.count = 0; /* They are read again, as the command's flags. */
    if (**words && strcmp(**words, "--") == 0)
        ++*words;
    return NULL;
}

/* Sets `found` to the words that name the command: none, one, or a group's and another. */
static cw_error *find_command(cw_invocation *invocation, char *const *words, char *const *found[2])
{
    const cw_command *command = NULL;
    for (size_t i = 0; i < 2 && (!command || command->operands == CW_TAKES_SUBCOMMAND); i++) {
        CW_TRY(skip_flags(invocation, &words));
        if (!*words)
            break;
        found[i] = words;
        CW_TRY(cw_menu_find_in(invocation->menu, command, *words++, &command));
    }
    invocation->command = command;
    return NULL;
}

static cw_error *read_words(cw_invocation *invocation, char *const *words, char *const *command[2])
{
    bool flags_ended = false;
    for (; *words; words++) {
        if (words == command[0] || words == command[1])
            continue;
        if (!flags_ended && strcmp(*words, "--") == 0) {
            flags_ended = true;
        } else if (!flags_ended && is_flag(*words)) {
            CW_TRY(read_flag(invocation, &words));
        } else {
            *CW_PUSH(&invocation->operands, char *) = *words;
            flags_ended |= command[0] && invocation->command->operands == CW_TAKES_COMMAND_LINE;
        }
    }
    *CW_PUSH(&invocation->operands, char *) = NULL;
    invocation->operands.count--;
    return NULL;
}

static void read_variables(cw_invocation *invocation, const cw_flag *flags)
{
    for (const cw_flag *flag = flags; flag && flag->name; flag++) {
        const char *value = flag->variable ? getenv(flag->variable) : NULL;
        if (!value || !*value || find_setting(invocation, flag->name))
            continue;
        if (!flag->argument && !cw_variable_is_on(flag->variable))
            continue;
        *CW_PUSH(&invocation->settings, setting) =
            (setting){flag, flag->argument ? value : "true", true};
    }
}

/* -1 if the value is not among the choices. */
static int place_of(const setting *choice)
{
    const char *at = choice->flag->argument;
    for (int place = 0; *at; place++) {
        size_t length = strcspn(at, "|");
        if (strlen(choice->value) == length && strncmp(at, choice->value, length) == 0)
            return place;
        at += length + (at[length] == '|');
    }
    return -1;
}

/* `text` may be NULL. An end that is left out is 0. */
static bool read_zoom(const char *text, double *from_ms, double *to_ms)
{
    char *colon, *end;
    *from_ms = strtod(text ? text : ":", &colon);
    *to_ms = strtod(colon + (*colon == ':'), &end);
    return *colon == ':' && !*end && *from_ms >= 0 && isfinite(*from_ms + *to_ms) &&
           (!colon[1] || *to_ms > *from_ms);
}

static cw_error *check_zoom(const cw_invocation *invocation)
{
    const char *zoom = cw_setting(invocation, "zoom");
    if (!read_zoom(zoom, &(double){0}, &(double){0}))
        return cw_error_new(CW_USAGE, "--zoom takes A:B in ms, with A below B, not '%s'", zoom);
    if (zoom && (cw_setting(invocation, "list") || cw_choice(invocation, "format")))
        return cw_error_new(CW_USAGE,
                            "--zoom is for the lanes; narrow rows with --since and --until");
    return NULL;
}

/* `text` may be NULL. Returns CW_NULL if it is no interval. */
static int64_t read_interval(const char *text)
{
    char *unit = "";
    double seconds = text ? strtod(text, &unit) : USUAL_INTERVAL_S;
    bool fits = seconds >= SHORTEST_INTERVAL_S && seconds <= LONGEST_INTERVAL_S;
    return fits && (!*unit || strcmp(unit, "s") == 0) ? (int64_t)(seconds * 1e9) : CW_NULL;
}

static cw_error *check_polling(const cw_invocation *invocation)
{
    const setting *interval = find_setting(invocation, "interval");
    if (interval && read_interval(interval->value) == CW_NULL)
        return cw_error_new(CW_USAGE, "%s takes seconds from %g to %g, not '%s'",
                            interval->from_variable ? interval->flag->variable : "--interval",
                            SHORTEST_INTERVAL_S, LONGEST_INTERVAL_S, interval->value);
    if (cw_setting(invocation, "follow") && cw_setting(invocation, "state"))
        return cw_error_new(CW_USAGE, "--follow shows changes of state, so it takes no --state");
    if ((cw_setting(invocation, "page") || cw_setting(invocation, "page-size")) &&
        (cw_setting(invocation, "follow") || cw_setting(invocation, "exit-code")))
        return cw_error_new(CW_USAGE, "--follow and --exit-code need every row, and not a page");
    return NULL;
}

static cw_error *check_settings(const cw_invocation *invocation)
{
    CW_EACH (setting, given, &invocation->settings) {
        const cw_flag *flag = given->flag;
        if (flag->kind == CW_FLAG_CHOICE && place_of(given) < 0)
            return cw_error_new(
                CW_USAGE, "%s%s takes %s, not '%s'", given->from_variable ? "" : "--",
                given->from_variable ? flag->variable : flag->name, flag->argument, given->value);
    }
    if (cw_flag_value(invocation, "server") && cw_flag_value(invocation, "data"))
        return cw_error_new(CW_USAGE, "give --server or --data, not both");
    if (cw_flag_value(invocation, "server") && cw_flag_value(invocation, "hang-after"))
        return cw_error_new(CW_USAGE,
                            "--hang-after is for a local store; give it to the aggregator");
    CW_TRY(cw_read_hang_after(cw_flag_value(invocation, "hang-after"), &(int64_t){0}));
    CW_TRY(check_polling(invocation));
    return check_zoom(invocation);
}

/* The arguments of the query that the command's operands stand for. Ends with NULL. */
static const char *const *query_operands(const cw_invocation *invocation)
{
    static const char *const systems[] = {"baseline", "system", NULL};
    static const char *const names[] = {"baseline", "job", NULL};
    static const char *const subject[] = {"subject", NULL};
    const cw_command *command = invocation->command;
    if (cw_command_takes_system(command)) {
        bool has_two = invocation->operands.count + (cw_setting(invocation, "system") != NULL) > 1;
        return systems + !(command->operands == CW_TAKES_SYSTEMS && has_two);
    }
    if (command->operands == CW_TAKES_SUBJECT)
        return subject;
    return names + (command->operands == CW_TAKES_TWO_JOBS ? 0
                    : cw_command_takes_job(command)        ? 1
                                                           : 2);
}

static cw_error *check_operands(const cw_invocation *invocation)
{
    const cw_command *command = invocation->command;
    const cw_operand_rule *rule = cw_operand_rule_of(command);
    size_t flagged = 0;
    for (const char *const *name = query_operands(invocation); *name; name++)
        flagged += cw_setting(invocation, *name) != NULL;
    size_t count = invocation->operands.count + flagged;
    if (count > rule->most)
        return cw_error_new(
            CW_USAGE, "%s does not expect '%s'; see 'commwatch help %s'", command->name,
            *CW_AT(&invocation->operands, char *, rule->most - flagged), command->name);
    if (count >= rule->least)
        return NULL;
    if (command->operands == CW_TAKES_JOB)
        return cw_error_new(CW_USAGE, "%s needs a JOB; 'commwatch jobs' lists them", command->name);
    if (cw_command_takes_system(command))
        return cw_error_new(CW_USAGE, "%s needs a SYSTEM; 'commwatch bench systems' lists them",
                            command->name);
    return cw_error_new(CW_USAGE, "%s needs %s; see 'commwatch help %s'", command->name,
                        rule->synopsis, command->name);
}

/* A view's own format takes the fourth place among the choices. */
static cw_output_format format_of(const cw_invocation *invocation)
{
    const char *format = cw_setting(invocation, "format");
    return format && strcmp(format, "rapidsmpf") == 0
               ? CW_FORMAT_RAPIDSMPF
               : (cw_output_format)cw_choice(invocation, "format");
}

static bool implies_markdown(const cw_invocation *invocation)
{
    const cw_view *view = invocation->command->view;
    const char *file = cw_setting(invocation, "output");
    const char *ending = file ? strrchr(file, '.') : NULL;
    return view && view->layout == CW_LAYOUT_DOCUMENT && !cw_setting(invocation, "format") &&
           ending && (strcmp(ending, ".md") == 0 || strcmp(ending, ".markdown") == 0);
}

/* Asks the view for the rows that the format is drawn from. */
static void ask_for_format(cw_invocation *invocation)
{
    const cw_view *view = invocation->command->view;
    cw_output_format format = format_of(invocation);
    if (format == CW_FORMAT_CHROME)
        *CW_PUSH(&invocation->query, cw_argument) = (cw_argument){"format", "chrome"};
    else if (implies_markdown(invocation))
        *CW_PUSH(&invocation->query, cw_argument) = (cw_argument){"format", "markdown"};
    else if (format == CW_FORMAT_RAPIDSMPF)
        *CW_PUSH(&invocation->query, cw_argument) = (cw_argument){"memory", ""};
    else if (format == CW_FORMAT_TABLE && view && view->layout == CW_LAYOUT_COUNTERS &&
             !cw_setting(invocation, "list") && !cw_setting(invocation, "wide"))
        *CW_PUSH(&invocation->query, cw_argument) = (cw_argument){"report", ""};
}

static void gather_query(cw_invocation *invocation)
{
    char **job = invocation->operands.items;
    for (const char *const *name = query_operands(invocation); *name && *job; name++) {
        if (cw_setting(invocation, *name))
            continue;
        *CW_PUSH(&invocation->query, cw_argument) = (cw_argument){*name, *job};
        memmove(job, job + 1, invocation->operands.count-- * sizeof *job);
    }
    ask_for_format(invocation);
    CW_EACH (setting, given, &invocation->settings) {
        if (given->flag->kind == CW_FLAG_QUERY)
            *CW_PUSH(&invocation->query, cw_argument) =
                (cw_argument){given->flag->name, given->value};
    }
}

cw_error *cw_parse_arguments(const cw_menu *menu, char *const *words, cw_invocation *invocation)
{
    *invocation = (cw_invocation){.menu = menu};
    char *const *command[2] = {NULL, NULL};
    CW_TRY(find_command(invocation, words, command));
    CW_TRY(read_words(invocation, words, command));
    if (!invocation->command || cw_setting(invocation, "help") || cw_setting(invocation, "version"))
        return NULL;
    read_variables(invocation, invocation->command->flags);
    read_variables(invocation, cw_common_flags);
    CW_TRY(check_settings(invocation));
    CW_TRY(check_operands(invocation));
    gather_query(invocation);
    return NULL;
}

void cw_invocation_free(cw_invocation *invocation)
{
    cw_array_free(&invocation->operands);
    cw_array_free(&invocation->settings);
    cw_array_free(&invocation->query);
}

const char *cw_setting(const cw_invocation *invocation, const char *name)
{
    const setting *found = find_setting(invocation, name);
    return found ? found->value : NULL;
}

const char *cw_flag_value(const cw_invocation *invocation, const char *name)
{
    const setting *found = find_setting(invocation, name);
    return found && !found->from_variable ? found->value : NULL;
}

int cw_choice(const cw_invocation *invocation, const char *name)
{
    const setting *found = find_setting(invocation, name);
    return found && place_of(found) > 0 ? place_of(found) : 0;
}

int64_t cw_hang_after_ns(const cw_invocation *invocation)
{
    int64_t hang_after_ns; /* It was checked with the other settings. */
    cw_error_free(cw_read_hang_after(cw_flag_value(invocation, "hang-after"), &hang_after_ns));
    return hang_after_ns;
}

int64_t cw_interval_ns(const cw_invocation *invocation)
{
    return read_interval(cw_setting(invocation, "interval"));
}

bool cw_variable_is_on(const char *variable)
{
    static const char *const denials[] = {"", "0", "false", "no", "off"};
    const char *value = getenv(variable);
    bool on = value != NULL;
    for (size_t i = 0; on && i < CW_COUNT(denials); i++)
        on = strcasecmp(value, denials[i]) != 0;
    return on;
}

cw_output_options cw_output_options_of(const cw_invocation *invocation, cw_layout layout)
{
    cw_output_options options = {
        .terminal = cw_terminal_of(stdout, (cw_color_choice)cw_choice(invocation, "color")),
        .format = format_of(invocation),
        .layout = cw_setting(invocation, "list") ? CW_LAYOUT_TABLE : layout,
        .heat_value = (cw_heat_value)cw_choice(invocation, "value"),
        .wide = cw_setting(invocation, "wide") != NULL,
    };
    if (layout == CW_LAYOUT_DOCUMENT) /* Its --format is the server's business. */
        options.format = CW_FORMAT_TABLE;
    read_zoom(cw_setting(invocation, "zoom"), &options.zoom_from_ms, &options.zoom_to_ms);
    return options;
}
