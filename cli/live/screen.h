/* The whole terminal: its alternate screen, and keys as they are typed. There is one, on standard
 * input and output. */
#pragma once

#include <stdint.h>
#include <termios.h>

#include "cli/render/terminal.h"
#include "common/array.h"

typedef enum {
    CW_PRESS_NONE,
    CW_PRESS_UP,
    CW_PRESS_DOWN,
    CW_PRESS_PAGE_UP,
    CW_PRESS_PAGE_DOWN,
    CW_PRESS_HOME,
    CW_PRESS_END,
    CW_PRESS_ENTER,
    CW_PRESS_BACK,
    CW_PRESS_QUIT,   /* Also a signal to end, and a terminal that has gone. */
    CW_PRESS_REDRAW, /* Also a new size. */
    CW_PRESS_SUSPEND,
} cw_press;

typedef struct {
    size_t width, height;
    /* Private. */
    int keyboard; /* -1 if standard input is no terminal. */
    struct termios original;
    cw_array typed; /* Bytes that are not decoded yet. */
} cw_screen;

/* Whether standard output is a terminal that can move its cursor. */
bool cw_screen_is_possible(void);

void cw_screen_open(cw_screen *screen);

/* Leaves the terminal as it was found. */
void cw_screen_close(cw_screen *screen);

/* Gives the terminal back, stops the process, and takes the terminal again when it goes on. */
void cw_screen_suspend(cw_screen *screen);

/* CW_PRESS_NONE once the monotonic clock reaches `until_ns`. */
cw_press cw_screen_await(cw_screen *screen, int64_t until_ns);

/* Replaces what is shown by `lines` (char *), which may hold styles. What does not fit is cut. */
void cw_screen_show(const cw_screen *screen, const cw_array *lines);
