#include "cli/messages.h"

#include <ctype.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/render/terminal.h"
#include "cli/render/text.h"

static bool reader_has_left(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return ferror(stdout) && poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP));
}

void cw_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = cw_vformat(format, args);
    va_end(args);
    char *line = cw_safe_text(message);
    fprintf(stderr, "commwatch: %s\n", line);
    free(line);
    free(message);
}

void cw_note(const char *text)
{
    char *safe = cw_safe_text(text), *line = cw_format("commwatch: note: %s", safe);
    size_t width = isatty(STDERR_FILENO) ? cw_terminal_of(stderr, CW_COLOR_NEVER).width : 0;
    cw_write_wrapped(stderr, line, 0, 2, width);
    free(line);
    free(safe);
}

void cw_warn(cw_error *error, const char *consequence)
{
    if (error)
        cw_say("warning: %s; %s", error->message, consequence);
    cw_error_free(error);
}

int cw_exit_status(cw_error *error)
{
    if (!error || reader_has_left()) {
        cw_error_free(error);
        return 0;
    }
    char *message = error->message;
    error->message = cw_safe_text(message);
    free(message);
    return cw_log_error(error);
}

char *cw_shell_word(const char *word)
{
    bool plain = *word;
    for (const char *c = word; *c; c++)
        plain = plain && (isalnum((unsigned char)*c) || strchr("_-+.,:/@%=", *c));
    if (plain)
        return cw_strdup(word);
    cw_array text = {0};
    cw_text_add(&text, "'");
    for (; *word; word++)
        cw_text_add(&text, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    cw_text_add(&text, "'");
    return cw_text_finish(&text);
}
