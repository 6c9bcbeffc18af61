#include "common/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_SIZE = 8 << 20
};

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

/* Leaping about in an array this large otherwise spends much of its time on the page tables. */
static void ask_for_huge_pages(char *memory, size_t size)
{
    size_t before = (uintptr_t)memory % (size_t)getpagesize();
    madvise(memory - before, before + size, MADV_HUGEPAGE);
}

void *cw_resize(void *memory, size_t count, size_t size)
{
    memory = checked(reallocarray(memory, count ? count : 1, size));
    if (count * size >= HUGE_SIZE)
        ask_for_huge_pages(memory, count * size);
    return memory;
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
