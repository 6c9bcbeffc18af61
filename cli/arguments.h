/* Reads a command line. Flags may come before or after the command and its operands, as
 * "--flag value" or "--flag=value", until "--". */
#pragma once

#include "cli/command.h"
#include "cli/render/output.h"
#include "proto/query.h"

/* Its text is borrowed from the command line and the environment. */
typedef struct cw_invocation {
    const cw_menu *menu;
    const cw_command *command; /* NULL if none was named. */
    cw_array operands;         /* Of char *, with a NULL after the last. No JOB or SYSTEM. */
    cw_array settings;         /* Private. */
    cw_array query;            /* Of cw_argument: the job and the flags that are for the server. */
} cw_invocation;

/* `words` follow the program's name and end with NULL. Any error is CW_USAGE. With --help or
 * --version nothing is required. The invocation must be freed even after an error. */
CW_MUST_USE cw_error *cw_parse_arguments(const cw_menu *menu, char *const *words,
                                         cw_invocation *invocation);

void cw_invocation_free(cw_invocation *invocation);

/* The flag's value, else its variable's, else NULL. A switch that is on is "true". */
const char *cw_setting(const cw_invocation *invocation, const char *name);

/* The same, but NULL unless the command line gave it. */
const char *cw_flag_value(const cw_invocation *invocation, const char *name);

/* The place of a CW_FLAG_CHOICE's value among its choices. The first is the default. */
int cw_choice(const cw_invocation *invocation, const char *name);

/* What --hang-after asks for, or 0. */
int64_t cw_hang_after_ns(const cw_invocation *invocation);

/* The pause that --interval asks for, or its default. */
int64_t cw_interval_ns(const cw_invocation *invocation);

/* Whether it is set, and to something other than 0, false, no or off. */
bool cw_variable_is_on(const char *variable);

/* How the user wants a view of that layout on standard output. */
cw_output_options cw_output_options_of(const cw_invocation *invocation, cw_layout layout);
