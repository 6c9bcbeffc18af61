#include "cli/render/heat_map.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/render/cell.h"
#include "cli/render/text.h"

enum {
    SHADE_WIDTH = 2,
    SHORTEST_HOST = 8,
    LONGEST_HOST = 32,
};

#define CORNER "src\\dst"

typedef struct {
    const cw_grid *grid;
    const cw_terminal *terminal;
    cw_heat_cells cells;
    size_t size;        /* Rows, and columns. */
    bool numbers;       /* Rather than shades. */
    bool indexed;       /* Hosts are numbered, and columns carry the number alone. */
    size_t label_width; /* Of the rows' labels. */
    size_t cell_width;
} heat_map;

static const cw_grid_line *line_at(const cw_grid *grid, size_t index)
{
    return CW_AT(&grid->lines.items, cw_grid_line, index);
}

static size_t digits_of(size_t number)
{
    return (size_t)snprintf(NULL, 0, "%zu", number);
}

/* The caller frees it. */
static char *name_of(const cw_grid *grid, size_t index, size_t widest_host)
{
    const cw_grid_line *line = line_at(grid, index);
    if (grid->by_host) {
        char *host =
            line->host ? cw_safe_text(line->host) : cw_format("rank %" PRId64, line->lowest_rank);
        cw_text_shorten(host, widest_host);
        return host;
    }
    if (line->lowest_rank == line->highest_rank)
        return cw_format("%" PRId64, line->lowest_rank);
    return cw_format("%" PRId64 "-%" PRId64, line->lowest_rank, line->highest_rank);
}

static size_t widest_name(const cw_grid *grid, size_t widest_host)
{
    size_t widest = 0;
    for (size_t i = 0; i < grid->lines.items.count; i++) {
        char *name = name_of(grid, i, widest_host);
        widest = cw_wider(widest, cw_text_width(name));
        free(name);
    }
    return widest;
}

static size_t label_width(const cw_grid *grid, bool indexed, size_t widest_host)
{
    size_t index_width = indexed ? digits_of(grid->lines.items.count - 1) + 1 : 0;
    return cw_wider(strlen(CORNER), index_width + widest_name(grid, widest_host));
}

/* A column's short label: a host's number or a block's first rank. */
static size_t number_of(const cw_grid *grid, size_t index)
{
    return grid->by_host ? index : (size_t)line_at(grid, index)->lowest_rank;
}

/* A row without cells is not drawn: it may be a rank that was not captured, and not a silent one.
 */
static bool has_row(const heat_map *map, size_t src)
{
    for (size_t dst = 0; dst < map->size; dst++) {
        if (cw_grid_at(map->grid, src, dst))
            return true;
    }
    return false;
}

static void survey(heat_map *map)
{
    for (size_t src = 0; src < map->size; src++) {
        size_t columns = has_row(map, src) ? map->size : 0;
        for (size_t dst = 0; dst < columns; dst++)
            cw_heat_cells_survey(&map->cells, cw_grid_at(map->grid, src, dst));
    }
}

static size_t widest_number(const heat_map *map)
{
    size_t widest = 0;
    for (size_t src = 0; src < map->size; src++) {
        for (size_t dst = 0; dst < map->size; dst++) {
            char *text = cw_heat_cell_text(&map->cells, cw_grid_at(map->grid, src, dst));
            widest = cw_wider(widest, cw_text_width(text));
            free(text);
        }
    }
    return widest;
}

static size_t width_needed(const heat_map *map)
{
    return map->label_width + 1 + map->size * map->cell_width;
}

static bool try_numbers(heat_map *map, bool indexed)
{
    size_t heading = map->grid->by_host && !indexed
                         ? widest_name(map->grid, LONGEST_HOST)
                         : digits_of(number_of(map->grid, map->size - 1));
    map->indexed = indexed;
    map->label_width = label_width(map->grid, indexed, LONGEST_HOST);
    map->cell_width = cw_wider(heading, widest_number(map)) + 1;
    return width_needed(map) <= map->terminal->width;
}

/* Gives up, in this order: hosts' names over the columns, decimals, numbers, and long labels. */
static void lay_out(heat_map *map)
{
    bool by_host = map->grid->by_host;
    cw_heat_cells *cells = &map->cells;
    cells->decimals = cw_decimals_for(cw_heat_unit(cells->subject), cells->scale.largest);
    for (;; cells->decimals--) {
        map->numbers = try_numbers(map, false) || (by_host && try_numbers(map, true));
        if (map->numbers)
            return;
        if (!cells->decimals || cells->scale.largest * pow(10, cells->decimals - 1) < 100)
            break;
    }
    map->cell_width = SHADE_WIDTH;
    for (size_t host = LONGEST_HOST; host >= SHORTEST_HOST; host--) {
        map->label_width = label_width(map->grid, by_host, host);
        if (width_needed(map) <= map->terminal->width)
            return;
    }
}

static void write_right(FILE *stream, const char *text, size_t width)
{
    size_t used = cw_text_width(text);
    cw_write_spaces(stream, width > used ? width - used : 0);
    fputs(text, stream);
}

/* Over shades there is no room for a number, so its digits go one above the other. */
static void write_heading(const heat_map *map)
{
    FILE *stream = map->terminal->stream;
    size_t lines = map->numbers ? 1 : digits_of(number_of(map->grid, map->size - 1));
    for (size_t line = 0; line < lines; line++) {
        cw_style_begin(map->terminal, CW_STYLE_BOLD);
        fprintf(stream, "%*s%s", (int)map->label_width, line + 1 == lines ? CORNER : "",
                map->numbers ? " " : "");
        for (size_t i = 0; i < map->size; i++) {
            char *label = map->numbers && map->grid->by_host && !map->indexed
                              ? name_of(map->grid, i, LONGEST_HOST)
                              : cw_format("%*zu", (int)lines, number_of(map->grid, i));
            write_right(stream, map->numbers ? label : (char[]){label[line], '\0'},
                        map->cell_width);
            free(label);
        }
        cw_style_end(map->terminal);
        fputc('\n', stream);
    }
}

static void write_label(const heat_map *map, size_t index)
{
    FILE *stream = map->terminal->stream;
    size_t room = map->label_width;
    cw_style_begin(map->terminal, CW_STYLE_BOLD);
    if (map->indexed)
        room -= digits_of(map->size - 1) + 1;
    char *name = name_of(map->grid, index, room < LONGEST_HOST ? room : LONGEST_HOST);
    write_right(stream, name, room);
    if (map->indexed)
        fprintf(stream, " %*zu", (int)digits_of(map->size - 1), index);
    free(name);
    cw_style_end(map->terminal);
    fputc(' ', stream);
}

static void write_cell(const heat_map *map, const cw_traffic *traffic)
{
    cw_style_begin(map->terminal, cw_heat_cell_style(&map->cells, traffic));
    if (map->numbers) {
        char *text = cw_heat_cell_text(&map->cells, traffic);
        write_right(map->terminal->stream, text, map->cell_width);
        free(text);
    } else {
        cw_heat_write_shade(&map->cells, traffic);
    }
    cw_style_end(map->terminal);
}

static void write_title(const heat_map *map)
{
    static const char *const titles[] = {[CW_HEAT_SIZE] = "Size",
                                         [CW_HEAT_TIME] = "Time",
                                         [CW_HEAT_BANDWIDTH] = "Bandwidth",
                                         [CW_HEAT_TRANSPORT] = "Transport"};
    const char *line = map->grid->by_host ? "host" : map->grid->block_shift ? "block" : "rank";
    const cw_heat_subject *subject = map->cells.subject;
    cw_array text = {0};
    cw_text_add(&text, titles[subject->value]);
    if (subject->value != CW_HEAT_TRANSPORT)
        cw_text_addf(&text, " in %s", cw_heat_unit(subject));
    if (subject->pick) {
        cw_text_add(&text, " of each cell's ");
        cw_text_add_safely(&text, subject->pick);
        cw_text_add(&text, " operation");
    }
    if (subject->is_difference)
        cw_text_add(&text, subject->value == CW_HEAT_TRANSPORT
                               ? ", after the baseline's where that differs"
                               : ", minus the baseline's");
    cw_text_addf(&text, ", from the %s of each row to that of each column", line);
    char *title = cw_text_finish(&text);
    cw_write_wrapped(map->terminal->stream, title, 0, 0, map->terminal->width);
    fputc('\n', map->terminal->stream);
    free(title);
}

size_t cw_heat_map_most_lines(size_t width)
{
    return (width - strlen(CORNER) - 1) / SHADE_WIDTH;
}

bool cw_heat_map_fits(const cw_grid *grid, size_t width)
{
    size_t labels = label_width(grid, grid->by_host, SHORTEST_HOST);
    return labels + 1 + grid->lines.items.count * SHADE_WIDTH <= width;
}

bool cw_heat_map_draw(const cw_grid *grid, const cw_terminal *terminal,
                      const cw_heat_subject *subject)
{
    heat_map map = {.grid = grid,
                    .terminal = terminal,
                    .cells = {.subject = subject, .terminal = terminal},
                    .size = grid->lines.items.count};
    survey(&map);
    lay_out(&map);
    write_title(&map);
    write_heading(&map);
    for (size_t src = 0; src < map.size; src++) {
        if (!has_row(&map, src))
            continue;
        write_label(&map, src);
        for (size_t dst = 0; dst < map.size; dst++)
            write_cell(&map, cw_grid_at(grid, src, dst));
        fputc('\n', terminal->stream);
    }
    fputc('\n', terminal->stream);
    cw_heat_write_key(&map.cells, map.numbers);
    return map.numbers || cw_heat_shades_are_marked(&map.cells);
}
