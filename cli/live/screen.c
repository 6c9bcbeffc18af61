#include "cli/live/screen.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/live/events.h"
#include "cli/render/text.h"
#include "common/clock.h"

#define ENTER_SCREEN "\033[?1049h\033[?25l" /* And hide the cursor. */
#define LEAVE_SCREEN "\033[?25h\033[?1049l"

/* A key's sequence may come in pieces over a slow line, and Escape begins like all of them. */
#define SEQUENCE_PATIENCE_NS (50 * CW_MILLISECOND)

enum {
    USUAL_WIDTH = 80,
    USUAL_HEIGHT = 24,
};

/* clang-format off */
static const struct {
    cw_press press;
    const char *sequences[5];
} keys[] = {
    {CW_PRESS_UP,        {"\033[A", "\033OA", "k"}},
    {CW_PRESS_DOWN,      {"\033[B", "\033OB", "j"}},
    {CW_PRESS_PAGE_UP,   {"\033[5~"}},
    {CW_PRESS_PAGE_DOWN, {"\033[6~", " "}},
    {CW_PRESS_HOME,      {"\033[H", "\033OH", "\033[1~", "g"}},
    {CW_PRESS_END,       {"\033[F", "\033OF", "\033[4~", "G"}},
    {CW_PRESS_ENTER,     {"\033[C", "\033OC", "\r", "\n"}},
    {CW_PRESS_BACK,      {"\033[D", "\033OD", "\033", "\b", "\177"}},
    {CW_PRESS_QUIT,      {"q", "Q"}},
    {CW_PRESS_REDRAW,    {"\f"}},
};
/* clang-format on */

bool cw_screen_is_possible(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

static void measure(cw_screen *screen)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    screen->width = window.ws_col ? window.ws_col : USUAL_WIDTH;
    screen->height = window.ws_row ? window.ws_row : USUAL_HEIGHT;
}

/* In the background this stops the process, before anything is drawn. */
static void take_keyboard(const cw_screen *screen)
{
    struct termios direct = screen->original;
    direct.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    direct.c_cc[VMIN] = 1;
    direct.c_cc[VTIME] = 0;
    tcsetattr(screen->keyboard, TCSADRAIN, &direct);
}

static void enter(cw_screen *screen)
{
    /* Waits for the foreground, since until then the settings are those of a shell's prompt. */
    tcdrain(screen->keyboard);
    tcgetattr(screen->keyboard, &screen->original);
    take_keyboard(screen);
    measure(screen);
    fputs(ENTER_SCREEN, stdout);
}

static void leave(const cw_screen *screen)
{
    fputs(LEAVE_SCREEN, stdout);
    fflush(stdout);
    tcsetattr(screen->keyboard, TCSAFLUSH, &screen->original);
}

void cw_screen_open(cw_screen *screen)
{
    *screen = (cw_screen){.keyboard = isatty(STDIN_FILENO) ? STDIN_FILENO : -1};
    setvbuf(stdout, NULL, _IOFBF, 0); /* A frame that is written in pieces flickers. */
    cw_note_end_signals();
    cw_note_signal(SIGWINCH);
    cw_note_signal(SIGTSTP);
    cw_note_signal(SIGCONT);
    enter(screen);
}

void cw_screen_close(cw_screen *screen)
{
    leave(screen);
    cw_array_free(&screen->typed);
}

void cw_screen_suspend(cw_screen *screen)
{
    leave(screen);
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    cw_note_signal(SIGTSTP);
    enter(screen);
}

/* Of the first key in `typed`; 0 if more of it may be on its way. */
static size_t key_size(const cw_array *typed)
{
    const char *bytes = typed->items;
    if (!typed->count || bytes[0] != '\033')
        return typed->count > 0;
    if (typed->count > 1 && bytes[1] != '[' && bytes[1] != 'O')
        return 1;
    for (size_t at = 2; at < typed->count; at++) {
        if (bytes[at] >= '@')
            return at + 1;
    }
    return 0;
}

static cw_press take_key(cw_array *typed, size_t size)
{
    cw_press press = CW_PRESS_NONE;
    for (size_t i = 0; i < CW_COUNT(keys); i++) {
        for (size_t j = 0; j < CW_COUNT(keys[i].sequences) && keys[i].sequences[j]; j++) {
            const char *sequence = keys[i].sequences[j];
            if (strlen(sequence) == size && memcmp(sequence, typed->items, size) == 0)
                press = keys[i].press;
        }
    }
    typed->count -= size;
    memmove(typed->items, (char *)typed->items + size, typed->count);
    return press;
}

static cw_press take_signal(cw_screen *screen)
{
    if (cw_is_told_to_end() || ferror(stdout))
        return CW_PRESS_QUIT;
    if (cw_take_signal(SIGTSTP))
        return CW_PRESS_SUSPEND;
    if (cw_take_signal(SIGCONT))
        take_keyboard(screen); /* After SIGSTOP, a shell has had it. */
    else if (!cw_take_signal(SIGWINCH))
        return CW_PRESS_NONE;
    measure(screen);
    return CW_PRESS_REDRAW;
}

static bool read_keyboard(cw_screen *screen)
{
    char bytes[256];
    ssize_t size = read(screen->keyboard, bytes, sizeof bytes);
    if (size > 0)
        cw_array_append(&screen->typed, bytes, (size_t)size);
    return size > 0;
}

cw_press cw_screen_await(cw_screen *screen, int64_t until_ns)
{
    cw_array *typed = &screen->typed;
    cw_press press;
    while (!(press = take_signal(screen))) {
        size_t size = key_size(typed);
        int64_t limit_ns = typed->count ? cw_monotonic_ns() + SEQUENCE_PATIENCE_NS : until_ns;
        if (!size && cw_await(screen->keyboard, POLLIN, limit_ns)) {
            if (!read_keyboard(screen))
                return CW_PRESS_QUIT;
        } else if (typed->count) {
            if ((press = take_key(typed, size ? size : typed->count)))
                break;
        } else if (cw_monotonic_ns() >= until_ns) {
            break;
        }
    }
    return press;
}

void cw_screen_show(const cw_screen *screen, const cw_array *lines)
{
    for (size_t row = 0; row < screen->height; row++) {
        char *line = cw_strdup(row < lines->count ? *CW_AT(lines, char *, row) : "");
        cw_text_clip(line, screen->width);
        /* Erasing comes first: after a full line it would take the last character too. */
        printf("\033[%zu;1H\033[K%s", row + 1, line);
        free(line);
    }
    fflush(stdout);
}
