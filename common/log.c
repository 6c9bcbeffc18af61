#include "common/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "common/clock.h"
#include "common/json_sink.h"
#include "common/memory.h"
#include "common/unicode.h"

static const char *const level_names[] = {"info", "warning", "error"};

static cw_log_level lowest_shown = CW_LOG_INFO;
static cw_log_format chosen_format = CW_LOG_TEXT;

void cw_log_set_level(cw_log_level level)
{
    lowest_shown = level;
}

void cw_log_set_format(cw_log_format format)
{
    chosen_format = format;
}

cw_error *cw_log_parse_level(const char *text, void *level)
{
    for (cw_log_level each = CW_LOG_INFO; each <= CW_LOG_ERROR; each++) {
        if (strcasecmp(text, level_names[each]) == 0) {
            *(cw_log_level *)level = each;
            return NULL;
        }
    }
    return cw_error_new(CW_USAGE, "'%s' is not info, warning or error", text);
}

cw_error *cw_log_parse_format(const char *text, void *format)
{
    bool is_json = strcasecmp(text, "json") == 0;
    if (!is_json && strcasecmp(text, "text") != 0)
        return cw_error_new(CW_USAGE, "'%s' is neither text nor json", text);
    *(cw_log_format *)format = is_json ? CW_LOG_JSON : CW_LOG_TEXT;
    return NULL;
}

static void write_text(cw_log_level level, const char *message)
{
    static const char *const labels[] = {"", "warning: ", "error: "};
    char *safe = cw_safe_text(message);
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, labels[level], safe);
    free(safe);
}

/* RFC 3339, in UTC, to the millisecond. */
static char *format_now(void)
{
    int64_t now_ns = cw_wall_ns();
    char seconds[32];
    struct tm fields;
    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&(time_t){now_ns / CW_SECOND}, &fields));
    return cw_format("%s.%03dZ", seconds, (int)(now_ns % CW_SECOND / CW_MILLISECOND));
}

static void write_json(cw_log_level level, const cw_log_subject *subject, const char *message)
{
    char *now = format_now();
    const char *const pairs[][2] = {
        {"time", now},
        {"level", level_names[level]},
        {"program", program_invocation_short_name},
        {"message", message},
        {"job", subject->job},
        {"peer", subject->peer},
        {"path", subject->path},
    };
    cw_value fields[CW_COUNT(pairs)];
    cw_value object = cw_object(fields, 0);
    for (size_t i = 0; i < CW_COUNT(pairs); i++) {
        if (pairs[i][1])
            fields[object.count++] = cw_keyed(pairs[i][0], cw_text(pairs[i][1]));
    }
    cw_array line = {0};
    cw_json_append(&line, &object);
    cw_array_append_text(&line, "\n");
    fwrite(line.items, 1, line.count, stderr);
    cw_array_free(&line);
    free(now);
}

__attribute__((format(printf, 3, 0))) static void
write_line(cw_log_level level, const cw_log_subject *subject, const char *format, va_list args)
{
    if (level < lowest_shown)
        return;
    char *message = cw_vformat(format, args);
    if (chosen_format == CW_LOG_JSON)
        write_json(level, subject, message);
    else
        write_text(level, message);
    free(message);
}

void cw_log(cw_log_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(level, &(cw_log_subject){0}, format, args);
    va_end(args);
}

void cw_log_about(cw_log_level level, const cw_log_subject *subject, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(level, subject, format, args);
    va_end(args);
}

int cw_log_error(cw_error *error)
{
    if (!error)
        return 0;
    int status = error->code == CW_USAGE ? 2 : 1;
    cw_log(CW_LOG_ERROR, "%s", error->message);
    cw_error_free(error);
    return status;
}
