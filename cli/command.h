/* Each command is declared once. Parsing, help and completion follow from the declaration, and a
 * view's declaration follows from its cw_view. */
#pragma once

#include "aggregator/views/view.h"
#include "common/array.h"

typedef enum {
    CW_FLAG_TEXT,
    CW_FLAG_CHOICE, /* `argument` lists the values, as in "table|json|csv". */
    CW_FLAG_PATH,
    CW_FLAG_QUERY, /* Goes to the server, which checks its value. */
} cw_flag_kind;

typedef struct {
    const char *name;
    const char *argument; /* NULL for a switch. */
    const char *help;
    const char *variable; /* Gives the value when the flag is absent. May be NULL. */
    cw_flag_kind kind;
} cw_flag;

typedef enum {
    CW_TAKES_NOTHING,
    CW_TAKES_JOB, /* Which may also be given as --job. */
    CW_TAKES_OPTIONAL_JOB,
    CW_TAKES_TWO_JOBS,   /* Which may also be given as --baseline and --job. */
    CW_TAKES_SUBJECT,    /* Which may also be given as --subject. */
    CW_TAKES_SYSTEM,     /* Which may also be given as --system. */
    CW_TAKES_SYSTEMS,    /* One or two, which may also be given as --baseline and --system. */
    CW_TAKES_FACTS,      /* A system, and then NAME=VALUE any number of times. */
    CW_TAKES_SUBCOMMAND, /* It is a group: the commands named "NAME SOMETHING" are its own. */
    CW_TAKES_PATHS,
    CW_TAKES_FOLDER,
    CW_TAKES_FILE,
    CW_TAKES_COMMAND_LINE, /* Whose first word ends our flags. */
    CW_TAKES_OPTIONAL_COMMAND,
    CW_TAKES_SHELL,
} cw_operands;

struct cw_invocation;

/* Returns the exit status. */
typedef int cw_command_fn(const struct cw_invocation *invocation);

typedef struct {
    const char *name;
    const char *summary;
    const char *details;  /* Paragraphs, one a line. May be NULL. */
    const char *examples; /* Command lines, one a line. May be NULL. */
    cw_operands operands;
    const cw_flag *flags; /* Besides the common ones. Ends with a zeroed flag. */
    const cw_view *view;  /* If it shows one. */
    cw_command_fn *run;   /* NULL for a group. */
} cw_command;

/* Those that every command takes. Ends with a zeroed flag. */
extern const cw_flag cw_common_flags[];

/* For the commands that show incidents. */
#define CW_EXIT_CODE_FLAG                                                                          \
    {                                                                                              \
        "exit-code", NULL, "exit with status 3 if there is an incident, open or closed", NULL,     \
            CW_FLAG_TEXT                                                                           \
    }

/* `flags` may be NULL. A command's own flag hides a common one of the same name. */
bool cw_flags_have(const cw_flag *flags, const char *name);

/* All the commands that there are. */
typedef struct {
    cw_array commands; /* Of cw_command, the views first. */
} cw_menu;

/* Both lists end with NULL and must outlive the menu. The view GROUP-NAME joins that group. */
cw_menu cw_menu_new(const cw_view *const *views, cw_command_fn *show_view,
                    const cw_command *const *others);

/* The command of `group`, which may be NULL, that `word` names. CW_USAGE, with the near matches, if
 * there is none. */
CW_MUST_USE cw_error *cw_menu_find_in(const cw_menu *menu, const cw_command *group,
                                      const char *word, const cw_command **command);

/* The command's name within `group`, or NULL if it is not in it. For a `group` of NULL, the name of
 * a command that is in none. */
const char *cw_name_in_group(const cw_command *command, const cw_command *group);

void cw_menu_free(cw_menu *menu);

typedef struct {
    const char *synopsis; /* Such as "PATH...". */
    size_t least;
    size_t most;
} cw_operand_rule;

const cw_operand_rule *cw_operand_rule_of(const cw_command *command);
bool cw_command_takes_job(const cw_command *command);
bool cw_command_takes_system(const cw_command *command);
