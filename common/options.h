/* A daemon's setting is declared once, as a row. Its flag (--spool-size), its variable
 * (COMMWATCH_SPOOL_SIZE), its key in the configuration file and its lines in --help all follow, and
 * win in that order. A module brings its rows as a group that fills a struct of its own:
 *
 *   static const cw_option rows[] = {
 *       {"spool-size", "SIZE", "1GiB", "The most that the spool holds.",
 *        CW_SIZE(my_options, spool_size), .least = "1MB"},
 *       {0},
 *   };
 *   const cw_option_group my_group = {.title = "Spool", .rows = rows};
 *
 * A main program then needs the line {&my_group, &options.mine}. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

/* `text` is not empty, and lasts as long as the process. The error gets the flag, the variable or
 * the file's line put before it. */
typedef cw_error *cw_option_fn(const char *text, void *field);

typedef struct {
    const char *const *items; /* They last as long as the process. */
    size_t count;
} cw_texts;

typedef struct {
    const char *name;
    const char *argument; /* As --help shows it. NULL for a switch. */
    const char *fallback; /* The default, parsed like any value. NULL leaves the field alone. */
    const char *help;
    cw_option_fn *parse; /* These three come from one of the macros below. */
    size_t offset;
    char separator;
    const char *least, *most; /* Optional bounds of a size, a duration or a count. */
} cw_option;

/* NOLINTBEGIN(bugprone-macro-parentheses): a type name cannot be put in parentheses. */
#define CW_OPTION_FIELD(type, field, field_type)                                                   \
    .offset = _Generic(((type *)0)->field, field_type : offsetof(type, field))
/* NOLINTEND(bugprone-macro-parentheses) */

#define CW_TEXT(type, field) cw_option_text, CW_OPTION_FIELD(type, field, const char *)
#define CW_SWITCH(type, field) cw_option_switch, CW_OPTION_FIELD(type, field, bool)
#define CW_INTEGER(type, field) cw_option_count, CW_OPTION_FIELD(type, field, int64_t)
#define CW_SIZE(type, field) cw_option_size, CW_OPTION_FIELD(type, field, int64_t)
#define CW_DURATION(type, field)                                                                   \
    cw_option_duration, CW_OPTION_FIELD(type, field, int64_t) /* In ns. */
#define CW_PARSED(type, field, function) function, .offset = offsetof(type, field)
/* The flag or the key may be repeated. Commas part items anywhere; any other separator only in the
 * variable, so that a path may hold it. */
#define CW_LIST(type, field, separator) NULL, CW_OPTION_FIELD(type, field, cw_texts), separator

cw_option_fn cw_option_text, cw_option_switch, cw_option_count, cw_option_size, cw_option_duration;

typedef struct {
    const char *title;     /* In --help. May be NULL. */
    const cw_option *rows; /* Up to one without a name. */
    /* Optional. Runs on the group's struct once every group is filled. */
    cw_error *(*check)(void *values);
} cw_option_group;

typedef struct {
    const cw_option_group *group;
    void *values;
} cw_option_set;

typedef struct {
    const char *section; /* Of the configuration file. */
    const char *summary, *examples;
    const cw_option_set *sets; /* Up to one without a group. */
} cw_program;

/* Fills every set, and sets up the log. Exits after --help, --version and --check-config, and with
 * one message for a wrong setting. */
void cw_options_read(const cw_program *program, int argc, char **argv);
