#include "cli/suite/environment.h"

#include <regex.h>
#include <stddef.h>

static bool matches(const char *text, const char *expression, int flags)
{
    regex_t compiled;
    if (regcomp(&compiled, expression, REG_EXTENDED | REG_NOSUB | flags) != 0)
        return false;
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

bool cw_is_library_setting(const char *variable)
{
    return matches(variable, CW_LIBRARY_SETTINGS, 0) &&
           !matches(variable, CW_SECRET_SETTINGS, REG_ICASE);
}
