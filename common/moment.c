#include "common/moment.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"
#include "common/quantity.h"

#define MAX_SECONDS INT64_C(4600000000) /* Keeps every result well inside an int64_t. */

static bool parse_age(const char *text, int64_t now_ns, int64_t *time_ns)
{
    int64_t age_ns;
    cw_error *error = cw_parse_duration(text + (*text == '-'), &age_ns);
    bool is_age = !error && isalpha((unsigned char)text[strlen(text) - 1]) && !strchr(text, ' ');
    if (is_age)
        *time_ns = now_ns - age_ns;
    cw_error_free(error);
    return is_age;
}

static bool parse_count(const char *text, int64_t *time_ns)
{
    bool in_seconds = *text == '@';
    char *end;
    errno = 0;
    int64_t count = strtoll(text + in_seconds, &end, 10), unit = in_seconds ? CW_SECOND : 1;
    int64_t limit = MAX_SECONDS * CW_SECOND / unit;
    if (end == text + in_seconds || *end || errno || count < -limit || count > limit)
        return false;
    *time_ns = count * unit;
    return true;
}

/* Moves past `format` if the text goes on with it. */
static bool accept(const char **text, const char *format, struct tm *fields)
{
    struct tm tried = *fields;
    const char *rest = strptime(*text, format, &tried);
    if (rest) {
        *text = rest;
        *fields = tried;
    }
    return rest;
}

static bool parse_date(const char *text, int64_t *time_ns)
{
    struct tm fields = {.tm_isdst = -1};
    int64_t fraction_ns = 0;
    if (!accept(&text, "%Y-%m-%d", &fields))
        return false;
    if ((accept(&text, "T%H:%M", &fields) || accept(&text, " %H:%M", &fields)) &&
        accept(&text, ":%S", &fields) && *text == '.') {
        for (int64_t digit_ns = CW_SECOND / 10; *++text >= '0' && *text <= '9'; digit_ns /= 10)
            fraction_ns += (*text - '0') * digit_ns;
    }
    bool has_zone = accept(&text, "%z", &fields);
    int day = fields.tm_mday;
    int64_t offset = has_zone ? fields.tm_gmtoff : 0;
    int64_t seconds = (has_zone ? timegm(&fields) : mktime(&fields)) - offset;
    /* A day that the month lacks has rolled over into the next. */
    if (*text || fields.tm_mday != day || llabs(seconds) > MAX_SECONDS)
        return false;
    *time_ns = seconds * CW_SECOND + fraction_ns;
    return true;
}

cw_error *cw_parse_moment(const char *text, int64_t now_ns, int64_t *time_ns)
{
    if (parse_count(text, time_ns) || parse_age(text, now_ns, time_ns) || parse_date(text, time_ns))
        return NULL;
    return cw_error_new(CW_USAGE,
                        "'%s' is not a time; write 10m for ten minutes ago, 2026-03-01T14:00Z, or "
                        "nanoseconds since 1970",
                        text);
}
