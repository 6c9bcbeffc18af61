/* What `top` shows, and what keys do to it. It does no I/O. */
#pragma once

#include "cli/live/screen.h"
#include "cli/render/answer.h"

/* Zeroed, it is the board with its first line selected. */
typedef struct {
    /* The selection stays with its job or incident when the lines move. */
    char *job, *id;
    bool shows_details; /* Of the selection, in place of the board. */
    size_t selected;    /* Private: its line, and the first that is visible. */
    size_t board_scroll, details_scroll;
} cw_top_cursor;

typedef struct {
    cw_terminal terminal; /* Its stream is not used. */
    size_t height;
    const char *place;       /* The server or the store. */
    const cw_answer *answer; /* Of `top`, or for details of `incidents`; NULL if none has come. */
    int64_t answered_ns;     /* On the wall clock. */
    const char *trouble;     /* Why that answer may be out of date, or NULL. */
} cw_top_scene;

/* Returns whether the key went to the other page, for which
 * the scene's answer is of no use. */
bool cw_top_press(cw_top_cursor *cursor, const cw_top_scene *scene, cw_press press);

/* Appends the screen's lines (char *), and scrolls as the screen's size requires. */
void cw_top_draw(cw_top_cursor *cursor, const cw_top_scene *scene, cw_array *lines);

void cw_top_cursor_free(cw_top_cursor *cursor);
