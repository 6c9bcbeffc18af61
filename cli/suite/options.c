#include "cli/suite/options.h"

#include <string.h>

#include "common/memory.h"
#include "common/number.h"

typedef struct {
    const char *prefix;
    const char **value;
} option;

static cw_error *read_word(const char *word, const option *options, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strncmp(word, options[i].prefix, strlen(options[i].prefix)) == 0) {
            *options[i].value = word + strlen(options[i].prefix);
            return NULL;
        }
    }
    return cw_error_new(
        CW_USAGE, "'%s' is not a flag of 'commwatch bench run', written as --NAME=VALUE", word);
}

cw_error *cw_suite_read_options(char *const *words, cw_suite_options *options)
{
    *options = (cw_suite_options){.memory = CW_NULL, .max_size = CW_NULL};
    cw_task_choice choice = {0};
    const char *memory = NULL, *max_size = NULL, *bare = NULL;
    const option known[] = {
        {"--collectives=", &choice.collectives},
        {"--types=", &choice.types},
        {"--masks=", &choice.masks},
        {"--sizes=", &choice.sizes},
        {"--sweep=", &choice.sweep},
        {"--iterations=", &choice.iterations},
        {"--warmups=", &choice.warmups},
        {"--memory=", &memory},
        {"--max-size=", &max_size},
        {"--output=", &options->output},
        {"--bare=", &bare},
    };
    for (; *words; words++)
        CW_TRY(read_word(*words, known, CW_COUNT(known)));
    if (memory)
        CW_TRY(cw_read_size("memory", memory, &options->memory));
    if (max_size)
        CW_TRY(cw_read_size("max-size", max_size, &options->max_size));
    if (options->output && strcmp(options->output, "-") == 0)
        options->output = NULL;
    if (!choice.sizes && !choice.sweep)
        choice.sweep = CW_HOST_SWEEP;
    CW_TRY(cw_choose_tasks(&choice, &options->tasks));
    options->is_bare = bare != NULL;
    if (options->is_bare && options->tasks.count != 1)
        return cw_error_new(CW_USAGE, "--bare is for one table, and this asks for %zu",
                            options->tasks.count);
    return NULL;
}
