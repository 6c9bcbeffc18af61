#include "common/options.h"

#include <argp.h>
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/config_file.h"
#include "common/daemon.h"
#include "common/log.h"
#include "common/memory.h"

#define FIRST_KEY 256 /* Below it, argp takes a key for a short flag. */

/* A row, and what the strongest source gives for it. */
typedef struct {
    const cw_option *row;
    void *field;
    cw_array texts;     /* const char *; more than one only for a list. */
    cw_array origins;   /* const char *; for each text, its flag, its variable or FILE:LINE. */
    const char *origin; /* The last of them. NULL if there is none. */
    bool is_from_file;
} setting;

typedef struct {
    const char *config;
    bool only_checks;
    cw_log_format format;
    cw_log_level level;
} general_options;

/* Memory that the settings borrow until the process ends. */
static cw_array kept, entries, settings;

static void *keep(void *memory)
{
    return *CW_PUSH(&kept, void *) = memory;
}

static const cw_option general_rows[] = {
    {"config", "FILE", NULL, "Reads settings from lines such as 'log-level = warning'.",
     CW_TEXT(general_options, config)},
    {"check-config", NULL, NULL, "Prints the settings and where each comes from, and exits.",
     CW_SWITCH(general_options, only_checks)},
    {"log-format", "text|json", "text", "How messages are written to standard error.",
     CW_PARSED(general_options, format, cw_log_parse_format)},
    {"log-level", "info|warning|error", "info", "The least that is logged.",
     CW_PARSED(general_options, level, cw_log_parse_level)},
    {0},
};

static const cw_option_group general_group = {.title = "Configuration and logs",
                                              .rows = general_rows};

static void declare(const cw_option_set *set, cw_array *flags)
{
    if (set->group->title)
        *CW_PUSH(flags, struct argp_option) =
            (struct argp_option){.doc = keep(cw_format("%s:", set->group->title))};
    for (const cw_option *row = set->group->rows; row->name; row++) {
        *CW_PUSH(flags, struct argp_option) = (struct argp_option){
            .name = row->name,
            .key = FIRST_KEY + (int)settings.count,
            .arg = row->argument ? row->argument : "BOOL",
            .flags = row->argument ? 0 : OPTION_ARG_OPTIONAL,
            .doc = row->fallback ? keep(cw_format("%s Default: %s.", row->help, row->fallback))
                                 : row->help};
        *CW_PUSH(&settings, setting) =
            (setting){.row = row, .field = (char *)set->values + row->offset};
    }
}

static void add_text(setting *to, const char *text)
{
    *CW_PUSH(&to->texts, const char *) = text;
    *CW_PUSH(&to->origins, const char *) = to->origin;
}

static void give(setting *to, const char *text, const char *origin, bool is_variable)
{
    const char separators[] = {to->row->separator, 0};
    to->origin = origin;
    if (!*separators)
        to->texts.count = to->origins.count = 0;
    if (!*text || !*separators || (*separators != ',' && !is_variable)) {
        add_text(to, text);
        return;
    }
    for (char *rest = keep(cw_strdup(text)), *item; (item = strsep(&rest, separators));) {
        if (*(item += strspn(item, " ")))
            add_text(to, item);
    }
}

static error_t take_flag(int key, char *value, struct argp_state *state)
{
    if (key == ARGP_KEY_ARG)
        argp_error(state, "unexpected argument '%s'", value);
    if (key < FIRST_KEY || key >= FIRST_KEY + (int)settings.count)
        return ARGP_ERR_UNKNOWN;
    setting *named = CW_AT(&settings, setting, key - FIRST_KEY);
    give(named, value ? value : "true", keep(cw_format("--%s", named->row->name)), false);
    return 0;
}

static void take_flags(const cw_program *program, const cw_option_set *general, int argc,
                       char **argv)
{
    cw_array flags = {0};
    for (const cw_option_set *set = program->sets; set->group; set++)
        declare(set, &flags);
    declare(general, &flags);
    *CW_PUSH(&flags, struct argp_option) = (struct argp_option){0};
    const char *help = keep(cw_format(
        "%s\vEach flag has a variable, such as COMMWATCH_LOG_LEVEL, and a key in the configuration "
        "file, such as log-level. A flag wins over its variable, and both over the file.\n\n%s",
        program->summary, program->examples));
    const struct argp parser = {.options = keep(flags.items), .parser = take_flag, .doc = help};
    argp_parse(&parser, argc, argv, 0, NULL, NULL);
}

static void take_variables(void)
{
    CW_EACH (setting, each, &settings) {
        char *variable = keep(cw_format("COMMWATCH_%s", each->row->name));
        for (char *c = variable; *c; c++)
            *c = (char)(*c == '-' ? '_' : toupper(*c));
        const char *text = cw_daemon_setting(variable, NULL);
        if (text && !each->origin)
            give(each, text, variable, true);
    }
}

static setting *find(const char *name)
{
    CW_EACH (setting, each, &settings) {
        if (strcmp(each->row->name, name) == 0)
            return each;
    }
    return NULL;
}

static cw_error *refuse_unknown(const cw_config_entry *entry)
{
    const char **names = keep(cw_resize(NULL, settings.count, sizeof *names));
    for (size_t i = 0; i < settings.count; i++)
        names[i] = CW_AT(&settings, setting, i)->row->name;
    return cw_config_unknown(entry, names, settings.count);
}

static cw_error *take_file(const char *section)
{
    const setting *config = find("config");
    const char *path = config->origin ? *CW_AT(&config->texts, const char *, 0) : "";
    if (*path)
        CW_TRY(cw_config_read(path, section, &entries));
    CW_EACH (cw_config_entry, entry, &entries) {
        setting *named = find(entry->key);
        if (!named)
            return refuse_unknown(entry);
        if (named == config || named == find("check-config"))
            return cw_error_new(CW_USAGE, "%s: %s is only a flag", entry->place, entry->key);
        if (named->origin && !named->is_from_file)
            continue;
        named->is_from_file = true;
        give(named, entry->value, keep(cw_format("%s: %s", entry->place, entry->key)), false);
    }
    return NULL;
}

static cw_error *check_bounds(const cw_option *row, const char *text, const void *field)
{
    int64_t bound;
    if (row->least) {
        CW_TRY(row->parse(row->least, &bound));
        if (*(const int64_t *)field < bound)
            return cw_error_new(CW_USAGE, "'%s' is less than the least, %s", text, row->least);
    }
    if (row->most) {
        CW_TRY(row->parse(row->most, &bound));
        if (*(const int64_t *)field > bound)
            return cw_error_new(CW_USAGE, "'%s' is more than the most, %s", text, row->most);
    }
    return NULL;
}

static cw_error *fill(setting *each)
{
    const cw_option *row = each->row;
    if (!each->origin && row->fallback)
        give(each, row->fallback, "default", false);
    for (size_t i = 0; i < each->texts.count; i++) {
        const char *text = *CW_AT(&each->texts, const char *, i);
        const char *origin = *CW_AT(&each->origins, const char *, i);
        if (!*text)
            return cw_error_new(CW_USAGE, "%s needs a value", origin);
        if (!row->parse)
            continue;
        cw_error *error = row->parse(text, each->field);
        CW_TRY(cw_error_wrap(error ? error : check_bounds(row, text, each->field), "%s", origin));
    }
    if (row->separator && each->origin)
        *(cw_texts *)each->field = (cw_texts){each->texts.items, each->texts.count};
    return NULL;
}

static cw_error *fill_all(const cw_program *program, const general_options *general)
{
    /* The log's settings first, so that even a complaint about the file has the right format. */
    cw_error *file_error = take_file(program->section);
    cw_error *error = fill(find("log-format"));
    cw_log_set_format(general->format);
    if (file_error) {
        cw_error_free(error);
        return file_error;
    }
    CW_TRY(error);
    CW_EACH (setting, each, &settings)
        CW_TRY(fill(each));
    cw_log_set_level(general->level);
    for (const cw_option_set *set = program->sets; set->group; set++) {
        if (set->group->check)
            CW_TRY(set->group->check(set->values));
    }
    return NULL;
}

/* In the form of a configuration file. */
static void print_settings(void)
{
    CW_EACH (setting, each, &settings) {
        if (each == find("config") || each == find("check-config"))
            continue;
        for (size_t i = 0; i < each->texts.count; i++) {
            const char *text = *CW_AT(&each->texts, const char *, i);
            const char *origin = *CW_AT(&each->origins, const char *, i);
            const char *end = each->is_from_file ? strrchr(origin, ':') : NULL;
            char quote = strchr(text, '"') ? '\'' : '"';
            printf("%s = %c%s%c  # %.*s\n", each->row->name, quote, text, quote,
                   end ? (int)(end - origin) : INT_MAX, origin);
        }
    }
}

void cw_options_read(const cw_program *program, int argc, char **argv)
{
    static general_options general;
    take_flags(program, &(cw_option_set){&general_group, &general}, argc, argv);
    take_variables();
    cw_error *error = fill_all(program, &general);
    if (error)
        exit(cw_log_error(error));
    if (general.only_checks) {
        print_settings();
        exit(0);
    }
}
