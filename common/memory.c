#include "common/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("commwatch: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *cw_alloc(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *cw_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size));
}

char *cw_strdup(const char *text)
{
    return checked(strdup(text));
}

char *cw_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = cw_vformat(format, args);
    va_end(args);
    return text;
}

char *cw_vformat(const char *format, va_list args)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}
