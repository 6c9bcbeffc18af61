/* `top` on a terminal. One thread serves both the questions and the keys: while it waits for an
 * answer it attends to the screen, so a server that hangs holds nothing up. */
#include <stdlib.h>

#include "cli/live/live.h"
#include "cli/live/poller.h"
#include "cli/live/top_frame.h"
#include "cli/messages.h"
#include "cli/render/text.h"
#include "common/clock.h"

#define OVERDUE_NS (3 * CW_SECOND)
#define LONGEST_RETRY_NS (2 * CW_SECOND)

typedef struct {
    cw_poller poller;
    int64_t answered_ns; /* On the wall clock; CW_NULL before the first answer. */
} page;

typedef struct {
    const cw_invocation *invocation;
    cw_connection connection;
    cw_screen screen;
    cw_terminal terminal;
    cw_top_cursor cursor;
    page board, details;
    char *trouble; /* NULL while answers come. */
    int64_t asked_ns, overdue_s;
    cw_press interruption; /* What broke off the wait: to quit, to suspend, or another page. */
} monitor;

static page *current_page(monitor *self)
{
    return self->cursor.shows_details ? &self->details : &self->board;
}

static cw_top_scene scene_of(monitor *self)
{
    const page *shown = current_page(self);
    self->terminal.width = self->screen.width;
    return (cw_top_scene){
        .terminal = self->terminal,
        .height = self->screen.height,
        .place = self->connection.data ? self->connection.data : self->connection.address,
        .answer = shown->answered_ns == CW_NULL ? NULL : &shown->poller.answer,
        .answered_ns = shown->answered_ns,
        .trouble = self->trouble,
    };
}

static void draw(monitor *self)
{
    cw_top_scene scene = scene_of(self);
    cw_array lines = {0};
    cw_top_draw(&self->cursor, &scene, &lines);
    cw_screen_show(&self->screen, &lines);
    cw_texts_free(&lines);
}

/* Takes over `trouble`, which may be NULL. */
static void set_trouble(monitor *self, char *trouble)
{
    free(self->trouble);
    self->trouble = trouble;
}

static void serve_keys(monitor *self, int64_t until_ns)
{
    for (cw_press press;
         !self->interruption && (press = cw_screen_await(&self->screen, until_ns));) {
        if (press == CW_PRESS_QUIT || press == CW_PRESS_SUSPEND) {
            self->interruption = press;
            return;
        }
        cw_top_scene scene = scene_of(self);
        if (press != CW_PRESS_REDRAW && cw_top_press(&self->cursor, &scene, press)) {
            self->interruption = press;
            self->details.answered_ns = CW_NULL;
        }
        draw(self);
    }
}

static cw_error *attend(void *context)
{
    monitor *self = context;
    int64_t waited_ns = cw_monotonic_ns() - self->asked_ns;
    if (waited_ns >= OVERDUE_NS && waited_ns / CW_SECOND != self->overdue_s) {
        self->overdue_s = waited_ns / CW_SECOND;
        set_trouble(self, cw_format("no answer for %ld s", (long)self->overdue_s));
        draw(self);
    }
    serve_keys(self, 0);
    return self->interruption ? cw_error_new(CW_FAILED, "interrupted") : NULL;
}

static cw_error *ask(monitor *self)
{
    const cw_array *given = &self->invocation->query;
    if (!self->cursor.shows_details)
        return cw_poll(&self->board.poller,
                       &(cw_query){"top", given->items, given->count, .wait_for_analysis = false});
    if (self->details.answered_ns == CW_NULL)
        cw_poller_clear(&self->details.poller);
    /* The selection does not move while its details are shown, and leaving them ends the wait. */
    const cw_argument arguments[] = {{"job", self->cursor.job}, {"id", self->cursor.id}};
    return cw_poll(
        &self->details.poller,
        &(cw_query){"incidents", arguments, self->cursor.id ? 2 : 1, .wait_for_analysis = false});
}

/* Only wrong usage is an error. A server may come back, and a job or a store may yet begin. */
static cw_error *refresh(monitor *self)
{
    self->asked_ns = cw_monotonic_ns();
    self->overdue_s = 0;
    cw_error *error = ask(self);
    if (error && error->code == CW_USAGE)
        return error;
    if (!self->interruption) {
        set_trouble(self, error ? cw_strdup(error->message) : NULL);
        if (!error)
            current_page(self)->answered_ns = cw_wall_ns();
        draw(self);
    }
    cw_error_free(error);
    return NULL;
}

static cw_error *watch(monitor *self, int64_t interval_ns)
{
    draw(self);
    while (self->interruption != CW_PRESS_QUIT) {
        if (self->interruption == CW_PRESS_SUSPEND) {
            cw_screen_suspend(&self->screen);
            set_trouble(self, cw_strdup("asking again after a pause"));
            draw(self);
        }
        self->interruption = CW_PRESS_NONE;
        CW_TRY(refresh(self));
        int64_t pause_ns = self->trouble ? cw_min(interval_ns, LONGEST_RETRY_NS) : interval_ns;
        serve_keys(self, cw_monotonic_ns() + pause_ns);
    }
    return NULL;
}

static cw_error *take_screen(monitor *self, int64_t interval_ns)
{
    self->board = self->details =
        (page){cw_poller_new(&self->connection, (cw_attendant){attend, self}), CW_NULL};
    cw_screen_open(&self->screen);
    cw_error *error = watch(self, interval_ns);
    cw_screen_close(&self->screen);
    cw_poller_clear(&self->board.poller);
    cw_poller_clear(&self->details.poller);
    cw_top_cursor_free(&self->cursor);
    set_trouble(self, NULL);
    return error;
}

bool cw_top_is_live(const cw_invocation *invocation)
{
    return cw_screen_is_possible() && !cw_setting(invocation, "once") &&
           !cw_flag_value(invocation, "wide") && cw_choice(invocation, "format") == CW_FORMAT_TABLE;
}

int cw_run_top(const cw_invocation *invocation)
{
    monitor self = {.invocation = invocation,
                    .terminal = cw_output_options_of(invocation, CW_LAYOUT_BOARD).terminal};
    cw_error *error = cw_connection_init(&self.connection, invocation);
    if (!error)
        error = take_screen(&self, cw_interval_ns(invocation));
    cw_connection_close(&self.connection);
    return cw_exit_status(error);
}
