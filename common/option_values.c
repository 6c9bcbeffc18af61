/* The kinds of value that options.h offers. */
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "common/memory.h"
#include "common/options.h"
#include "common/quantity.h"

cw_error *cw_option_text(const char *text, void *field)
{
    *(const char **)field = text;
    return NULL;
}

cw_error *cw_option_switch(const char *text, void *field)
{
    static const char *const words[] = {"off", "on", "false", "true", "no", "yes", "0", "1"};
    for (size_t i = 0; i < CW_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *(bool *)field = i % 2;
            return NULL;
        }
    }
    return cw_error_new(CW_USAGE, "'%s' is neither true nor false", text);
}

cw_error *cw_option_count(const char *text, void *field)
{
    char *end;
    errno = 0;
    int64_t count = strtoll(text, &end, 10);
    if (*end || errno || count < 0)
        return cw_error_new(CW_USAGE, "'%s' is not a whole number of 0 or more", text);
    *(int64_t *)field = count;
    return NULL;
}

cw_error *cw_option_size(const char *text, void *field)
{
    return cw_parse_size(text, field);
}

cw_error *cw_option_duration(const char *text, void *field)
{
    return cw_parse_duration(text, field);
}
