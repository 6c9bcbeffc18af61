/* The script is a fixed part, which asks three generated functions about the commands. */
#include <string.h>

#include "aggregator/analysis/phrase.h"
#include "cli/help.h"

static const char fixed_part[] =
    "_commwatch() {\n"
    "    local word=$2 previous=$3 command='' where=() i kind name\n"
    "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
    "        name=${COMP_WORDS[i]}\n"
    "        [[ $name == -- ]] && return\n"
    "        [[ $name == --server || $name == --data ]] &&\n"
    "            where=(\"$name\" \"$(_commwatch_value $((i + 1)))\")\n"
    "        [[ $_commwatch_members == *\" $command-$name \"* ]] && command+=-$name\n"
    "        [[ -z $command && $_commwatch_commands == *\" $name \"* ]] && command=$name\n"
    "    done\n"
    "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    kind=$(_commwatch_argument \"$command\" \"$previous\")\n"
    "    [[ -z $kind && $word == -* ]] && kind=$(_commwatch_flags \"$command\")\n"
    "    [[ -z $kind ]] && kind=$(_commwatch_operand \"$command\")\n"
    "    case $kind in\n"
    "    @path) ;;\n"
    "    @nothing) compopt +o default 2>/dev/null ;;\n"
    "    @job | @system)\n"
    "        local list=(jobs)\n"
    "        [[ $kind == @system ]] && list=(bench systems)\n"
    "        compopt +o default 2>/dev/null\n"
    "        while IFS= read -r name; do\n"
    "            [[ $name == \"$word\"* ]] && COMPREPLY+=(\"$(printf %q \"$name\")\")\n"
    "        done < <(\"$1\" \"${list[@]}\" \"${where[@]}\" --format json 2>/dev/null |\n"
    "            sed -n 's/^{\"[a-z]*\":\"\\([^\"\\\\]*\\)\".*/\\1/p')\n"
    "        ;;\n"
    "    *) mapfile -t COMPREPLY < <(compgen -W \"$kind\" -- \"$word\") ;;\n"
    "    esac\n"
    "}\n"
    "# Bash splits words at = and :, so this joins a flag's value up again.\n"
    "_commwatch_value() {\n"
    "    local i=$1 value\n"
    "    [[ ${COMP_WORDS[i]} == = ]] && ((i++))\n"
    "    value=${COMP_WORDS[i]}\n"
    "    while [[ ${COMP_WORDS[i + 1]-} == : ]]; do value+=:${COMP_WORDS[i += 2]-}; done\n"
    "    printf %s \"${value/#\\~/$HOME}\"\n"
    "}\n"
    "complete -o default -F _commwatch commwatch\n";

/* In the script, the command "bench runs" is bench-runs. */
static cw_phrase key_of(const cw_command *command)
{
    cw_phrase key = cw_phrase_of("%s", command->name);
    char *space = strchr(key.text, ' ');
    if (space)
        *space = '-';
    return key;
}

static void write_commands(FILE *stream, const cw_menu *menu, const cw_command *group)
{
    CW_EACH (cw_command, command, &menu->commands) {
        if (cw_name_in_group(command, group))
            fprintf(stream, "%s ", cw_name_in_group(command, group));
    }
}

static void write_names(FILE *stream, const cw_flag *flags)
{
    for (; flags && flags->name; flags++)
        fprintf(stream, " --%s", flags->name);
}

/* Whether it lists the very words that it takes, as "rank|step" does and "N|A:B" does not. */
static bool lists_words(const cw_flag *flag)
{
    const char *argument = flag->argument;
    return flag->kind == CW_FLAG_CHOICE ||
           (strchr(argument, '|') && !argument[strspn(argument, "abcdefghijklmnopqrstuvwxyz|")]);
}

static void write_arguments(FILE *stream, const char *command, const cw_flag *flags)
{
    const char *baseline = cw_flags_have(flags, "system") ? "@system" : "@job";
    for (; flags && flags->name; flags++) {
        if (!flags->argument)
            continue;
        fprintf(stream, "    %s/--%s) echo '", command, flags->name);
        if (lists_words(flags)) {
            for (const char *c = flags->argument; *c; c++)
                fputc(*c == '|' ? ' ' : *c, stream);
        } else if (strcmp(flags->name, "job") == 0 || strcmp(flags->name, "system") == 0) {
            fprintf(stream, "@%s", flags->name);
        } else if (strcmp(flags->name, "baseline") == 0) {
            fputs(baseline, stream);
        } else {
            fputs(flags->kind == CW_FLAG_PATH ? "@path" : "@nothing", stream);
        }
        fputs("' ;;\n", stream);
    }
}

static const char *operand_words(const cw_command *command)
{
    if (cw_command_takes_job(command))
        return "@job";
    if (cw_command_takes_system(command))
        return "@system";
    if (command->operands == CW_TAKES_OPTIONAL_COMMAND)
        return "$_commwatch_commands";
    if (command->operands == CW_TAKES_SHELL)
        return "bash";
    return command->operands == CW_TAKES_NOTHING || command->operands == CW_TAKES_SUBJECT
               ? "@nothing"
               : "@path";
}

void cw_write_bash_completion(const cw_menu *menu, FILE *stream)
{
    fputs("_commwatch_commands=' ", stream);
    write_commands(stream, menu, NULL);
    fputs("'\n_commwatch_members=' ", stream);
    CW_EACH (cw_command, command, &menu->commands) {
        if (!cw_name_in_group(command, NULL))
            fprintf(stream, "%s ", key_of(command).text);
    }

    fputs("'\n_commwatch_flags() {\n    case $1 in\n", stream);
    CW_EACH (cw_command, command, &menu->commands) {
        fprintf(stream, "    %s) echo", key_of(command).text);
        write_names(stream, command->flags);
        fputs(" ;;\n", stream);
    }
    fputs("    esac\n    echo", stream);
    write_names(stream, cw_common_flags);

    fputs("\n}\n_commwatch_argument() {\n    case $1/$2 in\n", stream);
    CW_EACH (cw_command, command, &menu->commands)
        write_arguments(stream, key_of(command).text, command->flags);
    write_arguments(stream, "*", cw_common_flags);

    fputs("    esac\n}\n_commwatch_operand() {\n    case $1 in\n", stream);
    CW_EACH (cw_command, command, &menu->commands) {
        fprintf(stream, "    %s) echo \"", key_of(command).text);
        if (command->operands == CW_TAKES_SUBCOMMAND)
            write_commands(stream, menu, command);
        else
            fputs(operand_words(command), stream);
        fputs("\" ;;\n", stream);
    }
    fputs("    *) echo \"$_commwatch_commands\" ;;\n    esac\n}\n", stream);
    fputs(fixed_part, stream);
}
