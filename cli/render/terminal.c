#include "cli/render/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/render/text.h"
#include "common/memory.h"

enum {
    NARROWEST = 20,
    WIDEST = 1000,
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static size_t width_of(int fd)
{
    char *end;
    long width = strtol(variable("COLUMNS"), &end, 10);
    struct winsize window;
    if (*end || width <= 0)
        width = ioctl(fd, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
    if (width == 0)
        return 0;
    return width < NARROWEST ? NARROWEST : width > WIDEST ? WIDEST : (size_t)width;
}

static bool locale_is_utf8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < CW_COUNT(names); i++) {
        const char *locale = variable(names[i]);
        if (*locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

cw_terminal cw_terminal_of(FILE *stream, cw_color_choice color)
{
    int fd = fileno(stream);
    bool suits = isatty(fd) && !*variable("NO_COLOR") && strcmp(variable("TERM"), "dumb") != 0;
    return (cw_terminal){
        .stream = stream,
        .width = width_of(fd),
        .color = color == CW_COLOR_ALWAYS || (color == CW_COLOR_AUTO && suits),
        .unicode = locale_is_utf8(),
    };
}

void cw_style_begin(const cw_terminal *terminal, const char *style)
{
    if (terminal->color)
        fprintf(terminal->stream, "\033[%sm", style);
}

void cw_style_end(const cw_terminal *terminal)
{
    cw_style_begin(terminal, "0");
}

void cw_write_paragraph(const cw_terminal *terminal, const char *style, const char *text,
                        size_t indent, size_t width)
{
    char *wrapped;
    size_t size;
    FILE *memory = cw_memory_stream(&wrapped, &size);
    cw_write_wrapped(memory, text, 0, indent, width);
    fclose(memory);
    for (char *rest = wrapped; rest && *rest;) {
        cw_style_begin(terminal, style);
        fputs(strsep(&rest, "\n"), terminal->stream);
        cw_style_end(terminal);
        fputc('\n', terminal->stream);
    }
    free(wrapped);
}

FILE *cw_memory_stream(char **text, size_t *size)
{
    FILE *stream = open_memstream(text, size);
    if (!stream)
        abort();
    return stream;
}

cw_error *cw_check_written(FILE *stream)
{
    return ferror(stream) ? cw_error_errno(errno, "cannot write the output") : NULL;
}

cw_error *cw_flush(FILE *stream)
{
    fflush(stream);
    return cw_check_written(stream);
}
