#include "common/config_file.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/suggest.h"

#define LARGEST_FILE (1 << 20)
#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

static const char *const sections[] = {"agent", "aggregator"};

/* `text` has room for LARGEST_FILE bytes and one more. */
static cw_error *read_text(const char *path, char *text)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return cw_error_errno(errno, "cannot read %s", path);
    size_t size = fread(text, 1, LARGEST_FILE + 1, file);
    cw_error *error = ferror(file) ? cw_error_errno(errno, "cannot read %s", path) : NULL;
    fclose(file);
    if (!error && size > LARGEST_FILE)
        return cw_error_new(CW_USAGE, "%s is over the 1 MiB that a configuration may have", path);
    if (!error && memchr(text, 0, size))
        return cw_error_new(CW_USAGE, "%s is not UTF-8 text: it has zero bytes", path);
    return error;
}

static bool is_blank_or_comment(const char *text)
{
    text += strspn(text, BLANKS);
    return !*text || *text == '#';
}

/* Cuts the quotes, or else a comment and the blanks before it, off `*value`. */
static cw_error *trim_value(char **value)
{
    char *start = *value, *end = start;
    if (*start == '"' || *start == '\'') {
        end = strchr(start + 1, *start);
        if (!end || !is_blank_or_comment(end + 1))
            return cw_error_new(CW_USAGE, "a value that begins with a quote must end with it");
        ++*value;
    } else {
        while (!is_blank_or_comment(end))
            end += strspn(end, BLANKS), end += strcspn(end, BLANKS);
    }
    *end = 0;
    return NULL;
}

static cw_error *parse_entry(char *line, char **value)
{
    char *key_end = line + strspn(line, KEY_LETTERS), *sign = key_end + strspn(key_end, BLANKS);
    if (key_end == line || *sign != '=')
        return cw_error_new(CW_USAGE, "expected 'key = value', a [section] or a # comment");
    *value = sign + 1 + strspn(sign + 1, BLANKS);
    *key_end = 0;
    for (char *c = line; (c = strchr(c, '_'));)
        *c = '-';
    return trim_value(value);
}

static cw_error *parse_heading(char *line, const char **section)
{
    char *name = line + 1 + strspn(line + 1, BLANKS), *end = name + strspn(name, KEY_LETTERS);
    const char *bracket = end + strspn(end, BLANKS);
    if (*bracket != ']' || !is_blank_or_comment(bracket + 1))
        return cw_error_new(CW_USAGE, "expected a heading such as [agent]");
    *end = 0;
    for (size_t i = 0; i < CW_COUNT(sections); i++) {
        if (strcmp(name, *section = sections[i]) == 0)
            return NULL;
    }
    char *hint = cw_suggest(name, sections, CW_COUNT(sections));
    cw_error *error = cw_error_new(CW_USAGE, "unknown section '%s'; %s", name, hint);
    free(hint);
    return error;
}

/* Text that was copied from a web page has them, unseen. Between quotes they stay. */
static void mend_no_break_spaces(char *line)
{
    char *to = line;
    while (*line && *line != '"' && *line != '\'') {
        bool is_space = strncmp(line, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;
        *to++ = (char)(is_space ? ' ' : *line);
        line += is_space ? strlen(NO_BREAK_SPACE) : 1;
    }
    memmove(to, line, strlen(line) + 1);
}

/* Ends the line at `*rest` in place, and moves past its LF, CRLF or CR. */
static char *take_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    *rest = end + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
    *end = 0;
    mend_no_break_spaces(line);
    return line + strspn(line, BLANKS);
}

static cw_error *parse(char *text, const char *path, const char *wanted, cw_array *entries)
{
    const char *section = NULL;
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    for (int number = 1; *text; number++) {
        char *line = take_line(&text), *value = NULL;
        if (is_blank_or_comment(line) || *line == ';')
            continue;
        cw_error *error = *line == '[' ? parse_heading(line, &section) : parse_entry(line, &value);
        if (error)
            return cw_error_wrap(error, "%s:%d", path, number);
        if (value && (!section || strcmp(section, wanted) == 0))
            *CW_PUSH(entries, cw_config_entry) = (cw_config_entry){
                cw_strdup(line), cw_strdup(value), cw_format("%s:%d", path, number)};
    }
    return NULL;
}

cw_error *cw_config_read(const char *path, const char *section, cw_array *entries)
{
    char *text = cw_alloc(LARGEST_FILE + 1);
    cw_error *error = read_text(path, text);
    if (!error)
        error = parse(text, path, section, entries);
    free(text);
    return error;
}

void cw_config_free(cw_array *entries)
{
    CW_EACH (cw_config_entry, entry, entries) {
        free(entry->key);
        free(entry->value);
        free(entry->place);
    }
    cw_array_free(entries);
}

cw_error *cw_config_unknown(const cw_config_entry *entry, const char *const *names, size_t count)
{
    char *hint = cw_suggest(entry->key, names, count);
    cw_error *error =
        cw_error_new(CW_USAGE, "%s: unknown setting '%s'; %s", entry->place, entry->key, hint);
    free(hint);
    return error;
}
