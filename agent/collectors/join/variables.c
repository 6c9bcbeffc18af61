#include "agent/collectors/join/variables.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/collectors/text.h"

static char **own_list; /* The last one that was made here. */

/* The kernel's list stays as it is, since some runtimes find the auxiliary vector behind its end.
 * `entry` may be NULL, and is kept for ever. */
static void replace(const char *name, char *entry)
{
    size_t count = 0, kept = 0, length = strlen(name);
    while (environ && environ[count])
        count++;
    char **list = calloc(count + 2, sizeof *list);
    if (!list) {
        free(entry);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (!cw_text_starts(environ[i], name) || environ[i][length] != '=')
            list[kept++] = environ[i];
    }
    list[kept] = entry;
    free(own_list);
    environ = own_list = list;
}

void cw_variable_set(const char *name, const char *format, ...)
{
    char *value, *entry;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&value, format, args);
    va_end(args);
    if (length < 0)
        return;
    const char *old = getenv(name);
    if ((!old || strcmp(old, value) != 0) && asprintf(&entry, "%s=%s", name, value) >= 0)
        replace(name, entry);
    free(value);
}

void cw_variable_unset(const char *name)
{
    if (getenv(name))
        replace(name, NULL);
}

void cw_variable_remove(const char *name, const char *entry)
{
    const char *list = getenv(name);
    size_t size = strlen(entry);
    for (const char *at = list; at && size && (at = strstr(at, entry)); at++) {
        if ((at != list && at[-1] != ':') || (at[size] && at[size] != ':'))
            continue;
        if (at[size])
            cw_variable_set(name, "%.*s%s", (int)(at - list), list, at + size + 1);
        else if (at != list)
            cw_variable_set(name, "%.*s", (int)(at - list - 1), list);
        else
            cw_variable_unset(name);
        return;
    }
}
