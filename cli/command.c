#include "cli/command.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/views/paging.h"
#include "common/hang_after.h"
#include "common/memory.h"
#include "common/suggest.h"

const cw_flag cw_common_flags[] = {
    {"server", "ADDR", "use the aggregator at HOST:PORT or unix:PATH", "COMMWATCH_SERVER",
     CW_FLAG_TEXT},
    {"data", "DIR", "use the local store in DIR; the default is ~/.local/share/commwatch",
     "COMMWATCH_DATA", CW_FLAG_PATH},
    {"tls-ca", "FILE", "use TLS, and trust these authorities for the aggregator",
     "COMMWATCH_TLS_CA", CW_FLAG_PATH},
    {"tls-server-name", "NAME", "the name in the aggregator's certificate, if not ADDR's host",
     "COMMWATCH_TLS_SERVER_NAME", CW_FLAG_TEXT},
    {"tls-cert", "FILE", "a certificate to show to the aggregator", "COMMWATCH_TLS_CERT",
     CW_FLAG_PATH},
    {"tls-key", "FILE", "the certificate's key", "COMMWATCH_TLS_KEY", CW_FLAG_PATH},
    {"token-file", "FILE", "a token to show to the aggregator", "COMMWATCH_TOKEN_FILE",
     CW_FLAG_PATH},
    {"insecure", NULL, "send the token in clear even to another machine", "COMMWATCH_INSECURE",
     CW_FLAG_TEXT},
    {"hang-after", "SECONDS", "in a local store, when a stall becomes an incident",
     CW_HANG_AFTER_VARIABLE, CW_FLAG_TEXT},
    {"format", "table|json|csv", "how to print an answer", "COMMWATCH_FORMAT", CW_FLAG_CHOICE},
    {"color", "auto|always|never", "when to use colour; auto obeys NO_COLOR", "COMMWATCH_COLOR",
     CW_FLAG_CHOICE},
    {"help", NULL, "explain the command", NULL, CW_FLAG_TEXT},
    {"version", NULL, "print the version", NULL, CW_FLAG_TEXT},
    {0},
};

static const cw_flag job_flag = {"job", "NAME", "the same as JOB", NULL, CW_FLAG_QUERY};
static const cw_flag wide_flag = {"wide", NULL, "show every column in a table", "COMMWATCH_WIDE",
                                  CW_FLAG_TEXT};

/* clang-format off */
#define OUTPUT_FLAG                                                                                \
    {"output", "FILE", "write to FILE, gzipped if its name ends in .gz", NULL, CW_FLAG_PATH}
#define INTERVAL_FLAG                                                                              \
    {"interval", "SECONDS", "how long to wait before asking again; the default is 2",              \
     "COMMWATCH_INTERVAL", CW_FLAG_TEXT}
/* clang-format on */

static const cw_flag matrix_flags[] = {
    {"list", NULL, "print a row for each cell instead of the heat map", "COMMWATCH_LIST",
     CW_FLAG_TEXT},
    {0},
};

static const cw_flag timeline_flags[] = {
    {"format", "table|json|csv|chrome", "how to print it; chrome is a trace that Perfetto opens",
     "COMMWATCH_FORMAT", CW_FLAG_CHOICE},
    OUTPUT_FLAG,
    {"zoom", "A:B", "draw only from A to B ms of the axis; either end may be left out", NULL,
     CW_FLAG_TEXT},
    {"list", NULL, "print a row for each operation instead of the lanes", "COMMWATCH_LIST",
     CW_FLAG_TEXT},
    {0},
};

static const cw_flag counters_flags[] = {
    {"format", "table|json|csv|rapidsmpf", "how to print them; rapidsmpf is that library's JSON",
     "COMMWATCH_FORMAT", CW_FLAG_CHOICE},
    {"list", NULL, "print a row for each counter, in raw units, instead of the report",
     "COMMWATCH_LIST", CW_FLAG_TEXT},
    {0},
};

static const cw_flag board_flags[] = {
    {"once", NULL, "print one frame and exit, even on a terminal", "COMMWATCH_ONCE", CW_FLAG_TEXT},
    INTERVAL_FLAG,
    {0},
};

static const cw_flag incidents_flags[] = {
    {"follow", NULL, "go on, and print each incident when it opens, closes or is withdrawn", NULL,
     CW_FLAG_TEXT},
    INTERVAL_FLAG,
    CW_EXIT_CODE_FLAG,
    {0},
};

static const cw_flag document_flags[] = {
    {"format", "html|markdown", "of the document; by default html, or markdown for a FILE.md", NULL,
     CW_FLAG_QUERY},
    OUTPUT_FLAG,
    {0},
};

static const cw_flag report_flags[] = {CW_EXIT_CODE_FLAG, {0}};
static const cw_flag subject_flags[] = {OUTPUT_FLAG, {0}};

static const char board_details[] =
    "On a terminal it takes the screen and refreshes it. The arrows select a job or an incident, "
    "Enter shows it in full, Esc goes back and q quits.\n"
    "Elsewhere, or with --once, --wide or another --format, it prints one frame and exits.";

static const char incidents_details[] =
    "Several incidents are listed briefly. One that is alone, as with --id, is shown with its "
    "chain "
    "of waits and its evidence, and with --wide all are.\n"
    "--follow begins with those that are open, and with --since also those closed since then. With "
    "--format json it writes an object a line, whose field 'event' is opened, revised, closed or "
    "withdrawn. With --exit-code it ends at the first incident.";

static bool has_parameter(const cw_view *view, const char *name)
{
    for (const cw_parameter *const *at = view->parameters; at && *at; at++) {
        if (strcmp((*at)->name, name) == 0)
            return true;
    }
    return false;
}

static cw_operands operands_of(const cw_view *view)
{
    if (view->needs_job)
        return CW_TAKES_JOB;
    if (has_parameter(view, "system"))
        return has_parameter(view, "baseline") ? CW_TAKES_SYSTEMS : CW_TAKES_SYSTEM;
    if (view->layout == CW_LAYOUT_COMPARISON)
        return CW_TAKES_TWO_JOBS;
    if (has_parameter(view, "subject"))
        return CW_TAKES_SUBJECT;
    return has_parameter(view, job_flag.name) ? CW_TAKES_OPTIONAL_JOB : CW_TAKES_NOTHING;
}

/* Those that the client acts on itself. May be NULL. */
static const cw_flag *client_flags_of(const cw_view *view)
{
    switch (view->layout) {
    case CW_LAYOUT_MATRIX:
        return matrix_flags;
    case CW_LAYOUT_TIMELINE:
        return timeline_flags;
    case CW_LAYOUT_COUNTERS:
        return counters_flags;
    case CW_LAYOUT_BOARD:
        return board_flags;
    case CW_LAYOUT_INCIDENTS:
        return incidents_flags;
    case CW_LAYOUT_DOCUMENT:
        return document_flags;
    case CW_LAYOUT_REPORT:
        return view->needs_job ? report_flags : subject_flags;
    default:
        return NULL;
    }
}

static void add_parameters(cw_array *flags, const cw_parameter *const *parameters)
{
    for (const cw_parameter *const *at = parameters; at && *at; at++) {
        const cw_parameter *parameter = *at;
        if (cw_flags_have(cw_common_flags, parameter->name))
            continue; /* The server's side of --format. */
        *CW_PUSH(flags, cw_flag) = (cw_flag){parameter->name, parameter->argument, parameter->help,
                                             parameter->variable, CW_FLAG_QUERY};
    }
}

static char *name_for(const cw_view *view, const cw_command *const *others)
{
    char *name = cw_strdup(view->name);
    for (; *others; others++) {
        size_t length = strlen((*others)->name);
        if ((*others)->operands == CW_TAKES_SUBCOMMAND &&
            strncmp(name, (*others)->name, length) == 0 && name[length] == '-')
            name[length] = ' ';
    }
    return name;
}

static cw_command command_for(const cw_view *view, const char *name, cw_command_fn *show_view)
{
    cw_array flags = {0};
    if (view->needs_job)
        *CW_PUSH(&flags, cw_flag) = job_flag;
    add_parameters(&flags, view->parameters);
    add_parameters(&flags, cw_paging_parameters);
    for (const cw_flag *flag = client_flags_of(view); flag && flag->name; flag++)
        *CW_PUSH(&flags, cw_flag) = *flag;
    *CW_PUSH(&flags, cw_flag) = wide_flag;
    *CW_PUSH(&flags, cw_flag) = (cw_flag){0};
    return (cw_command){
        .name = name,
        .summary = view->summary,
        .details = view->layout == CW_LAYOUT_BOARD       ? board_details
                   : view->layout == CW_LAYOUT_INCIDENTS ? incidents_details
                                                         : NULL,
        .examples = view->example,
        .operands = operands_of(view),
        .flags = flags.items,
        .view = view,
        .run = show_view,
    };
}

cw_menu cw_menu_new(const cw_view *const *views, cw_command_fn *show_view,
                    const cw_command *const *others)
{
    cw_menu menu = {0};
    for (; *views; views++)
        *CW_PUSH(&menu.commands, cw_command) =
            command_for(*views, name_for(*views, others), show_view);
    for (; *others; others++)
        *CW_PUSH(&menu.commands, cw_command) = **others;
    return menu;
}

cw_error *cw_menu_find_in(const cw_menu *menu, const cw_command *group, const char *word,
                          const cw_command **command)
{
    cw_array names = {0};
    *command = NULL;
    CW_EACH (cw_command, candidate, &menu->commands) {
        const char *name = cw_name_in_group(candidate, group);
        if (!name)
            continue;
        *CW_PUSH(&names, const char *) = name;
        if (strcmp(name, word) == 0)
            *command = candidate;
    }
    cw_error *error = NULL;
    if (!*command) {
        char *hint = cw_suggest(word, names.items, names.count);
        error = cw_error_new(CW_USAGE, "no command '%s%s%s'; %s", group ? group->name : "",
                             group ? " " : "", word, hint);
        free(hint);
    }
    cw_array_free(&names);
    return error;
}

const char *cw_name_in_group(const cw_command *command, const cw_command *group)
{
    const char *name = command->name;
    if (!group)
        return strchr(name, ' ') ? NULL : name;
    size_t length = strlen(group->name);
    return strncmp(name, group->name, length) == 0 && name[length] == ' ' ? name + length + 1
                                                                          : NULL;
}

void cw_menu_free(cw_menu *menu)
{
    CW_EACH (cw_command, command, &menu->commands) {
        if (!command->view)
            continue;
        free((char *)command->name);
        free((cw_flag *)command->flags);
    }
    cw_array_free(&menu->commands);
}

const cw_operand_rule *cw_operand_rule_of(const cw_command *command)
{
    static const cw_operand_rule rules[] = {
        [CW_TAKES_NOTHING] = {"", 0, 0},
        [CW_TAKES_JOB] = {"JOB", 1, 1},
        [CW_TAKES_OPTIONAL_JOB] = {"[JOB]", 0, 1},
        [CW_TAKES_TWO_JOBS] = {"BASELINE JOB", 2, 2},
        [CW_TAKES_SUBJECT] = {"SUBJECT", 1, 1},
        [CW_TAKES_SYSTEM] = {"SYSTEM", 1, 1},
        [CW_TAKES_SYSTEMS] = {"[BASELINE] SYSTEM", 1, 2},
        [CW_TAKES_FACTS] = {"SYSTEM [NAME=VALUE...]", 1, SIZE_MAX},
        [CW_TAKES_SUBCOMMAND] = {"COMMAND [ARGUMENTS]", 0, 0},
        [CW_TAKES_PATHS] = {"PATH...", 1, SIZE_MAX},
        [CW_TAKES_FOLDER] = {"DIR", 1, 1},
        [CW_TAKES_FILE] = {"FILE", 1, 1},
        [CW_TAKES_COMMAND_LINE] = {"-- COMMAND...", 1, SIZE_MAX},
        [CW_TAKES_OPTIONAL_COMMAND] = {"[COMMAND]", 0, 2},
        [CW_TAKES_SHELL] = {"SHELL", 1, 1},
    };
    return &rules[command->operands];
}

bool cw_command_takes_job(const cw_command *command)
{
    return command->operands == CW_TAKES_JOB || command->operands == CW_TAKES_OPTIONAL_JOB ||
           command->operands == CW_TAKES_TWO_JOBS;
}

bool cw_command_takes_system(const cw_command *command)
{
    return command->operands == CW_TAKES_SYSTEM || command->operands == CW_TAKES_SYSTEMS ||
           command->operands == CW_TAKES_FACTS;
}

bool cw_flags_have(const cw_flag *flags, const char *name)
{
    while (flags && flags->name && strcmp(flags->name, name) != 0)
        flags++;
    return flags && flags->name;
}
