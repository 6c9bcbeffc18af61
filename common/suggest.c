#include "common/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"
#include "common/memory.h"
#include "common/number.h"

enum {
    COMPARED_LENGTH = 128,
    MOST_NEAR = 5,
    MOST_LISTED = 24,
};

typedef struct {
    int64_t distance;
    const char *name;
} candidate;

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Two neighbours that are swapped count as one edit. */
static int64_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, COMPARED_LENGTH), b_length = strnlen(b, COMPARED_LENGTH);
    int64_t rows[3][COMPARED_LENGTH + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        int64_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            row[j] = (int64_t)(i + j);
            if (i > 0 && j > 0)
                row[j] = cw_min(above[j - 1] + !same_letter(a[i - 1], b[j - 1]),
                                cw_min(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = cw_min(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

static int nearest_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return a->distance != b->distance ? cw_compare(a->distance, b->distance)
                                      : strverscmp(a->name, b->name);
}

char *cw_suggest(const char *wanted, const char *const *names, size_t count)
{
    if (!count)
        return cw_strdup("there are none");
    int64_t allowed = ((int64_t)strlen(wanted) + 1) / 3;
    cw_array candidates = {0};
    for (size_t i = 0; i < count; i++) {
        int64_t distance = edit_distance(wanted, names[i]);
        if (distance <= allowed || (*wanted && strcasestr(names[i], wanted)))
            *CW_PUSH(&candidates, candidate) = (candidate){distance, names[i]};
    }
    bool near = candidates.count > 0;
    for (size_t i = 0; !near && i < count; i++)
        *CW_PUSH(&candidates, candidate) = (candidate){0, names[i]};
    cw_array_sort(&candidates, sizeof(candidate), nearest_first);

    size_t shown = (size_t)cw_min((int64_t)candidates.count, near ? MOST_NEAR : MOST_LISTED);
    cw_array text = {0};
    cw_array_append_text(&text, near ? "did you mean " : "known: ");
    for (size_t i = 0; i < shown; i++) {
        cw_array_append_text(&text, i == 0 ? "'" : near && i + 1 == shown ? " or '" : ", '");
        cw_array_append_text(&text, CW_AT(&candidates, candidate, i)->name);
        cw_array_append_text(&text, "'");
    }
    cw_array_append_text(&text, near ? "?" : shown < count ? " and more" : "");
    cw_array_append(&text, "", 1);
    cw_array_free(&candidates);
    return text.items;
}
