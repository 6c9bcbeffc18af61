#include "agent/importers/rapidsmpf/prefix.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

#include "common/clock.h"
#include "proto/model.h"

#define DIGITS "0123456789"

/* Each has a rank, and then says how far it reaches. */
static const char *const launchers[] = {
    "[%*[^],],%7d]<%*[a-z]>%n", /* Open MPI's --tag-output */
    "[rank%7d]%n",              /* PyTorch */
    "[%7d]%n",                  /* MPICH's -prepend-rank */
    "%7d:%*1[ ]%n",             /* srun --label */
    NULL,
};

static const char *const loggers[] = {
    "[%7d:%*[A-Z]:%*[0-9]%*1[]:]%n", /* RapidsMPF's own, */
    "[%*[A-Z]:%7d:%*[0-9]%*1[]:]%n", /* and as it was in 2025 */
    NULL,
};

static int64_t rank_at(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        int rank, size = 0;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        sscanf(text, *patterns, &rank, &size);
#pragma GCC diagnostic pop
        if (size && rank >= 0 && rank < CW_MAX_RANKS)
            return rank;
    }
    return CW_NULL;
}

static int64_t zone_offset_s(const char *text)
{
    int hours, minutes;
    if ((*text != '+' && *text != '-') || (sscanf(text + 1, "%2d:%2d", &hours, &minutes) != 2 &&
                                           sscanf(text + 1, "%2d%2d", &hours, &minutes) != 2))
        return 0;
    return (*text == '-' ? -60 : 60) * (hours * 60 + minutes);
}

/* Such as 2026-08-26 19:26:33.134604852, with T for the blank or a comma for the point. */
static int64_t time_at(const char *text)
{
    struct tm parts = {0};
    const char *at = strspn(text, DIGITS) == 4 ? strptime(text, "%Y-%m-%d", &parts) : NULL;
    at = at && (*at == ' ' || *at == 'T') ? strptime(at + 1, "%H:%M:%S", &parts) : NULL;
    if (!at || parts.tm_year < 70 || parts.tm_year > 200)
        return CW_NULL;
    int64_t fraction_ns = 0, unit_ns = CW_SECOND;
    if (*at == '.' || *at == ',') {
        while (isdigit((unsigned char)*++at))
            fraction_ns += (*at - '0') * (unit_ns /= 10);
    }
    return (timegm(&parts) - zone_offset_s(at)) * CW_SECOND + fraction_ns;
}

/* Ray's (Worker pid=7), torchrun's [default0] and kubectl's [pod/NAME/CONTAINER]. One with a colon
 * is a logger's, or a time. */
static int64_t leading_tag(const char *line)
{
    if (*line != '(' && *line != '[')
        return 0;
    size_t size = strcspn(line, *line == '(' ? ")" : "]");
    bool is_tag = line[size] && strcspn(line, DIGITS "/") < size &&
                  (*line == '(' || !memchr(line, ':', size));
    return is_tag ? (int64_t)(XXH3_64bits(line, size) >> 2 | CW_MAX_RANKS << 1) : 0;
}

int64_t cw_stream_of(const char *line)
{
    int64_t launched = rank_at(line, launchers);
    return launched == CW_NULL ? leading_tag(line) : launched + 1;
}

cw_prefix cw_prefix_of(const char *line)
{
    int64_t logged = CW_NULL, time_ns = CW_NULL;
    for (const char *at = line; *at; at++) {
        if (*at == '[' && logged == CW_NULL)
            logged = rank_at(at, loggers);
        if (time_ns == CW_NULL && (at == line || !isdigit((unsigned char)at[-1])))
            time_ns = time_at(at);
    }
    return (cw_prefix){cw_stream_of(line), cw_or(logged, rank_at(line, launchers)), time_ns};
}

void cw_plain_line(char *line)
{
    char *to = line;
    for (const char *from = line; *from; from++) {
        size_t size = from[0] == '\x1b' && from[1] == '[' ? 2 + strspn(from + 2, DIGITS ";") : 0;
        if (size && from[size] == 'm') {
            from += size;
        } else if (from[0] == '\xc2' && from[1] == '\xa0') {
            *to++ = ' ';
            from++;
        } else {
            *to++ = *from;
        }
    }
    while (to > line && isspace((unsigned char)to[-1]))
        to--;
    *to = '\0';
}
