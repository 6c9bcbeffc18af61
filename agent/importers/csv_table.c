#include "agent/importers/csv_table.h"

#include <csv.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/csv_number.h"
#include "common/array.h"
#include "common/memory.h"

enum {
    HEAD_SIZE = 64 << 10, /* The header is sought this far, */
    MAX_TITLE_ROWS = 50,  /* and below this many rows. */
    MAX_ROW_SIZE = 8 << 20,
    MANY_TIMESTAMPS = 16, /* So many do not all end in zeros by chance. */
};

typedef struct {
    cw_array text;   /* Each cell with a NUL. */
    cw_array starts; /* size_t */
    bool
        has_tab; /* The profiler ends a timestamp with one, which makes it text to a spreadsheet. */
    bool is_complete;
} row;

struct cw_csv {
    cw_input *input;
    struct csv_parser parser;
    row header, current;
    uint64_t line;
    cw_number_habits habits;
    cw_array number;
    uint64_t timestamps, rounded_timestamps;
    bool has_mangled_timestamp;
    char example[32]; /* Of a rounded one. */
    const char *damage;
};

static void add_cell(void *data, size_t size, void *context)
{
    row *cells = context;
    const char *text = data;
    cells->has_tab |= size > 1 && text[size - 1] == '\t';
    for (; size && isspace((unsigned char)text[0]); size--)
        text++;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    *CW_PUSH(&cells->starts, size_t) = cells->text.count;
    if (size)
        cw_array_append(&cells->text, text, size);
    *CW_PUSH(&cells->text, char) = '\0';
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    ((row *)context)->is_complete = true;
}

static void clear_row(row *cells)
{
    cells->text.count = cells->starts.count = 0;
    cells->is_complete = cells->has_tab = false;
}

static void free_row(row *cells)
{
    cw_array_free(&cells->text);
    cw_array_free(&cells->starts);
}

static const char *cell_of(const row *cells, int column)
{
    if (column < 0 || (size_t)column >= cells->starts.count)
        return "";
    return CW_AT(&cells->text, char, *CW_AT(&cells->starts, size_t, column));
}

static bool is_same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " _");
        b += strspn(b, " _");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

static int column_of(const row *header, const char *name)
{
    for (int i = 0; (size_t)i < header->starts.count; i++) {
        if (is_same_name(cell_of(header, i), name))
            return i;
    }
    return -1;
}

static int is_space(unsigned char byte)
{
    return byte == ' ';
}

static void start_parser(struct csv_parser *parser, char delimiter)
{
    csv_init(parser, 0);
    /* By default a long field is reallocated after every 128 bytes. */
    csv_set_blk_size(parser, 65536);
    csv_set_space_func(parser, is_space);
    csv_set_delim(parser, (unsigned char)delimiter);
}

/* Up to and with the first line end of any system. */
static size_t line_size(cw_bytes text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] != '\n' && text.data[size] != '\r')
        size++;
    size += size + 1 < text.size && memcmp(text.data + size, "\r\n", 2) == 0;
    return size + (size < text.size);
}

static void split_line(cw_bytes line, char delimiter, row *cells)
{
    struct csv_parser parser;
    start_parser(&parser, delimiter);
    clear_row(cells);
    csv_parse(&parser, line.data, line.size, add_cell, end_row, cells);
    csv_fini(&parser, add_cell, end_row, cells);
    csv_free(&parser);
}

/* The delimiter with which `line` has all the names, or 0. */
static char split_header(cw_bytes line, const char *const *names, row *header)
{
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        if (!memchr(line.data, *delimiter, line.size))
            continue;
        split_line(line, *delimiter, header);
        const char *const *name = names;
        while (*name && column_of(header, *name) >= 0)
            name++;
        if (!*name)
            return *delimiter;
    }
    return 0;
}

static cw_bytes after(cw_bytes text, size_t size)
{
    return (cw_bytes){text.data + size, text.size - size};
}

/* Gives the delimiter or 0, and leaves in `text` what follows the header. */
static char find_header(cw_bytes *text, const char *const *names, row *header, uint64_t *lines)
{
    text->size = text->size < HEAD_SIZE ? text->size : HEAD_SIZE;
    while (text->size >= 3 && memcmp(text->data, "\xef\xbb\xbf", 3) == 0)
        *text = after(*text, 3);
    char delimiter = 0;
    for (*lines = 0; !delimiter && text->size && *lines <= MAX_TITLE_ROWS; ++*lines) {
        size_t size = line_size(*text);
        if (text->data[0] != '{' && text->data[0] != '[')
            delimiter = split_header((cw_bytes){text->data, size}, names, header);
        *text = after(*text, size);
    }
    return delimiter;
}

bool cw_csv_has_header(cw_bytes head, const char *const *names)
{
    row header = {0};
    uint64_t lines;
    bool found = find_header(&head, names, &header, &lines) != 0;
    free_row(&header);
    return found;
}

static void learn_habits(cw_csv *csv, cw_bytes text, char delimiter)
{
    for (size_t size; (size = line_size(text)); text = after(text, size)) {
        split_line((cw_bytes){text.data, size}, delimiter, &csv->current);
        for (int i = 0; (size_t)i < csv->current.starts.count; i++)
            cw_number_habits_learn(&csv->habits, cell_of(&csv->current, i));
    }
}

cw_csv *cw_csv_open(cw_input *input, const char *const *names)
{
    cw_csv *csv = cw_alloc(sizeof *csv);
    cw_bytes head = cw_input_peek(input, HEAD_SIZE), rest = head;
    char delimiter = find_header(&rest, names, &csv->header, &csv->line);
    start_parser(&csv->parser, delimiter);
    if (!delimiter) {
        cw_csv_close(csv);
        return NULL;
    }
    csv->input = input;
    learn_habits(csv, rest, delimiter);
    cw_input_consume(input, (size_t)(rest.data - head.data));
    return csv;
}

void cw_csv_close(cw_csv *csv)
{
    if (!csv)
        return;
    csv_free(&csv->parser);
    free_row(&csv->header);
    free_row(&csv->current);
    cw_array_free(&csv->number);
    free(csv);
}

int cw_csv_column(const cw_csv *csv, const char *name)
{
    return column_of(&csv->header, name);
}

/* Editors drop the last line end, so a last row without one counts if it has all its cells. */
static bool finish_last_row(cw_csv *csv)
{
    const cw_error *trouble = cw_input_trouble(csv->input);
    csv_fini(&csv->parser, add_cell, end_row, &csv->current);
    size_t cells = csv->current.starts.count;
    if (trouble)
        csv->damage = trouble->message;
    else if (cells && cells < csv->header.starts.count)
        csv->damage = "it is cut short";
    return cells && !csv->damage;
}

static cw_bytes peek_line(cw_input *input)
{
    for (size_t wanted = 1;;) {
        cw_bytes ahead = cw_input_peek(input, wanted);
        size_t size = line_size(ahead);
        if (size < ahead.size || ahead.size < wanted || size > MAX_ROW_SIZE)
            return (cw_bytes){ahead.data, size};
        wanted = 2 * ahead.size;
    }
}

static bool read_row(cw_csv *csv)
{
    clear_row(&csv->current);
    for (size_t taken = 0; !csv->current.is_complete; csv->line++) {
        cw_bytes line = peek_line(csv->input);
        if (!line.size)
            return finish_last_row(csv);
        taken += line.size;
        if (taken > MAX_ROW_SIZE) {
            csv->damage = "a row is longer than 8 MiB; a quote may be left open";
            return false;
        }
        csv_parse(&csv->parser, line.data, line.size, add_cell, end_row, &csv->current);
        cw_input_consume(csv->input, line.size);
    }
    return true;
}

static bool has_digit(const row *cells)
{
    CW_EACH (const char, byte, &cells->text) {
        if (isdigit((unsigned char)*byte))
            return true;
    }
    return false;
}

static bool says_nothing(const row *cells, const row *header)
{
    return !has_digit(cells) ||
           (cells->text.count == header->text.count &&
            memcmp(cells->text.items, header->text.items, header->text.count) == 0);
}

bool cw_csv_next(cw_csv *csv)
{
    while (!csv->damage && read_row(csv)) {
        if (!says_nothing(&csv->current, &csv->header))
            return true;
    }
    return false;
}

uint64_t cw_csv_line(const cw_csv *csv)
{
    return csv->line;
}

const char *cw_csv_text(const cw_csv *csv, int column)
{
    return cell_of(&csv->current, column);
}

cw_bytes cw_csv_number(cw_csv *csv, int column)
{
    return cw_plain_number(cw_csv_text(csv, column), &csv->habits, &csv->number);
}

cw_bytes cw_csv_timestamp(cw_csv *csv, int column)
{
    cw_bytes number = cw_csv_number(csv, column);
    cw_rounding rounding = cw_timestamp_rounding(number);
    if (rounding == CW_PERHAPS_ROUNDED && csv->current.has_tab)
        rounding = CW_EXACT;
    csv->timestamps += number.size > 0;
    csv->rounded_timestamps += rounding != CW_EXACT;
    if (rounding != CW_EXACT && !csv->has_mangled_timestamp)
        snprintf(csv->example, sizeof csv->example, "%s", cw_csv_text(csv, column));
    csv->has_mangled_timestamp |= rounding == CW_ROUNDED;
    return number;
}

cw_error *cw_csv_rounded_times(const cw_csv *csv)
{
    bool all_look_so =
        csv->timestamps >= MANY_TIMESTAMPS && csv->rounded_timestamps == csv->timestamps;
    if (!csv->has_mangled_timestamp && !all_look_so)
        return NULL;
    return cw_error_new(CW_CORRUPT,
                        "its timestamps have been rounded (%s), as a spreadsheet does when it "
                        "saves; use the file that the profiler wrote",
                        csv->example);
}

const char *cw_csv_damage(const cw_csv *csv)
{
    return csv->damage;
}
