#pragma once

#include "cli/command.h"
#include "cli/render/terminal.h"

/* The list of commands. */
void cw_write_overview(const cw_menu *menu, const cw_terminal *terminal);

/* One command's usage, flags, columns and examples. A group's also lists its commands. */
void cw_write_help(const cw_menu *menu, const cw_command *command, const cw_terminal *terminal);

/* A script for bash that completes commands, flags, choices and the names of jobs and systems. */
void cw_write_bash_completion(const cw_menu *menu, FILE *stream);
