#include "common/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

static cw_error *error_with(cw_code code, char *message)
{
    cw_error *error = cw_alloc(sizeof *error);
    *error = (cw_error){code, message};
    return error;
}

cw_error *cw_error_new(cw_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = cw_vformat(format, args);
    va_end(args);
    return error_with(code, message);
}

cw_error *cw_error_errno(int errnum, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *context = cw_vformat(format, args);
    va_end(args);
    char text[128];
    char *message = cw_format("%s: %s", context, strerror_r(errnum, text, sizeof text));
    free(context);
    return error_with(errnum == ENOSPC || errnum == EDQUOT ? CW_FULL : CW_FAILED, message);
}

cw_error *cw_error_wrap(cw_error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    va_list args;
    va_start(args, format);
    char *context = cw_vformat(format, args);
    va_end(args);
    char *cause = error->message;
    error->message = cw_format("%s: %s", context, cause);
    free(context);
    free(cause);
    return error;
}

cw_error *cw_error_copy(const cw_error *error)
{
    return error ? error_with(error->code, cw_strdup(error->message)) : NULL;
}

void cw_error_free(cw_error *error)
{
    if (error)
        free(error->message);
    free(error);
}
