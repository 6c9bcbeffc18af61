#include "cli/live/top_frame.h"

#include <stdlib.h>
#include <string.h>

#include "cli/render/board.h"
#include "cli/render/cell.h"
#include "cli/render/incident_text.h"
#include "cli/render/text.h"

#define STYLE_BANNER "1;37;41"

enum {
    MARGIN = 2,       /* For the selection's mark, which shows without colour. */
    ROOMY_HEIGHT = 8, /* A lower window has no title, notes or keys. */
    MOST_BANNER_LINES = 3,
};

static const cw_array no_rows = {0};

/* Takes over `text`, which is harmless. */
static void add_line(cw_array *lines, const cw_top_scene *scene, const char *style, char *text)
{
    size_t width = scene->terminal.width;
    bool is_cut = cw_text_width(text) > width && width > MARGIN;
    cw_text_clip(text, is_cut ? width - strlen("..") : width);
    *CW_PUSH(lines, char *) =
        scene->terminal.color ? cw_format("\033[%sm%s%s\033[0m", style, text, is_cut ? ".." : "")
                              : cw_format("%s%s", text, is_cut ? ".." : "");
    free(text);
}

typedef struct {
    cw_terminal terminal;
    char *text;
    size_t size;
} sheet;

static void begin_sheet(sheet *self, const cw_top_scene *scene)
{
    *self = (sheet){.terminal = scene->terminal};
    self->terminal.stream = cw_memory_stream(&self->text, &self->size);
}

static void end_sheet(sheet *self, cw_array *lines, size_t most)
{
    fclose(self->terminal.stream);
    for (char *rest = self->text; rest && *rest && most; most--)
        *CW_PUSH(lines, char *) = cw_strdup(strsep(&rest, "\n"));
    free(self->text);
}

static void add_title(cw_array *lines, const cw_top_scene *scene)
{
    cw_array text = {0};
    cw_text_add(&text, "commwatch top  ");
    if (scene->answer) {
        cw_value time = cw_int(scene->answered_ns);
        cw_cell_add(&text, &time, "time", 0);
        cw_text_add(&text, "  ");
    }
    cw_text_add_safely(&text, scene->place);
    add_line(lines, scene, CW_STYLE_FAINT, cw_text_finish(&text));
}

/* In place of the totals, which must not read as good news when they are old. */
static void add_banner(cw_array *lines, const cw_top_scene *scene)
{
    cw_array text = {0};
    cw_text_add(&text, scene->answer ? "OUT OF DATE: " : "NO DATA: ");
    cw_text_add_safely(&text, scene->trouble);
    char *banner = cw_text_finish(&text);
    sheet page;
    begin_sheet(&page, scene);
    cw_write_paragraph(&page.terminal, STYLE_BANNER, banner, 0, scene->terminal.width);
    end_sheet(&page, lines, scene->height < ROOMY_HEIGHT ? 1 : MOST_BANNER_LINES);
    free(banner);
}

static size_t footer_height(const cw_top_scene *scene)
{
    return scene->height < ROOMY_HEIGHT ? 0 : 1 + (scene->answer && scene->answer->notes.count);
}

/* The lines that are left between `lines` and the footer: at least one. */
static size_t room_after(const cw_array *lines, const cw_top_scene *scene)
{
    size_t taken = lines->count + footer_height(scene);
    return scene->height > taken ? scene->height - taken : 1;
}

static void add_footer(cw_array *lines, const cw_top_scene *scene, const char *keys, size_t below)
{
    size_t height = footer_height(scene);
    if (!height)
        return;
    while (lines->count + height < scene->height)
        *CW_PUSH(lines, char *) = cw_strdup("");
    if (height > 1)
        add_line(lines, scene, "0", cw_safe_text(*CW_AT(&scene->answer->notes, char *, 0)));
    add_line(lines, scene, CW_STYLE_FAINT,
             below ? cw_format("%s  (%zu more below)", keys, below) : cw_strdup(keys));
}

static size_t at_most(size_t value, size_t limit)
{
    return value < limit ? value : limit;
}

static size_t less(size_t value, size_t taken)
{
    return value - at_most(taken, value);
}

static cw_board board_of(const cw_top_scene *scene)
{
    return cw_board_of(scene->answer ? &scene->answer->rows : &no_rows,
                       cw_wider(less(scene->terminal.width, MARGIN), 1));
}

static bool is_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void select_line(cw_top_cursor *cursor, const cw_board *board, size_t index)
{
    if (!board->lines.count)
        return;
    cursor->selected = at_most(index, board->lines.count - 1);
    const cw_board_line *line = CW_AT(&board->lines, cw_board_line, cursor->selected);
    cw_top_cursor_free(cursor);
    cursor->job = line->job ? cw_strdup(line->job) : NULL;
    cursor->id = line->id ? cw_strdup(line->id) : NULL;
}

/* An incident that has gone leaves the selection to its job. */
static void find_selection(cw_top_cursor *cursor, const cw_board *board)
{
    for (size_t i = 0; cursor->job && i < board->lines.count; i++) {
        const cw_board_line *line = CW_AT(&board->lines, cw_board_line, i);
        if (is_same(line->job, cursor->job) && (!line->id || is_same(line->id, cursor->id)))
            cursor->selected = i;
    }
    cursor->selected = at_most(cursor->selected, less(board->lines.count, 1));
}

static void draw_board(cw_top_cursor *cursor, const cw_top_scene *scene, cw_array *lines)
{
    cw_board board = board_of(scene);
    find_selection(cursor, &board);
    if (!scene->trouble)
        add_line(lines, scene, CW_STYLE_BOLD, cw_strdup(scene->answer ? board.totals : "asking"));
    if (board.lines.count && lines->count + 1 < scene->height)
        add_line(lines, scene, CW_STYLE_BOLD, cw_format("%*s%s", MARGIN, "", board.heading));
    size_t room = room_after(lines, scene), count = board.lines.count;
    size_t first = at_most(at_most(cursor->board_scroll, cursor->selected), less(count, room));
    cursor->board_scroll = first = cw_wider(first, less(cursor->selected + 1, room));
    for (size_t i = first; i < at_most(first + room, count); i++) {
        const cw_board_line *line = CW_AT(&board.lines, cw_board_line, i);
        bool is_selected = i == cursor->selected;
        char *style = cw_format("%s%s", scene->trouble ? CW_STYLE_FAINT : line->style,
                                is_selected ? ";7" : "");
        add_line(lines, scene, style,
                 cw_format("%-*s%s", MARGIN, is_selected ? ">" : "", line->text));
        free(style);
    }
    add_footer(lines, scene, "q quit  arrows select  Enter details", less(count, first + room));
    cw_board_free(&board);
}

static void write_details(const cw_top_cursor *cursor, const cw_top_scene *scene, cw_array *lines)
{
    sheet page;
    begin_sheet(&page, scene);
    FILE *stream = page.terminal.stream;
    const cw_array *rows = scene->answer ? &scene->answer->rows : &no_rows;
    CW_EACH (const cw_value, row, rows) {
        fputs(row == rows->items ? "" : "\n", stream);
        cw_write_incident(&page.terminal, row, cw_incident_label(row), true);
    }
    if (!rows->count && !scene->trouble)
        cw_write_wrapped(stream,
                         !scene->answer ? "asking"
                         : cursor->id   ? "Later data has withdrawn this incident."
                                        : "This attempt has had no incident.",
                         0, 0, scene->terminal.width);
    end_sheet(&page, lines, SIZE_MAX);
}

static void draw_details(cw_top_cursor *cursor, const cw_top_scene *scene, cw_array *lines)
{
    cw_array all = {0};
    write_details(cursor, scene, &all);
    size_t room = room_after(lines, scene);
    size_t first = cursor->details_scroll = at_most(cursor->details_scroll, less(all.count, room));
    for (size_t i = first; i < at_most(first + room, all.count); i++)
        *CW_PUSH(lines, char *) = cw_strdup(*CW_AT(&all, char *, i));
    add_footer(lines, scene, "q quit  Esc back  arrows scroll", less(all.count, first + room));
    cw_texts_free(&all);
}

void cw_top_draw(cw_top_cursor *cursor, const cw_top_scene *scene, cw_array *lines)
{
    if (scene->height >= ROOMY_HEIGHT)
        add_title(lines, scene);
    if (scene->trouble)
        add_banner(lines, scene);
    (cursor->shows_details ? draw_details : draw_board)(cursor, scene, lines);
}

/* It may lie beyond the last line. */
static size_t moved(size_t line, cw_press press, size_t height)
{
    size_t page = cw_wider(less(height, ROOMY_HEIGHT - MARGIN), 1);
    switch (press) {
    case CW_PRESS_UP:
        return less(line, 1);
    case CW_PRESS_DOWN:
        return line + 1;
    case CW_PRESS_PAGE_UP:
        return less(line, page);
    case CW_PRESS_PAGE_DOWN:
        return line + page;
    case CW_PRESS_HOME:
        return 0;
    case CW_PRESS_END:
        return INT32_MAX;
    default:
        return line;
    }
}

bool cw_top_press(cw_top_cursor *cursor, const cw_top_scene *scene, cw_press press)
{
    if (cursor->shows_details) {
        cursor->details_scroll = moved(cursor->details_scroll, press, scene->height);
        cursor->shows_details = press != CW_PRESS_BACK;
        return !cursor->shows_details;
    }
    cw_board board = board_of(scene);
    find_selection(cursor, &board);
    select_line(cursor, &board, moved(cursor->selected, press, scene->height));
    cursor->shows_details = press == CW_PRESS_ENTER && board.lines.count && cursor->job;
    cursor->details_scroll = 0;
    cw_board_free(&board);
    return cursor->shows_details;
}

void cw_top_cursor_free(cw_top_cursor *cursor)
{
    free(cursor->job);
    free(cursor->id);
    cursor->job = cursor->id = NULL;
}
