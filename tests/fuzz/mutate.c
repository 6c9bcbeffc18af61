#include "tests/fuzz/mutate.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/fuzz/tools.h"

typedef struct {
    size_t start, end;
} piece;

typedef struct {
    char *data;
    size_t size, room;
    unsigned seed;
} text;

static size_t below(text *t, size_t limit)
{
    return (size_t)rand_r(&t->seed) % limit;
}

static bool is_word(char c)
{
    return isalpha((unsigned char)c) || c == '_';
}

static bool is_digit(char c)
{
    return isdigit((unsigned char)c);
}

static bool is_in_line(char c)
{
    return c != '\n';
}

/* The first run of such characters at or after a random place. Perhaps empty. */
static piece any_run(text *t, bool (*belongs)(char))
{
    piece run = {below(t, t->size)};
    while (run.start < t->size && !belongs(t->data[run.start]))
        run.start++;
    for (run.end = run.start; run.end < t->size && belongs(t->data[run.end]);)
        run.end++;
    while (run.start && belongs(t->data[run.start - 1]))
        run.start--;
    return run;
}

static char *copy_of(const text *t, piece from)
{
    return cw_format("%.*s", (int)(from.end - from.start), t->data + from.start);
}

/* Frees `with`. */
static bool replace(text *t, piece old, char *with)
{
    size_t length = strlen(with), size = t->size - (old.end - old.start) + length;
    bool fits = size <= t->room;
    if (fits) {
        memmove(t->data + old.start + length, t->data + old.end, t->size - old.end);
        for (size_t i = 0; i < length; i++)
            t->data[old.start + i] = with[i];
        t->size = size;
    }
    free(with);
    return fits;
}

static bool change_number(text *t)
{
    /* Among them are the largest times in microseconds and in milliseconds. */
    static const char *const odd[] = {
        "1e308",
        "1e-308",
        "1e19",
        "0.5",
        "null",
        "18446744073709551615",
        "[]",
        "4611686018427387",
        "-4611686018427387",
        "4294967295",
        "4611686018427",
        "9223372036854",
    };
    piece number = any_run(t, is_digit);
    char *digits = copy_of(t, number);
    int64_t old = strtoll(digits, NULL, 10);
    free(digits);
    if (!below(t, 4))
        return replace(t, number, cw_strdup(odd[below(t, CW_COUNT(odd))]));
    int64_t changed = cw_fuzz_number(old, (uint8_t)below(t, 256), (uint8_t)below(t, 256));
    return replace(t, number, cw_format("%" PRId64, changed));
}

static bool borrow(text *t, bool (*belongs)(char))
{
    piece old = any_run(t, belongs);
    return replace(t, old, copy_of(t, any_run(t, belongs)));
}

static bool move_line(text *t, bool repeat)
{
    piece line = any_run(t, is_in_line);
    line.end += line.end < t->size;
    size_t before = any_run(t, is_in_line).start;
    return repeat ? replace(t, (piece){before, before}, copy_of(t, line))
                  : replace(t, line, cw_strdup(""));
}

bool cw_fuzz_mutate_text(uint8_t *data, size_t *size, size_t room, unsigned seed)
{
    text t = {(char *)data, *size, room, seed};
    if (!t.size)
        return false;
    size_t choice = below(&t, 8);
    bool changed = choice < 4   ? change_number(&t)
                   : choice < 6 ? borrow(&t, choice == 4 ? is_digit : is_word)
                                : move_line(&t, choice == 6);
    *size = t.size;
    return changed;
}
