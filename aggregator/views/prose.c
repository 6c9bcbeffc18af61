#include "aggregator/views/prose.h"

#include <stdlib.h>

void cw_prose_line(cw_prose *prose, cw_value third, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    cw_prose_take(prose, third, cw_vformat(format, args));
    va_end(args);
}

void cw_prose_take(cw_prose *prose, cw_value third, char *text)
{
    cw_sink *sink = prose->request->sink;
    if (text && !prose->error)
        prose->error = sink->row(sink, (cw_value[]){cw_text(prose->section), cw_text(text), third});
    free(text);
}

void cw_prose_fail(cw_prose *prose, cw_error *error)
{
    if (prose->error)
        cw_error_free(error);
    else
        prose->error = error;
}
