#include "common/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"

static cw_log_level lowest_shown = CW_LOG_INFO;

void cw_log_set_level(cw_log_level level)
{
    lowest_shown = level;
}

void cw_log(cw_log_level level, const char *format, ...)
{
    static const char *const labels[] = {"", "warning: ", "error: "};
    if (level < lowest_shown)
        return;
    va_list args;
    va_start(args, format);
    char *message = cw_vformat(format, args);
    va_end(args);
    for (char *c = message; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    }
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, labels[level], message);
    free(message);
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
