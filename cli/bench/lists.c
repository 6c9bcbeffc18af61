#include "cli/bench/lists.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/render/text.h"
#include "proto/symbols.h"

#define SPACE " \t\r\n"
#define DIGITS "0123456789"

enum {
    MOST_HOSTS = 100000,
    MOST_DIGITS = 9,
    LONGEST_NAME = 253,
};

/* A name goes into a file's name, a launcher's flags and a line for sbatch. */
static cw_error *add_host(const char *name, cw_array *hosts)
{
    bool is_name = isalnum((unsigned char)*name);
    for (const char *c = name; *c; c++)
        is_name &= isalnum((unsigned char)*c) || strchr("-_.", *c);
    if (!is_name)
        return cw_error_new(CW_USAGE, "'%s' is not the name of a host", name);
    if (hosts->count == MOST_HOSTS)
        return cw_error_new(CW_USAGE, "there are more than %d hosts", MOST_HOSTS);
    *CW_PUSH(hosts, char *) = cw_strdup(name);
    return NULL;
}

/* False if `*at` is not at a number. Otherwise it moves past it. */
static bool take_number(const char **at, long *number)
{
    size_t digits = strspn(*at, DIGITS);
    *number = strtol(*at, NULL, 10);
    *at += digits;
    return digits > 0 && digits <= MOST_DIGITS;
}

/* Each call takes out the first pair of brackets. */
static cw_error *expand(const char *pattern, cw_array *hosts)
{
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;
    if (!close)
        return add_host(pattern, hosts);
    cw_error *error = NULL;
    for (const char *at = open; !error && at < close;) {
        int width = (int)strspn(++at, DIGITS);
        long first, last;
        bool is_range = take_number(&at, &first);
        last = first;
        if (*at == '-') {
            at++;
            is_range &= take_number(&at, &last);
        }
        if (!is_range || last < first || (*at != ',' && at != close))
            return cw_error_new(CW_USAGE, "'%s' is not a range such as gpu[01-16,20]", pattern);
        for (long number = first; !error && number <= last; number++) {
            char *name =
                cw_format("%.*s%0*ld%s", (int)(open - pattern), pattern, width, number, close + 1);
            error = expand(name, hosts);
            free(name);
        }
    }
    return error;
}

static cw_error *check_once_each(const cw_array *hosts)
{
    cw_symbols seen = {0};
    cw_error *error = hosts->count ? NULL : cw_error_new(CW_USAGE, "no host is named");
    CW_EACH (char *const, host, hosts) {
        if (!error && cw_symbols_text(&seen, cw_symbol_of(*host)))
            error = cw_error_new(CW_USAGE, "%s is named twice", *host);
        cw_symbols_add(&seen, *host);
    }
    cw_symbols_free(&seen);
    return error;
}

cw_error *cw_read_hosts(const char *text, cw_array *hosts)
{
    while (*(text += strspn(text, "," SPACE))) {
        int length = 0, ranges = 0;
        for (bool is_inside = false;
             text[length] && (is_inside || !strchr("," SPACE, text[length])); length++) {
            ranges += text[length] == '[';
            is_inside = text[length] == '[' || (is_inside && text[length] != ']');
        }
        char *pattern = cw_format("%.*s", length, text);
        cw_error *error = ranges > LONGEST_NAME ? add_host(pattern, hosts) : expand(pattern, hosts);
        free(pattern);
        CW_TRY(error);
        text += length;
    }
    return check_once_each(hosts);
}

cw_error *cw_read_words(const char *text, cw_array *words)
{
    char quote = 0;
    while (*(text += strspn(text, SPACE))) {
        cw_array word = {0};
        for (; *text && (quote || !strchr(SPACE, *text)); text++) {
            if (quote ? *text == quote : *text == '\'' || *text == '"')
                quote = quote ? 0 : *text;
            else
                cw_array_append(&word, text, 1);
        }
        *CW_PUSH(words, char *) = cw_text_finish(&word);
    }
    if (quote)
        return cw_error_new(CW_USAGE, "a %c is not closed", quote);
    return words->count ? NULL : cw_error_new(CW_USAGE, "it is empty");
}
