#include "agent/importers/csv_number.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

enum {
    SPREADSHEET_DIGITS = 15
};

/* The size of a mark that only ever groups digits: an apostrophe, or a space of some width. */
static size_t spacer_size(const char *text)
{
    static const char *const spacers[] = {" ", "'", "\u00a0", "\u202f", "\u2019", NULL};
    for (const char *const *spacer = spacers; *spacer; spacer++) {
        if (strncmp(text, *spacer, strlen(*spacer)) == 0)
            return strlen(*spacer);
    }
    return 0;
}

/* Whether it begins as 1,892 or -12.345 do, with `mark` where thousands would be set off. */
static bool may_be_grouped(const char *cell, char mark)
{
    cell += *cell == '-';
    size_t lead = strspn(cell, DIGITS);
    return lead >= 1 && lead <= 3 && *cell != '0' && cell[lead] == mark &&
           strspn(cell + lead + 1, DIGITS) == 3;
}

/* The first of two marks cannot be the decimal one. */
static char evident_grouping(const char *cell)
{
    const char *first = strpbrk(cell, ".,");
    return first && may_be_grouped(cell, *first) && strpbrk(first + 1, ".,") ? *first : 0;
}

void cw_number_habits_learn(cw_number_habits *habits, const char *cell)
{
    /* A list of sizes, such as 512,512,128, is not a number; one with both marks is. */
    if (!habits->grouping && !cell[strspn(cell, DIGITS "-.,")] && strchr(cell, '.') &&
        strchr(cell, ','))
        habits->grouping = evident_grouping(cell);
}

cw_bytes cw_plain_number(const char *cell, const cw_number_habits *habits, cw_array *buffer)
{
    char grouping = evident_grouping(cell);
    if (!grouping && habits->grouping && may_be_grouped(cell, habits->grouping))
        grouping = habits->grouping;
    buffer->count = 0;
    for (const char *at = strcasecmp(cell, "N/A") == 0 ? "" : cell; *at; at++) {
        size_t spacer = isdigit((unsigned char)*at) ? 0 : spacer_size(at);
        if (spacer)
            at += spacer - 1;
        else if (*at != grouping && strcmp(at, "%") != 0)
            *CW_PUSH(buffer, char) = *at == ',' ? '.' : *at;
    }
    *CW_PUSH(buffer, char) = '\0';
    return (cw_bytes){buffer->items, buffer->count - 1};
}

cw_rounding cw_timestamp_rounding(cw_bytes number)
{
    size_t whole = strspn(number.data, DIGITS);
    const char *fraction = number.data + whole + (number.data[whole] == '.');
    size_t decimals = strspn(fraction, DIGITS);
    if (whole && tolower((unsigned char)fraction[decimals]) == 'e')
        return strtol(fraction + decimals + 1, NULL, 10) > (long)decimals ? CW_ROUNDED : CW_EXACT;
    if (whole <= SPREADSHEET_DIGITS)
        return CW_EXACT;
    const char *rest = number.data + SPREADSHEET_DIGITS;
    return rest[strspn(rest, "0.")] ? CW_EXACT : CW_PERHAPS_ROUNDED;
}
